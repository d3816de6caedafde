"""Two steps that lowering gets wrong, unless a rounding is added. Any other graph is left as it is.

    cat([relu(conv(x)), x])

A ReLU's result normally has the lowest integer as its zero point. Rounding to INT8 then clips every negative value, so
ExecuTorch drops the ReLU. But the parts of a `cat` share one range, which has room for negative values here, and it
drops the ReLU all the same. It keeps one that has a rounding before it, so one is added. It changes no value, since
the same rounding follows.

    -max_pool2d(x)

ExecuTorch negates the integers, and takes no notice if the result has another scale than the input. So the result is
first rounded at the input's scale, and then at its own.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import GraphModule, Node

from . import nodes

_RELUS = ("aten.relu.default", "aten.relu_.default", "aten.hardtanh.default", "aten.hardtanh_.default")
_LAYERS = ("aten.conv", "aten.linear")
_QUANTIZE = "quantized_decomposed.quantize_per_tensor.default"
_DEQUANTIZE = "quantized_decomposed.dequantize_per_tensor.default"
SAME_SCALE = 0.01  # two scales this close move no value by much more than one step


def are_needed(converted: GraphModule) -> bool:
    return any(_would_be_lost(node) or _would_keep_its_scale(node) for node in converted.graph.nodes)


def add(converted: GraphModule) -> None:
    for node in list(converted.graph.nodes):
        if _would_be_lost(node):
            (rounding,) = node.users
            _round_input_of(node, rounding, rounding.args[1:])
        elif _would_keep_its_scale(node):
            (rounding,), given = node.users, nodes.arguments(node.all_input_nodes[0])
            zero_point = min(-given["zero_point"], given["quant_max"])
            _round_input_of(rounding, rounding, (given["scale"], zero_point, *node.all_input_nodes[0].args[3:]))
    converted.recompile()


def _round_input_of(reader: Node, like: Node, settings: tuple[Any, ...]) -> None:
    """`settings` are a scale, a zero point, the least and the greatest integer, and their type."""
    graph, ops, source = reader.graph, torch.ops.quantized_decomposed, reader.all_input_nodes[0]
    with graph.inserting_before(reader):
        integers = graph.call_function(ops.quantize_per_tensor.default, (source, *settings))
        rounded = graph.call_function(ops.dequantize_per_tensor.default, (integers, *settings))
    integers.meta, rounded.meta = dict(like.meta), dict(like.meta)
    reader.replace_input_with(source, rounded)


def _would_keep_its_scale(negation: Node) -> bool:
    if nodes.op_name(negation) != "aten.neg.default":
        return False
    neighbours = [*negation.all_input_nodes, *negation.users]
    if list(map(nodes.op_name, neighbours)) != [_DEQUANTIZE, _QUANTIZE]:
        return False
    before, after = (nodes.arguments(node)["scale"] for node in neighbours)
    return abs(after / before - 1) > SAME_SCALE


def _would_be_lost(relu: Node) -> bool:
    if nodes.op_name(relu) not in _RELUS:
        return False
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
