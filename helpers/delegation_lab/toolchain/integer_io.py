"""Taking the first quantize and the last dequantize out of a program, for the application to do or to do without."""

from __future__ import annotations

from executorch.exir import EdgeProgramManager
from executorch.exir.passes.quantize_io_pass import QuantizeInputs, QuantizeOutputs
from torch.fx import Node

from ..core.results.findings import Finding
from . import nodes


def apply(edge: EdgeProgramManager) -> tuple[EdgeProgramManager, list[Finding]]:
    """ExecuTorch stores each scale and zero point in the .pte, as a method that returns it."""
    program = edge.exported_program()
    placeholders = {node.name: node for node in program.graph.find_nodes(op="placeholder")}
    given = {n: placeholders.get(str(name)) for n, name in enumerate(program.graph_signature.user_inputs)}
    returned = dict(enumerate(program.graph.output_node().args[0]))
    inputs = [
        n for n, node in given.items() if node and len(node.users) == 1 and _is(next(iter(node.users)), "quantize")
    ]
    outputs = [n for n, node in returned.items() if _is(node, "dequantize")]
    left = [f"input {n + 1}" for n, node in given.items() if n not in inputs and _is_float(node)]
    left += [f"output {n + 1}" for n, node in returned.items() if n not in outputs and _is_float(node)]
    findings = []
    if left:
        message = f"Despite --int8-io, these stay float32: {', '.join(left)}. Each is never quantized, or is quantized "
        message += "in more than one way. Supply or take it as float32, or move what reads it out of the model."
        findings.append(Finding("float-interface", "warning", message))
    return edge.transform([QuantizeInputs(edge, inputs), QuantizeOutputs(edge, outputs)]), findings


def _is(node: object, name: str) -> bool:
    wanted = f"quantized_decomposed.{name}_per_tensor.default"
    return isinstance(node, Node) and nodes.op_name(node) == wanted


def _is_float(node: object) -> bool:
    return isinstance(node, Node) and any(tensor.dtype == "float32" for tensor in nodes.tensors(nodes.value(node)))
