"""timm's MobileNetV2 has the same layers as torchvision's, under other names."""

from __future__ import annotations

from typing import TypeVar

T = TypeVar("T")

_OUTSIDE_THE_BLOCKS = {
    "conv_stem": "features.0.0",
    "bn1": "features.0.1",
    "conv_head": "features.18.0",
    "bn2": "features.18.1",
    "classifier": "classifier.1",
}
_BLOCKS_IN_EACH_STAGE = (1, 2, 3, 4, 3, 3, 1)
_IN_THE_FIRST_BLOCK = {"conv_dw": "0.0", "bn1": "0.1", "conv_pw": "1", "bn2": "2"}
_IN_ANY_OTHER_BLOCK = {"conv_pw": "0.0", "bn1": "0.1", "conv_dw": "1.0", "bn2": "1.1", "conv_pwl": "2", "bn3": "3"}


def as_torchvision(state: dict[str, T]) -> dict[str, T]:
    """Any other state dict comes back as it is."""
    if "conv_stem.weight" not in state:
        return state
    layers = dict(_OUTSIDE_THE_BLOCKS)
    blocks = [(stage, block) for stage, count in enumerate(_BLOCKS_IN_EACH_STAGE) for block in range(count)]
    for number, (stage, block) in enumerate(blocks, 1):
        for theirs, ours in (_IN_THE_FIRST_BLOCK if number == 1 else _IN_ANY_OTHER_BLOCK).items():
            layers[f"blocks.{stage}.{block}.{theirs}"] = f"features.{number}.conv.{ours}"
    renamed = {}
    for name, tensor in state.items():
        layer, _, kind = name.rpartition(".")
        renamed[f"{layers.get(layer, layer)}.{kind}"] = tensor
    return renamed
