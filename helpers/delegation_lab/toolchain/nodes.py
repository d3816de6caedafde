"""Small questions about one node of an ExecuTorch graph."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves

from ..core.results.program import Tensor
from . import internals


def op_name(node: Node) -> str:
    """As in `aten.avg_pool3d.out`, or `getitem` for a plain Python function."""
    target: Any = internals.aten_operator(node.target)
    if not hasattr(target, "namespace"):
        return str(target.__name__)
    return f"{target.namespace}.{target.__name__}"


def is_delegate(node: Node) -> bool:
    return node.op == "call_function" and op_name(node).endswith("executorch_call_delegate")


def attribute(node: Any) -> Any:
    """What a get_attr node refers to: a delegate's payload, or a branch of control flow."""
    return operator.attrgetter(node.target)(node.graph.owning_module)


def in_execution_order(module: GraphModule) -> Iterator[Node]:
    """Every node, including those inside the branches of torch.cond and of loops."""
    for node in module.graph.nodes:
        if node.op == "get_attr" and isinstance(attribute(node), GraphModule):
            yield from in_execution_order(attribute(node))
        yield node


def source_function(node: Node) -> str:
    """The function that was called before the graph was decomposed, as in `mish`."""
    name = node.meta.get("torch_fn", ("", ""))[0]
    return re.sub(r"_\d+$", "", name).split(".")[0]


def value(node: Node) -> Any:
    """A stand-in with the shape and type of the node's result."""
    found = node.meta.get("val")
    return found if isinstance(found, torch.Tensor | tuple | list) else None


def tensors(found: Any) -> tuple[Tensor, ...]:
    """The type and shape of each tensor among some values."""
    values = (leaf for leaf in tree_leaves(found) if isinstance(leaf, torch.Tensor))
    return tuple(Tensor(str(v.dtype).removeprefix("torch."), tuple(v.shape), v.nbytes) for v in values)


def arguments(node: Node) -> dict[str, Any]:
    """An operator's arguments by name, without the `out` ones that packaging adds."""
    schema = internals.schema_of(node.target)
    if schema is None:
        return {f"argument {n}": given for n, given in enumerate(node.args, 1)}
    given = dict(zip((argument.name for argument in schema.arguments), node.args, strict=False)) | dict(node.kwargs)
    return {a.name: given.get(a.name, a.default_value) for a in schema.arguments if not a.is_out}


def plain(argument: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(argument, tuple | list):
        return [plain(item) for item in argument]
    finite = isinstance(argument, float) and math.isfinite(argument)
    return argument if finite or isinstance(argument, int | str | None) else str(argument)
