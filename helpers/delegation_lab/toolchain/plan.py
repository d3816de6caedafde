"""The partitioned graph as plain data, so that a cached build can be run without lowering again.

A plan is a list of instructions. Arguments that are not plain values are tagged: {"node": name}
for an earlier result, {"torch": name} for a constant such as torch.int8.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import GraphModule, Node

from . import nodes

FILE = "host_plan.pt"
Plan = list[dict[str, Any]]


def from_program(program: ExportedProgram, payloads: list[bytes]) -> Plan:
    """`payloads` lists the delegates' compiled bytes in region order."""
    stored = {**program.state_dict, **program.constants}
    constants = {
        spec.arg.name: stored[str(spec.target)].detach()
        for spec in program.graph_signature.input_specs
        if spec.kind != InputKind.USER_INPUT
    }
    plan = _instructions(program.graph_module, constants, payloads)
    kinds = (spec.kind for spec in program.graph_signature.output_specs)
    outputs = zip(plan[-1]["args"], kinds, strict=True)
    plan[-1]["args"] = [output for output, kind in outputs if kind == OutputKind.USER_OUTPUT]
    return plan


def _instructions(module: GraphModule, constants: dict[str, torch.Tensor], payloads: list[bytes]) -> Plan:
    plan = []
    for node in module.graph.nodes:
        step: dict[str, Any]
        if node.op == "placeholder":
            step = {"do": "constant", "value": constants[node.name]} if node.name in constants else {"do": "input"}
        elif node.op == "get_attr":
            held = nodes.attribute(node)
            if isinstance(held, GraphModule):
                step = {"do": "constant", "value": _instructions(held, {}, payloads)}
            else:
                step = {"do": "constant", "value": held if isinstance(held, torch.Tensor) else None}
        elif node.op == "output":
            step = {"do": "output", "args": _encode(torch.utils._pytree.tree_leaves(node.args[0]))}
        elif nodes.is_delegate(node):
            step = {
                "do": "region",
                "number": payloads.index(bytes(nodes.attribute(node.args[0]).processed_bytes)) + 1,
                "args": _encode(node.args[1:]),
                "inputs": [_layout(nodes.value(source)) for source in node.args[1:]],
                "outputs": [_layout(result) for result in nodes.value(node)],
            }
        else:
            kwargs = {name: _encode(value) for name, value in node.kwargs.items()}
            step = {"do": "call", "op": nodes.op_name(node), "args": _encode(node.args), "kwargs": kwargs}
        plan.append({"name": node.name, **step})
    return plan


def _layout(tensor: torch.Tensor) -> dict[str, Any]:
    """TOSA has no strides: it sees a channels-last tensor as one whose shape is NHWC."""
    order = tuple(tensor.dim_order())
    order = order if order in ((0, 2, 3, 1), (0, 1, 3, 4, 2)) else tuple(range(tensor.ndim))
    return {"shape": list(tensor.shape), "order": list(order), "dtype": tensor.dtype}


def _encode(value: Any) -> Any:
    if isinstance(value, Node):
        return {"node": value.name}
    if isinstance(value, tuple | list):
        return [_encode(item) for item in value]
    if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
        return {"torch": str(value).removeprefix("torch.")}
    return str(value) if isinstance(value, torch.device) else value
