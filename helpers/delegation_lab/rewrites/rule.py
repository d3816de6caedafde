"""What a rule is given, and what it answers."""

from __future__ import annotations

import operator
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from torch.fx import Node

from ..core.results.findings import Kind
from ..toolchain import nodes
from .candidates import Form, Sign


class GraphCall:
    """One operator of the float graph. `call["stride"]` is an argument, by the name in its schema."""

    def __init__(self, node: Node) -> None:
        self.node, self.op = node, nodes.op_of(node)

    def __getitem__(self, name: str) -> Any:
        return nodes.arguments(self.node)[name]

    def get(self, name: str) -> Any:
        return nodes.arguments(self.node).get(name)

    @property
    def x(self) -> Node:
        return self.node.all_input_nodes[0]

    def each_axis(self, name: str, axes: int) -> tuple[int, ...]:
        """PyTorch lets one number stand for every axis."""
        given = self[name]
        return tuple(([given] if isinstance(given, int) else list(given)) * axes)[:axes]

    def weights(self, **names: str) -> dict[str, Node | None] | None:
        """These arguments, under the names that the user's layer has for them; None if one is not a constant."""
        found = {name: self[argument] for name, argument in names.items()}
        return found if all(node is None or node.op == "get_attr" for node in found.values()) else None

    def only_result(self) -> Node | None:
        """Of an operator that also returns indices: its values, if nothing reads the indices."""
        read = [user for user in self.node.users if user.users]
        return read[0] if len(read) == 1 and read[0].target is operator.getitem and read[0].args[1] == 0 else None


@dataclass(frozen=True)
class Match:
    """A module of any of the `forms`, called on `inputs`, gives the same as `result`."""

    result: Node
    inputs: Sequence[Node]
    forms: Sequence[Form]
    weights: dict[str, Node | None] = field(default_factory=dict)
    only_for: Node | None = None  # the one reader that gets the new result; `result` then stays


@dataclass(frozen=True)
class Rule:
    name: str
    ops: tuple[str, ...]  # none: it is offered every operator
    why: str
    match: Callable[[GraphCall], Iterable[Match]]  # it yields nothing where it would not be exact
    kind: Kind
    sign: Sign


def rule(
    *ops: str, why: str, kind: Kind = "exact", sign: Sign = "on-cpu"
) -> Callable[[Callable[[GraphCall], Iterable[Match]]], Rule]:
    """The function's name is the rule's, and is saved in reports."""
    return lambda match: Rule(match.__name__.replace("_", "-"), ops, why, match, kind, sign)


def form(name: str, *forward: str, init: Sequence[str] = (), inputs: Sequence[str] = ("x",), limit: str = "") -> Form:
    """The lines hold only fixed text and numbers, never a name or any other text of the user's.

    A form works at any batch size. `limit` says what else it takes for granted, and becomes its docstring.
    """

    def method(signature: str, lines: Iterable[str]) -> str:
        return f"    def {signature}:\n" + textwrap.indent("\n".join(filter(None, lines)), " " * 8)

    takes_old = any("old." in line for line in init)
    methods = [f'    """{limit}"""'] if limit else []
    if init:
        methods.append(method("__init__(self, old)" if takes_old else "__init__(self)", ["super().__init__()", *init]))
    methods.append(method(f"forward(self, {', '.join(inputs)})", forward))
    return Form(name, f"class {name}(nn.Module):\n" + "\n\n".join(methods), tuple(inputs), takes_old)


def behind(node: Any, *ops: str) -> GraphCall | None:
    return GraphCall(node) if isinstance(node, Node) and nodes.op_of(node) in ops else None


def shape(node: Node) -> tuple[int, ...]:
    return tuple(nodes.tensors(nodes.value(node))[0].shape)


def is_float(node: Node) -> bool:
    return [tensor.dtype for tensor in nodes.tensors(nodes.value(node))] == ["float32"]


def only_for_size(sizes: Sequence[int]) -> str:
    return f"Only for inputs of size {'×'.join(map(str, sizes))}, at any batch size."


def sliced(axis: int, part: str) -> str:
    """As in `x[:, :, 2:]`."""
    return f"x[{':, ' * axis}{part}]"


def both_sides(padding: Sequence[int]) -> tuple[int, ...]:
    """As F.pad takes it: the last axis first."""
    return tuple(amount for amount in reversed(padding) for _ in "lr")
