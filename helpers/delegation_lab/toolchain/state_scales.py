"""Giving both ends of a state one scale and one zero point, so that its integers can be fed straight back."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves
from torchao.quantization.pt2e import FixedQParamsObserver, MinMaxObserver

from ..core.state import Links
from . import nodes


def unify(observed: GraphModule, links: Links) -> None:
    """After calibration. The observers stay in place, because each bias takes its scale from one of them."""
    inputs = [node for node in observed.graph.find_nodes(op="placeholder") if nodes.value(node) is not None]
    outputs = [node for node in tree_leaves(observed.graph.output_node().args) if isinstance(node, Node)]
    groups: list[set[Any]] = []
    for taken, given in links:
        ends = (*inputs[taken].users, outputs[given])
        group: set[Any] = {observed.get_submodule(str(node.target)) for node in ends if node.op == "call_module"}
        group = group.union(*(other for other in groups if other & group))  # two states may share an observer
        groups = [*(other for other in groups if not other & group), group]
    for group in groups:
        if len(group) > 1 and len({observer.dtype for observer in group}) == 1:
            shared = _covering(group)
            for observer in group:
                observer.calculate_qparams = functools.partial(tuple, shared)


def _covering(observers: set[Any]) -> tuple[torch.Tensor, torch.Tensor]:
    """A scale and a zero point whose range holds each observer's own."""
    if fixed := [observer for observer in observers if isinstance(observer, FixedQParamsObserver)]:
        return fixed[0].calculate_qparams()
    like = next(iter(observers))
    both = MinMaxObserver(
        like.dtype, like.qscheme, quant_min=like.quant_min, quant_max=like.quant_max, eps=float(like.eps)
    )
    for observer in observers:
        scale, zero_point = observer.calculate_qparams()
        both(scale * (torch.tensor([observer.quant_min, observer.quant_max]) - zero_point))
    return both.calculate_qparams()
