"""How a model makes each of its outputs. That tells an output's parts, and often why it is wrong."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.utils._pytree import tree_leaves

from ..toolchain import nodes

_JOINS = ("aten.cat.default", "aten.concat.default", "aten.concatenate.default")
_RESHAPES = ("view", "reshape", "permute", "transpose", "flatten", "squeeze", "unsqueeze", "contiguous", "clone")


@dataclass(frozen=True)
class Ending:
    operator: str = ""  # the last one that computes anything, as in `log_softmax`
    limits: tuple[float, float] | None = None  # the least and the greatest value that its integers can stand for
    joined: tuple[int, tuple[int, ...]] | None = None  # if it is a `cat`: the axis, and each part's length


def of_model(original: ExportedProgram, converted: ExportedProgram, has_time_axis: bool = False) -> list[Ending]:
    pairs = zip(_outputs(original), _outputs(converted), strict=True)
    return [Ending(_operator(before), _limits(after), _joined(before, has_time_axis)) for before, after in pairs]


def _outputs(program: ExportedProgram) -> list[Node]:
    returned = (node for node in tree_leaves(program.graph.output_node().args) if isinstance(node, Node))
    wanted = program.graph_signature.user_outputs
    return [node for node in returned if node.name in wanted and isinstance(nodes.value(node), torch.Tensor)]


def _operator(node: Node) -> str:
    name = nodes.op_of(node).strip("_")
    return _operator(node.all_input_nodes[0]) if name in _RESHAPES else name


def _limits(node: Node) -> tuple[float, float] | None:
    if nodes.op_name(node) != "quantized_decomposed.dequantize_per_tensor.default":
        return None
    given = nodes.arguments(node)
    least, greatest = (given["scale"] * (given[end] - given["zero_point"]) for end in ("quant_min", "quant_max"))
    return least, greatest


def _joined(node: Node, has_time_axis: bool) -> tuple[int, tuple[int, ...]] | None:
    if nodes.op_name(node) not in _JOINS:
        return None
    given = nodes.arguments(node)
    axis = given["dim"] % nodes.value(node).ndim
    parts = [nodes.value(part) for part in given["tensors"]]
    return axis + has_time_axis, tuple(part.shape[axis] for part in parts if part.numel())
