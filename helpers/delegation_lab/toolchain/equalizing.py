"""Evening out the ranges of a tensor's channels, without changing what the model computes.

A tensor has one scale, so one loud channel leaves the others very few integers. But

    second(relu(first(x)))

stays the same if a channel of `first` is divided by a positive number, and the weights of `second` that read it are
multiplied by that number. This is cross-layer equalization (Nagel et al., 2019). Here the numbers come from the
calibration data, as in SmoothQuant (Xiao et al., 2022), because each output channel's weights have their own scale.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.fx import GraphModule, Interpreter, Node
from torch.utils._pytree import tree_leaves

from ..models import exporting
from ..models.data.calibration import Sample
from . import nodes

SAMPLES = 256
QUIETEST = 0.1  # of the median channel. A channel that is almost silent here may be louder on other data.
_CONVOLUTIONS = ("conv1d", "conv2d")
# For these, f(s * x) equals s * f(x). That is not true of ReLU6, a sigmoid or Hardswish.
_OF_EACH_VALUE = ("relu", "leaky_relu", "dropout", "clone", "contiguous")
_OF_EACH_CHANNEL = tuple(f"{kind}_pool{axes}d" for kind in ("max", "avg", "adaptive_avg") for axes in (1, 2))


class _Reader(NamedTuple):
    layer: Node
    repeats: int  # how many of its inputs each channel has become, by a flatten


def equalize(graph: GraphModule, samples: Sequence[Sample]) -> None:
    """The weights are replaced, so `graph` has to be a copy."""
    makers = {
        node: found for node in graph.graph.nodes if _can_be_scaled(node) and (found := _readers(node, _axis(node)))
    }
    reach = _largest_inputs(graph, {reader.layer for found in makers.values() for reader in found}, samples)
    for maker, readers in makers.items():
        loudness = torch.stack([reach[layer].view(-1, repeats).amax(1) for layer, repeats in readers]).amax(0)
        if loudness.any():
            divisors = _divisors(loudness, readers)
            for weight in nodes.weights(maker):
                values = nodes.attribute(weight)
                _replace(weight, values / divisors.view(-1, *[1] * (values.ndim - 1)))
            for layer, repeats in readers:
                weights = _by_input(layer)
                factors = divisors.repeat_interleave(repeats).view(len(weights), 1, -1, 1)
                weight = nodes.weights(layer)[0]
                _replace(weight, (weights * factors).view(nodes.attribute(weight).shape))


def _divisors(loudness: Tensor, readers: Sequence[_Reader]) -> Tensor:
    """Even channels make the reader's weights uneven. So the two meet halfway, unless each channel keeps to itself."""
    loudness = loudness.clamp(min=QUIETEST * loudness[loudness > 0].median())
    if all(_by_input(reader.layer).shape[2] == 1 for reader in readers):
        return loudness / loudness.median()
    shares = []
    for layer, repeats in readers:
        weights = _by_input(layer).abs()
        of_the_largest = weights / weights.amax((2, 3), keepdim=True).clamp(min=1e-30)
        shares.append(of_the_largest.amax((1, 3)).view(-1, repeats).amax(1))
    divisors = (loudness / torch.stack(shares).amax(0).clamp(min=1e-6)).sqrt()
    return divisors / divisors.median()


def _readers(node: Node, axis: int, repeats: int = 1) -> list[_Reader] | None:
    """The layers that this tensor reaches. None if it also reaches anything whose result a factor would change."""
    shape, found = nodes.value(node).shape, list[_Reader]()
    for user in node.users:
        name, more = nodes.op_of(user), None
        if not user.args or user.args[0] is not node:
            return None
        if _is_a_layer(user) and _axis(user) == axis:
            more = [_Reader(user, repeats)]
        elif (
            name in _OF_EACH_VALUE
            or (name in _OF_EACH_CHANNEL and axis == 1 and len(shape) == 2 + int(name[-2]))
            or name == "mean"
            and axis == 1
            and all(n % len(shape) > 1 for n in nodes.arguments(user).get("dim") or [0])
        ):
            more = _readers(user, axis, repeats)
        elif (
            name in ("flatten", "view", "reshape")
            and axis == 1
            and nodes.value(user).shape == (shape[0], shape[1:].numel())
        ):
            more = _readers(user, axis, repeats * shape[2:].numel())
        if more is None:
            return None
        found += more
    return found


def _largest_inputs(graph: GraphModule, layers: set[Node], samples: Sequence[Sample]) -> dict[Node, Tensor]:
    """For each layer, the largest size that each channel of its input reaches."""
    reach: dict[Node, Tensor] = {}

    class Watching(Interpreter):
        def run_node(self, node: Node) -> Any:
            if node in layers:
                given: Any = self.env[node.all_input_nodes[0]]
                largest = given.abs().movedim(_axis(node), -1).reshape(-1, given.shape[_axis(node)]).amax(0)
                reach[node] = torch.maximum(reach.get(node, largest), largest)
            return super().run_node(node)

    with torch.no_grad():
        for sample in samples:
            Watching(graph).run(*tree_leaves(exporting.as_inputs(sample)), enable_io_processing=False)
    return reach


def _owns_its_weights(node: Node) -> bool:
    return isinstance(node.args[1], Node) and all(w.op == "get_attr" and len(w.users) == 1 for w in nodes.weights(node))


def _is_a_layer(node: Node) -> bool:
    return nodes.op_of(node) in (*_CONVOLUTIONS, "linear") and _owns_its_weights(node)


def _can_be_scaled(node: Node) -> bool:
    return _is_a_layer(node) or (nodes.op_of(node) == "batch_norm" and _owns_its_weights(node))


def _axis(node: Node) -> int:
    """That of its channels."""
    if nodes.op_of(node) == "batch_norm":
        return 1
    return nodes.value(node).ndim - nodes.value(nodes.weights(node)[0]).ndim + 1


def _by_input(layer: Node) -> Tensor:
    """Its weights, by group, output, input and place in the window."""
    weights, groups = nodes.attribute(nodes.weights(layer)[0]).detach(), nodes.arguments(layer).get("groups", 1)
    return weights.reshape(groups, len(weights) // groups, weights.shape[1], -1)


def _replace(weight: Any, values: Tensor) -> None:
    path, _, name = weight.target.rpartition(".")
    setattr(weight.graph.owning_module.get_submodule(path), name, nn.Parameter(values.detach(), requires_grad=False))
