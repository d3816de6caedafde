"""A ReLU that lowering would lose.

    cat([relu(conv(x)), x])

A ReLU's result normally has the lowest integer as its zero point. Rounding to INT8 then clips every negative value, so
ExecuTorch drops the ReLU. But the parts of a `cat` share one range, which has room for negative values here, and it
drops the ReLU all the same. It keeps one that has a rounding before it, so one is added. It changes no value, since
the same rounding follows. Any other graph is left as it is.
"""

from __future__ import annotations

import torch
from torch.fx import GraphModule, Node

from . import nodes

_RELUS = ("aten.relu.default", "aten.relu_.default", "aten.hardtanh.default", "aten.hardtanh_.default")
_LAYERS = ("aten.conv", "aten.linear")
_QUANTIZE = "quantized_decomposed.quantize_per_tensor.default"


def find(converted: GraphModule) -> list[Node]:
    return [node for node in converted.graph.nodes if nodes.op_name(node) in _RELUS and _would_be_lost(node)]


def keep(converted: GraphModule) -> None:
    graph, ops = converted.graph, torch.ops.quantized_decomposed
    for relu in find(converted):
        layer, (rounding,) = relu.all_input_nodes[0], relu.users
        with graph.inserting_before(relu):
            integers = graph.call_function(ops.quantize_per_tensor.default, (layer, *rounding.args[1:]))
            rounded = graph.call_function(ops.dequantize_per_tensor.default, (integers, *rounding.args[1:]))
        integers.meta, rounded.meta = dict(rounding.meta), dict(rounding.meta)
        relu.replace_input_with(layer, rounded)
    converted.recompile()


def _would_be_lost(relu: Node) -> bool:
    layer, readers = relu.all_input_nodes[0], list(relu.users)
    if not nodes.op_name(layer).startswith(_LAYERS) or len(layer.users) > 1:
        return False
    if len(readers) != 1 or nodes.op_name(readers[0]) != _QUANTIZE:
        return False
    rounding, limits = nodes.arguments(readers[0]), nodes.arguments(relu)
    if "max_val" in limits:  # a ReLU6 is dropped only if rounding clips at its top as well
        top = round(limits["max_val"] / rounding["scale"]) + rounding["zero_point"]
        if limits["min_val"] != 0 or top < rounding["quant_max"]:
            return False
    return rounding["zero_point"] > rounding["quant_min"]
