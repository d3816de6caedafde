"""Showing that a rewrite computes what the original does, in floating point.

It is a test on many inputs, and no formal proof. Real data is not enough: on ordinary activations LRN is within
0.3% of doing nothing. So each layer also meets seeded inputs, from very small to very large.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.fx import GraphModule, Interpreter, Node
from torch.utils._pytree import tree_leaves, tree_map_only

from ..core.process import stage
from ..models import exporting
from ..models.data.calibration import Sample
from .applying import REMEDY, between, module_of
from .candidates import Form
from .rule import Match

TOLERANCE = 1e-4  # for one layer, over its largest value
MODEL_TOLERANCE = 1e-2  # the layers after it can magnify that
MAGNITUDES = (0.01, 1, 30, 1000)


def of_layers(graph: GraphModule, forms: Sequence[tuple[Match, Form]], samples: Sequence[Sample]) -> list[float]:
    """Each form's largest error, on what its layer meets in the calibration samples and on seeded inputs."""
    with stage("Comparing the rewrites with the original", REMEDY), torch.no_grad():
        modules, worst = [module_of(form, match, graph) for match, form in forms], [0.0] * len(forms)
        for number, sample in enumerate(samples):
            seen = _Watching(graph, {node for match, _ in forms for node in match.inputs}).on(sample)
            for at, (match, _) in enumerate(forms):
                real = tuple(seen[node] for node in match.inputs)
                for inputs in (real, *(seeded(real) if number == 0 else ())):
                    expected = _original(graph, match, exporting.as_inputs(inputs))
                    worst[at] = max(worst[at], error(modules[at](*exporting.as_inputs(inputs)), expected))
    return worst


def of_model(original: ExportedProgram, changed: ExportedProgram, samples: Sequence[Sample]) -> float:
    """The layers are equal by now. This catches a wrong joint, as where one changed its input in place."""
    with stage("Comparing the rewritten model with the original", REMEDY), torch.no_grad():
        before, after = (program.module(check_guards=False) for program in (original, changed))
        return max(
            error(exporting.call(after, inputs), exporting.call(before, inputs), integers=False)
            for inputs in (*samples[:2], *seeded(samples[0], MAGNITUDES[1:3]))
        )


def seeded(like: Sample, magnitudes: Sequence[float] = MAGNITUDES) -> Iterator[Sample]:
    random = torch.Generator().manual_seed(0)
    for size in magnitudes:

        def noise(x: Tensor, size: float = size) -> Tensor:
            return size * torch.randn(x.shape, generator=random) if x.is_floating_point() else x

        yield tree_map_only(Tensor, noise, exporting.as_inputs(like))


def error(actual: Any, expected: Any, integers: bool = True) -> float:
    """The largest difference in any tensor, over that tensor's largest value."""
    found, wanted = exporting.tensors(actual), exporting.tensors(expected)
    if [(x.shape, x.dtype) for x in found] != [(x.shape, x.dtype) for x in wanted]:
        return math.inf
    worst = 0.0
    for a, b in zip(found, wanted, strict=True):
        differ = (a != b) & ~(a.isnan() & b.isnan())
        if differ.any() and (integers or b.is_floating_point()):
            size = b.double().nan_to_num(0, 0, 0).abs().max()
            share = float((a.double() - b.double())[differ].abs().max() / size)
            worst = max(worst, share if math.isfinite(share) and b.is_floating_point() else math.inf)
    return worst


class _Watching(Interpreter):
    def __init__(self, graph: GraphModule, watched: set[Node]) -> None:
        super().__init__(graph)
        self.watched, self.seen = watched, dict[Node, Tensor]()

    def on(self, sample: Sample) -> dict[Node, Tensor]:
        self.run(*tree_leaves(exporting.as_inputs(sample)), enable_io_processing=False)
        return self.seen

    def run_node(self, node: Node) -> Any:
        result = super().run_node(node)
        if node in self.watched:
            self.seen[node] = result.clone()
        return result


def _original(graph: GraphModule, match: Match, inputs: Sample) -> Any:
    part = Interpreter(graph, garbage_collect_values=False)
    part.env = dict(zip(match.inputs, inputs, strict=True))
    for node in between(match):
        part.env[node] = part.run_node(node)
    return part.env[match.result]
