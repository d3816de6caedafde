"""Small questions about one node of an ExecuTorch graph."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.fx import GraphModule, Interpreter, Node
from torch.utils._pytree import tree_leaves

from ..core.results.program import Tensor
from . import internals


def op_name(node: Node) -> str:
    """As in `aten.avg_pool3d.out`, or `getitem` for a plain Python function. Empty if the node calls nothing."""
    if node.op != "call_function":
        return ""
    target: Any = internals.aten_operator(node.target)
    if not hasattr(target, "namespace"):
        return str(target.__name__)
    return f"{target.namespace}.{target.__name__}"


def op_of(node: Node) -> str:
    """As in `relu6`, for any overload, in place or not. Empty unless it is one of PyTorch's own operators."""
    name = op_name(node)
    return name.split(".")[1].rstrip("_") if name.startswith("aten.") else ""


def weights(layer: Node) -> list[Node]:
    """Its weight, and its bias if it has one."""
    return [given for given in layer.args[1:3] if isinstance(given, Node)]


def is_delegate(node: Node) -> bool:
    return op_name(node).endswith("executorch_call_delegate")


def attribute(node: Any) -> Any:
    """What a get_attr node refers to: a delegate's payload, or a branch of control flow."""
    return operator.attrgetter(node.target)(node.graph.owning_module)


def in_execution_order(module: GraphModule) -> Iterator[Node]:
    """Every node, including those inside the branches of torch.cond and of loops."""
    for node in module.graph.nodes:
        if node.op == "get_attr" and isinstance(attribute(node), GraphModule):
            yield from in_execution_order(attribute(node))
        yield node


def run_watching(module: GraphModule, inputs: tuple[Any, ...], see: Callable[[Node, torch.Tensor], None]) -> None:
    """Run a graph, and show `see` each tensor that a node makes."""

    class Watching(Interpreter):
        def run_node(self, node: Node) -> Any:
            result = super().run_node(node)
            if isinstance(result, torch.Tensor):
                see(node, result)
            return result

    with torch.no_grad():
        Watching(module).run(*tree_leaves(inputs), enable_io_processing=False)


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
