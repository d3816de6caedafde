"""What quantization has done to a graph that no later stage would notice."""

from __future__ import annotations

import math
from collections.abc import Iterator

import torch
from torch.fx import GraphModule, Node

from ..core.results.findings import Finding
from ..models import sources
from . import nodes

_TOO_FEW_LEVELS = 128  # half of what 8 bits give


def quantized_integers(original: GraphModule, converted: GraphModule) -> Iterator[Finding]:
    """The quantizer rewrites some integer steps with floats, and then quantizes those like any others."""
    steps: dict[tuple[object, ...], list[Node]] = {}
    for node in original.graph.nodes:
        steps.setdefault(_call(node), []).append(node)
    exact = {call for call, found in steps.items() if all(map(_is_integer_arithmetic, found))}
    reported: set[tuple[object, ...]] = set()
    quantize = torch.ops.quantized_decomposed.quantize_per_tensor.default
    for node in converted.graph.find_nodes(op="call_function", target=quantize):
        maker, (scale, *_, dtype) = node.args[0], node.args[1:6]
        if (call := _call(maker)) in exact - reported and (scale != 1 or dtype != torch.int32):
            reported.add(call)
            source = sources.of_node(maker)
            yield Finding(
                "integers-quantized",
                "error",
                f"`{nodes.source_function(maker).strip('_')}`, from {source.where}, is exact integer arithmetic, but "
                f"for this NPU it is quantized like floats, in steps of {scale:.3g}. So indices and counts come out "
                "wrong. Return the integers that go into that step, and do it in the application.",
                source.module,
            )


def coarse_at_16_bits(observed: GraphModule) -> Iterator[Finding]:
    """`observed` has been calibrated. A 16-bit scale has a floor, so a tensor of small values gets few levels."""
    starved = []
    for node in observed.graph.find_nodes(op="call_module"):
        observer = observed.get_submodule(node.target)
        if getattr(observer, "dtype", None) == torch.int16 and hasattr(observer, "min_val"):
            reach, floor = float(observer.max_val.max() - observer.min_val.min()), float(observer.eps)  # type: ignore[operator, arg-type]
            if node.args[0].op != "get_attr" and 0 < reach < _TOO_FEW_LEVELS * floor:
                starved.append((node.args[0], reach, floor))
    if starved:
        maker, reach, floor = starved[0]
        source = sources.of_node(maker)
        what = f"the input `{maker.name}`" if maker.op == "placeholder" else f"the result of {source.where}"
        yield Finding(
            "poor-quantization",
            "warning",
            f"At 16 bits, {what} gets only {reach / floor + 1:.0f} levels, fewer than the 256 of INT8. Its values span "
            f"{reach:.2g}, and this quantizer never makes a 16-bit step smaller than {floor:.2g}. Use 8-bit "
            f"activations, or scale the values up, by about {10 ** round(math.log10(10 / reach)):,}.",
            None if maker.op == "placeholder" else source.module,
        )


def _call(node: Node) -> tuple[object, ...]:
    """The same for all the nodes that one call in the user's code has become."""
    return sources.of_node(node), node.meta.get("torch_fn")


def _is_integer_arithmetic(node: Node) -> bool:
    tensors = nodes.tensors([nodes.value(one) for one in (node, *node.all_input_nodes)])
    return "torch_fn" in node.meta and bool(tensors) and all("int" in tensor.dtype for tensor in tensors)
