"""Turning a buffer that the model changes into an input and an output. Quantization would freeze it.

    self.past.copy_(window[:, :, 1:])
    return y

becomes

    return y, window[:, :, 1:]  # and `past` is one more input
"""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node
from torch.fx.graph import CodeGen
from torch.utils._pytree import tree_leaves

from ..core.process import stage
from . import concerns, exporting


class Explicit(NamedTuple):
    module: GraphModule  # it takes the model's inputs one by one and then the buffers, and returns the same way
    buffers: dict[str, torch.Tensor]  # each one's first value


def has_state(program: ExportedProgram) -> bool:
    """A batch norm in training mode changes its buffers too, and has an error of its own."""
    buffers = program.graph_signature.inputs_to_buffers
    written = any(_is_written(node) for node in program.graph.find_nodes(op="placeholder") if node.name in buffers)
    return written and not concerns.training_nodes(program.graph_module) and not exporting.is_quantized(program)


def made_explicit(program: ExportedProgram) -> Explicit:
    with stage("Turning the model's buffers into inputs", "Pass the state in as an input, and return it as an output."):
        functional = program.run_decompositions({})  # now each buffer is written once, by a `copy_` at the end
        module = functional.module(check_guards=False)
        graph, buffers, new_values = module.graph, {}, []
        for write in graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default):
            if (buffer := write.args[0]).op != "get_attr":
                continue
            name = str(buffer.target).replace(".", "_")
            buffers[name] = operator.attrgetter(str(buffer.target))(module).detach().clone()
            with graph.inserting_after(graph.find_nodes(op="placeholder")[-1]):
                buffer.replace_all_uses_with(graph.placeholder(name))
            new_values.append(write.args[1])
            graph.erase_node(write)
        graph.output_node().args = ((*tree_leaves(graph.output_node().args), *new_values),)
        graph.set_codegen(CodeGen())
        without_needless_copies(module)
        return Explicit(GraphModule(module, graph), buffers)


def without_needless_copies(module: GraphModule) -> None:
    """What is left of an assignment is a copy, which the NPU has no operator for. Most change nothing."""
    for copy in module.graph.find_nodes(op="call_function", target=torch.ops.aten.copy.default):
        source, result = copy.args[1].meta["val"], copy.meta["val"]
        if (source.shape, source.dtype) == (result.shape, result.dtype):
            copy.replace_all_uses_with(copy.args[1])
            module.graph.erase_node(copy)
    module.graph.eliminate_dead_code()


def _is_written(node: Node) -> bool:
    """Directly, or through a view."""
    for user in node.users:
        schema: Any = getattr(user.target, "_schema", None)
        alias = schema.arguments[0].alias_info if schema and user.args and user.args[0] is node else None
        if (alias and alias.is_write) or ((alias or user.target is operator.getitem) and _is_written(user)):
            return True
    return False
