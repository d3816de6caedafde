"""Whether preparing a model for quantization has changed what it computes.

Before it rounds anything, the quantizer rewrites the graph: it folds batch norms, and takes some operators apart.
The result is still in floating point, so it has to give the model's own results, to within floating-point noise.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves

from ..core.results.agreement import relative_error
from ..core.results.findings import Finding
from ..core.words import percent
from ..models import exporting, sources
from ..models.concerns import training_nodes
from ..models.data.calibration import Sample
from . import nodes

SAMPLES = 4
NOISE = 1e-3  # as a relative error
_TINY = 1e-5  # a result that should be zero is all noise

Outputs = Sequence[np.ndarray]


class Reference:
    """The model's own results on a few samples. Make this before the quantizer runs."""

    def __init__(self, program: ExportedProgram, samples: Sequence[Sample]) -> None:
        self.model = program.module(check_guards=False)
        self.samples = () if training_nodes(self.model) else samples  # that has an error of its own
        self.results = [_results(self.model, sample) for sample in self.samples]

    def findings(self, prepared: GraphModule, results: Sequence[Outputs]) -> Iterator[Finding]:
        """`results` are the prepared model's, on the same samples."""
        for sample, before, after in zip(self.samples, self.results, results, strict=False):
            for index, (expected, actual) in enumerate(zip(before, after, strict=True)):
                if _differ(actual, expected) and not self._is_random(sample, index):
                    yield _finding(
                        self._culprit(prepared, sample, index), relative_error(actual.ravel(), expected.ravel())
                    )
                    return

    def _is_random(self, sample: Sample, index: int) -> bool:
        return _differ(_results(self.model, sample)[index], _results(self.model, sample)[index])

    def _culprit(self, prepared: GraphModule, sample: Sample, index: int) -> Node:
        """Walk back from a wrong output, for as long as the prepared model has no tensor like the model's own."""
        own, theirs = _every_result(self.model, sample), _every_result(prepared, sample).values()

        def is_lost(node: Node) -> bool:
            return node.op == "call_function" and node in own and all(_differ(other, own[node]) for other in theirs)

        node = [node for node in tree_leaves(self.model.graph.output_node().args) if node in own][index]
        while earlier := next(filter(is_lost, node.all_input_nodes), None):
            node = earlier
        return node


def as_arrays(results: Any) -> list[np.ndarray]:
    return [tensor.detach().numpy().copy() for tensor in exporting.tensors(results)]


def _results(model: GraphModule, sample: Sample) -> list[np.ndarray]:
    with torch.no_grad():
        return as_arrays(exporting.call(model, sample))


def _every_result(model: GraphModule, sample: Sample) -> dict[Node, np.ndarray]:
    results: dict[Node, np.ndarray] = {}

    def keep(node: Node, result: torch.Tensor) -> None:
        (results[node],) = as_arrays(result)

    nodes.run_watching(model, exporting.as_inputs(sample), keep)
    return results


def _differ(actual: np.ndarray, expected: np.ndarray) -> bool:
    if actual.size != expected.size:  # a scalar may have gained an axis, which changes no value
        return True
    actual = actual.reshape(expected.shape)
    return relative_error(actual, expected) > NOISE and not np.allclose(actual, expected, rtol=0, atol=_TINY)


def _finding(culprit: Node, error: float) -> Finding:
    source = sources.of_node(culprit)
    if any(isinstance(argument, float) and np.isinf(argument) for argument in culprit.args):
        remedy = "The quantizer puts 255 in place of an infinite constant. Write a finite one, beyond your own values."
    else:
        remedy = "That is a fault in the quantizer. Write that step another way, and report it to ExecuTorch."
    return Finding(
        "model-changed",
        "error",
        "Preparing the model for quantization changed its results, before anything was rounded: the relative error "
        f"is {percent(error)}. The change starts at {source.where}. {remedy}",
        source.module,
    )
