"""Writes through a view, which quantization would lose.

    y[:, :2] *= 3

takes a view of `y` and changes it in place. The quantizer puts q/dq between the two, so a copy is changed, and `y` is
not. Such a graph is first rewritten so that every step returns a new tensor. Any other graph is left as it is.
"""

from __future__ import annotations

import operator
from collections import defaultdict

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from . import internals, nodes


def quantizable(program: ExportedProgram) -> GraphModule:
    if not has_hidden_write(program.graph_module):
        return program.module(check_guards=False)
    graph = program.run_decompositions({}).module(check_guards=False)
    # What is left of an assignment is a copy, which the NPU has no operator for. Most change nothing.
    for copy in graph.graph.find_nodes(op="call_function", target=torch.ops.aten.copy.default):
        source = copy.args[1]
        if nodes.tensors(nodes.value(source)) == nodes.tensors(nodes.value(copy)):
            copy.replace_all_uses_with(source)
            graph.graph.erase_node(copy)
    graph.graph.eliminate_dead_code()
    graph.recompile()
    return graph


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
