"""Writes through a view, which quantization would lose.

    y[:, :2] *= 3

takes a view of `y` and changes it in place. The quantizer puts q/dq between the two, so a copy is changed, and `y` is
not. Such a graph is first rewritten so that every step returns a new tensor. Any other graph is left as it is.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from ..models.buffers import without_needless_copies
from . import internals, nodes

_SLICE_WRITE = torch.ops.aten.slice_scatter.default


def quantizable(program: ExportedProgram) -> GraphModule:
    if not has_hidden_write(program.graph_module):
        return program.module(check_guards=False)
    graph = program.run_decompositions({}).module(check_guards=False)
    without_needless_copies(graph)
    for last_write in graph.graph.find_nodes(op="call_function", target=_SLICE_WRITE):
        _join_if_filled(last_write)
    graph.graph.eliminate_dead_code()
    graph.recompile()
    return graph


def _join_if_filled(last_write: Node) -> None:
    """Slices that fill a tensor between them become one `cat`. That leaves out what the tensor held at first, which
    is often a constant, and on a U55 Vela mishandles such a constant (see pte/command_findings.py)."""
    shape, axis = nodes.value(last_write).shape, _slice_of(last_write)[0]
    parts: list[tuple[range, Node]] = []
    write: Any = last_write
    while write.target is _SLICE_WRITE and _slice_of(write)[0] == axis:
        parts.append((_slice_of(write)[1], write.args[1]))
        write = write.args[0]
    parts.sort(key=lambda part: part[0].start)
    if len(parts) > 1 and [index for indices, _ in parts for index in indices] == list(range(shape[axis])):
        last_write.target = torch.ops.aten.cat.default
        last_write.args, last_write.kwargs = ([source for _, source in parts], axis), {}


def _slice_of(write: Node) -> tuple[int, range]:
    """The axis that is written along, and the indices."""
    given: dict[str, Any] = dict(zip(("dim", "start", "end", "step"), write.args[2:], strict=False)) | write.kwargs
    shape = nodes.value(write).shape
    axis = given.get("dim", 0) % len(shape)
    return axis, range(shape[axis])[given.get("start") : given.get("end") : given.get("step")]


def has_hidden_write(module: GraphModule) -> bool:
    """Whether a tensor is changed in place, and then read under a name that it had before."""
    first_name: dict[Node, Node] = {}
    names: dict[Node, list[Node]] = defaultdict(list)
    for node in module.graph.nodes:
        shared, writes = _shares_memory_with(node)
        first = first_name[node] = first_name[shared] if shared else node
        if writes and any(user > node for name in names[first] for user in name.users):
            return True
        names[first].append(node)
    return False


def _shares_memory_with(node: Node) -> tuple[Node | None, bool]:
    """The input whose memory the node's result may be, and whether the node writes to that."""
    if node.op != "call_function":
        return None, False
    first = node.all_input_nodes[0] if node.all_input_nodes else None
    if node.target is operator.getitem:
        return (first, False) if first and _shares_memory_with(first)[0] else (None, False)
    schema = internals.schema_of(node.target)
    alias = schema.arguments[0].alias_info if schema and schema.arguments else None
    return (first, alias.is_write) if alias else (None, False)
