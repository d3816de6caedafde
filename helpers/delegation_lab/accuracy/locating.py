"""Finding the module at which a model stops building, or at which its program parts from it.

The model is cut short after some module, and that much of it is tried. If it is sound, the fault lies later. As in
`git bisect`, each try halves the modules that are left, so a few small builds find one among hundreds.
"""

from __future__ import annotations

import copy
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node
from torch.fx.graph import CodeGen
from torch.utils._pytree import tree_leaves

from ..core.errors import LabError, LayerUnknown, MachineError
from ..core.process import stage
from ..core.progress import Progress
from ..core.results.program import Source
from ..core.targets import Target
from ..models import exporting, sources
from ..models.data.calibration import Sample
from ..pte.program import read
from ..toolchain import blame, nodes, stages
from . import comparing, lowered, verdict


def first_module(model: ExportedProgram, inputs: Sample, target: Target, progress: Progress) -> Source | None:
    """The first whose results differ. None if a part cannot be built or run by itself, or if every part agrees."""

    def agrees(part: GraphModule) -> bool:
        return _agrees(part, inputs, target, exporting.is_quantized(model))

    culprit = _first_unsound(model, agrees, lambda message: progress(f"The results differ. {message}"))
    return culprit and culprit.source


def explained(error: LayerUnknown, model: ExportedProgram, target: Target, progress: Progress) -> LabError:
    """The same error, with the module at which the model stops building."""
    graph = model.module(check_guards=False)
    inputs = tuple(map(_zeros_like, graph.graph.find_nodes(op="placeholder")))

    def builds(part: GraphModule) -> bool:
        try:
            _lowered(part, inputs, target)
        except LayerUnknown:
            return False
        return True

    if advice := blame.unfolded_norm(graph):
        return LabError(f"{error.fact} {advice}")
    if not (culprit := _first_unsound(model, builds, lambda message: progress(f"The build failed. {message}"))):
        return error
    remedy = "Write that layer another way, or try another target."
    if culprit.has_16_bits:
        remedy = (
            "It has 16-bit activations. Keep it at 8 bits, and name only the modules that need 16, with --int16-module."
        )
    return LabError(f"{error.fact} Built part by part, the model first fails at {culprit.source.where}. {remedy}")


class _Cut(NamedTuple):
    source: Source
    has_16_bits: bool


def _first_unsound(model: ExportedProgram, is_sound: Callable[[GraphModule], bool], progress: Progress) -> _Cut | None:
    graph = model.module(check_guards=False)
    ends = _ends(graph)
    suspects, culprit = list(ends), None
    while suspects:
        cut = suspects[len(suspects) // 2]
        progress(f"Trying the model as far as {ends[cut].module}")
        try:
            sound = is_sound(_up_to(graph, cut))
        except MachineError:
            raise
        except LabError:
            return None
        before = _ancestors(cut)
        if sound:
            suspects = [node for node in suspects if node is not cut and node not in before]
        else:
            suspects, culprit = [node for node in suspects if node in before], cut
    return _Cut(ends[culprit], torch.int16 in culprit.args) if culprit else None


def _zeros_like(placeholder: Node) -> Any:
    like = placeholder.meta.get("val")
    if not isinstance(like, torch.Tensor):
        return like
    return torch.empty_strided(like.shape, like.stride(), dtype=like.dtype).zero_()


def first_region(model: ExportedProgram, inputs: Sample, results: Sequence[Sequence[np.ndarray]]) -> int | None:
    """The first region with a result unlike any integers of the converted model. `results` has each region's."""
    integers: list[np.ndarray] = []

    def keep(_node: Node, result: torch.Tensor) -> None:
        if not result.is_floating_point():
            integers.append(result.numpy().ravel())

    def is_known(result: np.ndarray) -> bool:
        errors = (np.abs(result.ravel().astype(np.int64) - x).mean() for x in integers if x.size == result.size)
        allowed = 1 if result.itemsize < 4 else 0  # a quantized value may round the other way
        return any(error <= allowed for error in errors)

    with stage("Running the model", "Check that the model runs on this input."):
        nodes.run_watching(model.module(check_guards=False), _leaves(inputs), keep)
    return next((number for number, outputs in enumerate(results, 1) if not all(map(is_known, outputs))), None)


def _ends(graph: GraphModule) -> dict[Node, Source]:
    """The last tensor that each line of each module makes, after its rounding."""
    last: dict[tuple[Source, object], Node] = {}
    from_inputs = set(graph.graph.find_nodes(op="placeholder"))
    for node in graph.graph.nodes:
        if node.op == "call_function" and from_inputs.intersection(node.all_input_nodes):
            from_inputs.add(node)
            is_tensor = isinstance(node.meta.get("val"), torch.Tensor)
            if is_tensor and node.users and not _converts(node) and sources.of_node(node).path:
                last[sources.of_node(node), tuple(node.meta["nn_module_stack"])] = node
    ends = {}
    for (source, _), node in last.items():
        while node.users and all(map(_converts, node.users)):
            node = next(iter(node.users))
        ends[node] = source
    return dict(sorted(ends.items()))


def _converts(node: Node) -> bool:
    return getattr(node.target, "namespace", "") == "quantized_decomposed"


def _ancestors(node: Node) -> set[Node]:
    found, waiting = set(), list(node.all_input_nodes)
    while waiting:
        if (earlier := waiting.pop()) not in found:
            found.add(earlier)
            waiting += earlier.all_input_nodes
    return found


def _up_to(graph: GraphModule, end: Node) -> GraphModule:
    """It takes the model's inputs one by one, and returns that tensor."""
    part = copy.deepcopy(graph.graph)
    part.output_node().args = ((next(node for node in part.nodes if node.name == end.name),),)
    part.set_codegen(CodeGen())
    module = GraphModule(graph, part)
    module.graph.eliminate_dead_code()
    module.recompile()
    return module


def _lowered(part: GraphModule, leaves: Sample, target: Target) -> stages.Lowered:
    with stage("Cutting the model short", ""):
        program = torch.export.export(part, leaves, strict=False)
    with tempfile.TemporaryDirectory() as work:
        return stages.lowered(program, target, Path(work))


def _agrees(part: GraphModule, inputs: Sample, target: Target, quantized: bool) -> bool:
    leaves = _leaves(inputs)
    (expected,) = comparing.forward(part, leaves)
    nudged = [comparing.forward(verdict.Nudged(part, seed), leaves)[0] for seed in range(verdict.NUDGED_RUNS)]
    pte = stages.packaged(_lowered(part, leaves, target), int8_io=False).pte
    with lowered.of_file(read(pte)) as running:
        actual = running([tensor.numpy() for tensor in exporting.tensors(leaves)])[-1]
    return not verdict.beyond_rounding(actual, expected, nudged, quantized)


def _leaves(inputs: Sample) -> tuple[Any, ...]:
    return tuple(tree_leaves(exporting.as_inputs(inputs)))
