"""Batch norms that the quantizer would fold wrongly.

    norm(conv(x))

is folded by writing the norm into the convolution's own weights, and dropping it. That is right only if nothing else
uses those weights, and nothing else reads the convolution's result. torchao checks neither. So here such a
convolution gets its own copy of the weights, or the norm is kept apart as a layer. Any other graph is left as it is.
"""

from __future__ import annotations

import torch
from torch import nn
from torch.fx import GraphModule, Node

from . import nodes

_NORM = torch.ops.aten.batch_norm.default
_FOLDED_INTO = ("aten.conv1d", "aten.conv2d", "aten.conv3d", "aten.conv_transpose", "aten.linear")


def make_safe(module: GraphModule) -> None:
    norms = [norm for norm in module.graph.find_nodes(op="call_function", target=_NORM) if _would_be_folded(norm)]
    for norm in norms:
        if not _can_be_folded(norm):
            _keep_apart(norm)
    layers = [norm.all_input_nodes[0] for norm in norms if _would_be_folded(norm)]
    for layer in [layer for layer in layers if _shares_its_weights(layer)]:
        _give_own_weights(layer, module)
    module.recompile()


def _would_be_folded(norm: Node) -> bool:
    layer = norm.all_input_nodes[0]
    if layer.target is _NORM:  # once that one is folded, this one follows the layer
        return _would_be_folded(layer)
    name = nodes.op_name(layer)
    along_another_axis = name.startswith("aten.linear") and nodes.value(layer).ndim > 2  # torchao does check this
    return name.startswith(_FOLDED_INTO) and not along_another_axis


def _can_be_folded(norm: Node) -> bool:
    layer = norm.all_input_nodes[0]
    if layer.target is _NORM or len(layer.users) > 1 or nodes.arguments(norm)["running_mean"] is None:
        return False
    has_stored_weights = all(weight.op == "get_attr" for weight in nodes.weights(layer))
    has_batch_axis = nodes.value(layer).ndim == nodes.value(nodes.weights(layer)[0]).ndim
    is_transposed_in_groups = "transpose" in nodes.op_name(layer) and nodes.arguments(layer)["groups"] > 1
    return has_stored_weights and has_batch_axis and not is_transposed_in_groups


def _shares_its_weights(layer: Node) -> bool:
    """Except where every call has the same bias and the same norm, since one fold then suits them all."""

    def after_folding(call: Node) -> object:
        readers = list(call.users)
        is_folded = len(readers) == 1 and readers[0].target is _NORM and _would_be_folded(readers[0])
        return (nodes.weights(call), readers[0].args[1:]) if is_folded else None

    others = {user for weight in nodes.weights(layer) for user in weight.users} - {layer}
    has_bias = len(nodes.weights(layer)) == 2
    return any(not has_bias or after_folding(other) != after_folding(layer) for other in others)


def _give_own_weights(layer: Node, module: GraphModule) -> None:
    for shared in nodes.weights(layer):
        name = f"{shared.name}_for_{layer.name}"
        module.register_parameter(name, nn.Parameter(nodes.attribute(shared).detach().clone(), requires_grad=False))
        with module.graph.inserting_before(layer):
            own = module.graph.get_attr(name)
        own.meta = dict(shared.meta)
        layer.replace_input_with(shared, own)


def _keep_apart(norm: Node) -> None:
    """Only a norm that directly follows its layer is folded. A copy between the two costs nothing once compiled."""
    layer = norm.all_input_nodes[0]
    with norm.graph.inserting_before(norm):
        between = norm.graph.call_function(torch.ops.aten.clone.default, (layer,))
    between.meta = dict(norm.meta)
    norm.replace_input_with(layer, between)
