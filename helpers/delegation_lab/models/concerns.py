"""Findings about a model and its data, which the program that comes out would not show."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from ..core.results.findings import Finding
from . import exporting, sources
from .data.calibration import Sample

_ARMS_MARK = "_arm_annotation_info"


def training_nodes(module: GraphModule) -> list[Node]:
    """The dropouts that drop, and the batch norms that update their statistics."""

    def trains(node: Node) -> bool:
        name = getattr(node.target, "__name__", "").split(".")[0]
        if "dropout" in name:
            return len(node.args) > 2 and bool(node.args[1]) and bool(node.args[2])
        return name == "batch_norm" and node.args[3] is not None and bool(node.args[5])

    return [node for node in module.graph.nodes if node.op == "call_function" and trains(node)]


def training_mode(program: ExportedProgram) -> Iterator[Finding]:
    if found := training_nodes(program.graph_module):
        source = sources.of_node(found[0])
        others = f", and so do {len(found) - 1} more" if len(found) > 1 else ""
        yield Finding(
            "training-mode",
            "error",
            f"The model was exported in training mode: {source.where} behaves as it does in training{others}, so the "
            "results are not those of inference. Call `model.eval()` before `torch.export.export`, and give any "
            "`F.dropout` the argument `training=self.training`.",
            source.module,
        )


def quantized_for_another_backend(program: ExportedProgram) -> bool:
    """Arm's quantizer leaves a mark on each node that it takes, and Arm's partitioner looks for that."""
    marked = any(_ARMS_MARK in node.meta.get("custom", {}) for node in program.graph.nodes)
    return exporting.is_quantized(program) and not marked


def changed_layout(given: Any) -> Iterator[Finding]:
    """`given` is the example inputs, before they are made contiguous."""
    for number, tensor in enumerate(exporting.tensors(given), 1):
        if tensor.ndim == 4 and not tensor.is_contiguous() and tensor.is_contiguous(memory_format=torch.channels_last):
            yield Finding(
                "layout-changed",
                "warning",
                f"Example input {number} is channels-last (NHWC), but the layout was changed: the program takes it "
                "as NCHW, one channel after another. Fed NHWC bytes, it gives plausible, wrong results. Have the "
                "application supply NCHW, or keep the layout with --channels-last.",
            )


class Ranges:
    """Watches calibration samples go by, for each input's range, and for one that never varies."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        self.names = names
        self.first: dict[int, torch.Tensor] = {}  # of the inputs that have not varied so far
        self.varied: set[int] = set()
        self.values: dict[int, int] = {}
        self.seen: dict[int, tuple[float, float]] = {}

    def watching(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        for sample in samples:
            for index, tensor in enumerate(exporting.tensors(exporting.as_inputs(sample))):
                if not tensor.is_floating_point() or not tensor.numel():
                    continue
                least, greatest = self.seen.get(index, (math.inf, -math.inf))
                self.seen[index] = min(least, float(tensor.min())), max(greatest, float(tensor.max()))
                if index not in self.varied:
                    # A plain colour, once normalized, has one value in each channel.
                    image = tensor.ndim == 4 and tensor.shape[1] <= 4 and tensor[0, 0].numel() > 1
                    rows = tensor.transpose(0, 1).flatten(1) if image else tensor.reshape(1, -1)
                    self.values[index] = self.values.get(index, 0) + tensor.numel()
                    if (rows != self.first.setdefault(index, rows[:, :1])).any():
                        self.varied.add(index)
            yield sample

    def findings(self, is_given: bool) -> Iterator[Finding]:
        """`is_given` if the user gave these samples as calibration data. Example inputs often are constant."""
        for index, first in self.first.items():
            if index not in self.varied and self.values[index] > 1:
                name = f"`{self.names[index]}`" if index < len(self.names) else str(index + 1)
                value = f"every value is {float(first):g}" if first.numel() == 1 else "each channel has one value"
                yield Finding(
                    "flat-calibration",
                    "error" if is_given else "warning",
                    f"The calibration data for input {name} is constant: {value}. The ranges learnt from it will "
                    "clip any real input, although a run on that same data looks perfect. Give real samples, with "
                    "--calibration-tensors.",
                )
