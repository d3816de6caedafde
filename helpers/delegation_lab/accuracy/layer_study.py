"""Where a quantized model loses accuracy, module by module. It runs in PyTorch, and needs no lowering.

The reference is the same graph with its activations left in floating point, so that every node has a twin.
The weights are INT8 in both.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Interpreter, Node

from ..core.process import stage
from ..core.results.study import LayerError, LayerStudy
from ..models import exporting, sources
from ..models.data.calibration import Sample
from ..toolchain import nodes

INPUT = "(the input)"
MAX_DB = 100.0  # stands for no error at all
_QUANTIZE, _DEQUANTIZE = (f"quantized_decomposed.{name}_per_tensor.default" for name in ("quantize", "dequantize"))


class _Owner(NamedTuple):
    module: str
    function: str | None = None
    line: str | None = None


class _Partly(Interpreter):
    """Quantizes only at the given nodes, and keeps the results of some others."""

    def __init__(self, module: GraphModule, quantized: Collection[Node], watched: Collection[Node] = ()) -> None:
        super().__init__(module)
        self.quantized, self.watched = quantized, watched
        self.seen: dict[Node, torch.Tensor] = {}

    def run_node(self, node: Node) -> Any:
        op = nodes.op_name(node)
        first: Any = self.env[node.all_input_nodes[0]] if op in (_QUANTIZE, _DEQUANTIZE) else None
        skipped = (op == _QUANTIZE and node not in self.quantized) or (op == _DEQUANTIZE and first.is_floating_point())
        result = first.clone() if skipped else super().run_node(node)
        if node in self.watched:
            self.seen[node] = result.clone()
        return result


def study(subject: str, converted: ExportedProgram, inputs: Sample, fp32: Sequence[np.ndarray] | None) -> LayerStudy:
    module = converted.module(check_guards=False)
    leaves = torch.utils._pytree.tree_leaves(exporting.as_inputs(inputs))
    owners: dict[_Owner, list[Node]] = {}
    for node in module.graph.nodes:
        if nodes.op_name(node) == _QUANTIZE and (owner := _owner(node)):
            owners.setdefault(owner, []).append(node)
    last = {owner: next(iter(found[-1].users)) for owner, found in owners.items() if found[-1].users}

    def run(quantized: Collection[Node], watched: Collection[Node] = ()) -> tuple[list[Any], dict[Node, torch.Tensor]]:
        interpreter = _Partly(module, set(quantized), set(watched))
        with stage("The study of layers", "Check that the model runs on this input."), torch.no_grad():
            outputs = interpreter.run(*leaves, enable_io_processing=False)
        return [y.numpy() for y in exporting.tensors(outputs)], interpreter.seen

    exact, before = run((), last.values())
    _, after = run([node for found in owners.values() for node in found], last.values())
    errors = tuple(
        LayerError(
            **owner._asdict(),
            sqnr_db=sqnr([after[node].numpy()], [before[node].numpy()]),
            alone_db=sqnr(run(owners[owner])[0], exact),
            readers=tuple(dict.fromkeys(name for q in owners[owner] for name in _readers(q) if name != owner.module)),
            makers=tuple(dict.fromkeys(name for q in owners[owner] for name in _makers(q) if name != owner.module)),
        )
        for owner, node in last.items()
    )
    return LayerStudy(subject, errors, None if fp32 is None else sqnr(exact, fp32))


def sqnr(actual: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float:
    """Signal over noise, in decibels: the lowest over the floating-point tensors."""
    found = MAX_DB
    for a, b in zip(actual, expected, strict=True):
        if b.dtype.kind == "f" and (noise := float(np.nansum((a.astype(np.float64) - b) ** 2))) > 0:
            signal = float(np.nansum(b.astype(np.float64) ** 2))
            found = min(found, max(10 * np.log10(signal / noise), -MAX_DB) if 0 < signal / noise < np.inf else -MAX_DB)
    return round(float(found), 2)


def _owner(node: Node) -> _Owner | None:
    """The layer or the call whose result a quantize node rounds; None if that is a constant."""
    while nodes.op_name(node) in (_QUANTIZE, _DEQUANTIZE) or (
        node.op == "call_function" and not sources.of_node(node).path
    ):
        if not node.all_input_nodes:
            return None
        node = node.all_input_nodes[0]
    if node.op != "call_function":
        return _Owner(INPUT) if node.op == "placeholder" else None
    source = sources.of_node(node)
    if sources.is_in_a_layer(node):
        return _Owner(source.path)
    return _Owner(source.path, nodes.source_function(node).strip("_") or None, source.line)


def _readers(node: Node) -> list[str]:
    users = [user for user in node.users if user.op == "call_function"]
    passing = [user for user in users if nodes.op_name(user) in (_QUANTIZE, _DEQUANTIZE)]
    named = [sources.of_node(user).path for user in users if user not in passing]
    return [*filter(None, named), *(name for user in passing for name in _readers(user))]


def _makers(node: Node) -> list[str]:
    """The modules between the last rounding and this one, such as the convolution before a ReLU."""
    earlier = [
        one for one in node.all_input_nodes if one.op == "call_function" and "quantize_per" not in nodes.op_name(one)
    ]
    return [name for one in earlier for name in (sources.of_node(one).path, *_makers(one)) if name]
