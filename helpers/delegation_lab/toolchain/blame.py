"""Tracing the toolchain's work, and its failures, back to the user's layer and line."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch.fx import GraphModule, Node

from ..core.errors import LayerUnknown, cause, chain
from ..core.process import stage
from ..models import sources
from . import nodes

_KEYS = ("nn_module_stack", "stack_trace", "torch_fn")
_INHERITED = "delegation_lab_source"
_UNKNOWN = "The toolchain does not say which layer it was working on. Try another target, or a part of the model."
_KNOWN_TO_FAIL = {
    "max": "Use `x.amax(dim)` for the values and `x.argmax(dim)` for the indices, as `repair` does.",
    "min": "Use `x.amin(dim)` for the values and `x.argmin(dim)` for the indices, as `repair` does.",
    "hardtanh": "Write `x.clamp(least, greatest)`.",
}


def working_on(name: str, module: GraphModule, otherwise: str | None = None) -> AbstractContextManager[None]:
    """A stage whose error names the part of the model that it failed on."""

    def remedy(error: BaseException) -> str:
        node = _culprit(error, module)
        if node is None and otherwise:
            return otherwise
        if node is None:
            raise LayerUnknown(f"{name} failed. {cause(error)}.", _UNKNOWN) from error
        function = nodes.source_function(node) or nodes.op_name(node)
        advice = _KNOWN_TO_FAIL.get(function, "Write that step another way, or try another target.")
        return f"It was working on `{function}`, from {sources.of_node(node).where}. {advice}"

    return stage(name, remedy)


def _culprit(error: BaseException, module: GraphModule) -> Node | None:
    """The node that the innermost frame had in hand, or failing that one whose operator the message names."""
    for link in reversed(chain(error)):
        for frame, _ in reversed(list(traceback.walk_tb(link.__traceback__))):
            for node in map(frame.f_locals.get, ("node", "n")):
                if isinstance(node, Node) and node.op == "call_function" and sources.of_node(node).path:
                    return node
    said = " ".join(map(str, chain(error))).replace("::", ".")
    calls = (node for node in nodes.in_execution_order(module) if node.op == "call_function")
    return next((node for node in calls if nodes.op_name(node).rpartition(".")[0] + "'" in said), None)


def unfolded_norm(quantized: GraphModule) -> str | None:
    """The cause and the remedy, if quantization-aware training has left a batch norm after a linear layer."""
    for norm in quantized.graph.find_nodes(op="call_function", target=torch.ops.aten.batch_norm.default):
        layer = norm.all_input_nodes[0]
        while getattr(layer.target, "namespace", "") == "quantized_decomposed":
            layer = layer.all_input_nodes[0]
        if layer.target is torch.ops.aten.linear.default:
            # QAT has replaced the norm's node, so only its statistics still have its name.
            name = str(nodes.arguments(norm)["running_mean"].target).rpartition(".")[0]
            return (
                f"`{name} (BatchNorm1d)` was not folded into {sources.of_node(layer).where}, so it stays in "
                "floating point. QAT folds a batch norm only into a convolution. Fold this one before QAT, with "
                "`torch.nn.utils.fuse_linear_bn_eval(linear.eval(), norm.eval())`."
            )
    return None


@contextmanager
def inheriting_sources() -> Iterator[None]:
    """Some of the quantizer's passes replace a node with new ones that have no source. Note whose they are."""
    replace = Node.replace_all_uses_with

    def noting(old: Node, new: Node, *args: Any, **kwargs: Any) -> Any:
        source = old.meta.get(_INHERITED) or {key: old.meta[key] for key in _KEYS if key in old.meta}
        waiting = [new] if isinstance(new, Node) and "nn_module_stack" in source else []
        while waiting:
            node = waiting.pop()
            if node.op == "call_function" and not {"nn_module_stack", _INHERITED} & node.meta.keys():
                node.meta[_INHERITED] = source
                waiting += node.all_input_nodes
        return replace(old, new, *args, **kwargs)

    with patch.object(Node, "replace_all_uses_with", noting):
        yield


def restore_sources(module: GraphModule) -> None:
    """Only after conversion, since the quantizer picks its settings by module."""
    for node in module.graph.nodes:
        node.meta.update(node.meta.pop(_INHERITED, {}))
