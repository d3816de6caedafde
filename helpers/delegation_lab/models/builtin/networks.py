"""The built-in networks as PyTorch modules, with seeded or loaded weights."""

from __future__ import annotations

import io
import re
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import safetensors.torch
import torch
import torch.nn.functional as F
import torchvision
from torch import Tensor, nn

from ...core.errors import LabError
from ..data import calibration
from ..data.images import Preprocessing
from . import timm_names
from .layers import from_expression
from .operators import POSITIONS

_HEAD = {"mobilenet_v2": "classifier.1.weight", "resnet18": "fc.weight"}


class Classifier(nn.Module):
    """A feature extractor and a classifier, with room for one more layer between them."""

    def __init__(self, features: nn.Module, extra: nn.Module, classifier: nn.Module) -> None:
        super().__init__()
        self.features, self.extra, self.classifier = features, extra, classifier

    def forward(self, x: Tensor) -> Tensor:
        x = self.extra(self.features(x))
        return self.classifier(torch.flatten(F.adaptive_avg_pool2d(x, 1), 1))


class WithLRN(nn.Module):
    """The same with LRN, written out for the lesson that shows it."""

    def __init__(self, features: nn.Module, lrn: nn.Module, classifier: nn.Module) -> None:
        super().__init__()
        self.features, self.lrn, self.classifier = features, lrn, classifier

    def forward(self, x: Tensor) -> Tensor:
        x = self.features(x)
        x = self.lrn(x)  # the only change
        x = F.adaptive_avg_pool2d(x, 1)
        x = torch.flatten(x, 1)
        return self.classifier(x)


@contextmanager
def seeded() -> Iterator[None]:
    """The same random numbers every time, without disturbing the caller's."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def classifier(architecture: str, state: dict[str, Tensor] | None, extra: nn.Module, source: str = "") -> nn.Module:
    """Without `state` the weights are seeded. `source` names the file that it came from."""
    state = state and timm_names.as_torchvision(state)
    classes = len(state[_HEAD[architecture]]) if state and _HEAD[architecture] in state else 1000
    with seeded():
        network = torchvision.models.get_model(architecture, weights=None, num_classes=classes)
    if state is None:
        _settle_batch_norm(network)
    else:
        _load(network, state, f"{source} does not hold weights for torchvision's {architecture}")
    assemble = WithLRN if isinstance(extra, nn.LocalResponseNorm) else Classifier
    if architecture == "mobilenet_v2":
        return assemble(network.features, extra, network.classifier).eval()
    features = nn.Sequential(OrderedDict(list(network.named_children())[:-2]))
    return assemble(features, extra, network.fc).eval()


def small(expression: str | None, position: str) -> nn.Module:
    """Two convolutions for a 1×3×16×16 input, with an operator before, between or after them."""
    with seeded():
        layers: list[tuple[str, nn.Module]] = [
            ("conv1", nn.Conv2d(3, 8, 3, padding=1)),
            ("conv2", nn.Conv2d(8, 8, 3, padding=1)),
        ]
        if expression:
            operator = from_expression(expression, 3 if position == "first" else 8)
            layers.insert(POSITIONS.index(position), ("op", operator))
    return nn.Sequential(OrderedDict(layers)).eval()


def imagenet_labels() -> list[str]:
    return torchvision.models.MobileNet_V2_Weights.IMAGENET1K_V1.meta["categories"]


def read_state_dict(data: bytes, path: Path) -> dict[str, Tensor]:
    try:
        is_safetensors = data[8:9] == b"{"
        state = (
            safetensors.torch.load(data)
            if is_safetensors
            else torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
        )
    except Exception as error:
        raise LabError(
            f"The weights file `{path}` is damaged, or holds more than tensors ({type(error).__name__}). "
            "Save it again with torch.save(model.state_dict(), FILE)."
        ) from error
    for wrapper in ("state_dict", "model_state_dict", "model"):  # training checkpoints
        if isinstance(state, Mapping) and isinstance(state.get(wrapper), Mapping):
            state = state[wrapper]
    if not isinstance(state, Mapping) or not all(isinstance(value, Tensor) for value in state.values()):
        raise LabError(f"`{path}` is not a state dict. Save it with torch.save(model.state_dict(), FILE).")
    # DataParallel, torch.compile and Lightning each put a name of their own in front.
    return {re.sub(r"^(module\.|_orig_mod\.|model\.)+", "", str(name)): value for name, value in state.items()}


def _load(network: nn.Module, state: dict[str, Tensor], problem: str) -> None:
    wanted = {k: v for k, v in network.state_dict().items() if not k.endswith("num_batches_tracked")}
    wrong = [name for name, value in wanted.items() if name not in state or state[name].shape != value.shape]
    wrong += [name for name in state if name not in network.state_dict()]
    if wrong:
        raise LabError(
            f"{problem}: {len(wrong)} tensors are missing, unexpected or of another shape, starting with "
            f"`{wrong[0]}`. Choose the model that it was saved from."
        )
    network.load_state_dict(state, strict=False)


def _settle_batch_norm(network: nn.Module) -> None:
    """With their initial statistics, untrained layers shrink every activation to nearly zero."""
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
    crops = calibration.from_photos(Preprocessing(), 4).load()
    with torch.no_grad(), seeded():
        network.train()(torch.cat([torch.from_numpy(crop) for (crop,) in crops]))
