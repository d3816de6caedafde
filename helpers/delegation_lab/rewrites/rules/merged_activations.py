"""An activation that Vela merges with the step before, and gets that wrong.

    torch.sigmoid(x)

becomes

    torch.sigmoid(torch.maximum(x, x))

and so does a ReLU that feeds a `cat`.
"""

from collections.abc import Iterator

from torch.fx import Node

from ...toolchain.nodes import op_of
from ..rule import GraphCall, Match, form, is_float, rule, shape
from .lost_output import NO_WORK

_TABLES = (
    *("sigmoid", "tanh", "silu", "gelu", "elu", "leaky_relu", "hardsigmoid", "hardswish"),
    *("exp", "expm1", "log", "log10", "log1p", "pow", "sqrt", "rsqrt", "reciprocal", "erf", "erfinv"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh"),
    *("floor", "ceil", "round"),
)
_JOINS = ("cat", "concat", "concatenate", "stack", "pad", "constant_pad_nd")  # a pad joins zeros on


@rule(
    *_TABLES,
    why="Vela can write wrong commands when it merges a look-up table with a transpose. A step between them, which "
    "changes no value, keeps them apart.",
    sign="bad-commands",
)
def table_input(call: GraphCall) -> Iterator[Match]:
    if is_float(call.x):
        yield _step_in_front(call)


@rule(
    *("relu", "hardtanh", "clamp", "clip"),
    why="Vela can write wrong commands when it merges a convolution, a ReLU or clamp, and a `cat`. A step after the "
    "convolution, which changes no value, keeps them apart.",
    sign="bad-commands",
)
def joined_clamp(call: GraphCall) -> Iterator[Match]:
    if is_float(call.x) and _is_joined(call.node):
        yield _step_in_front(call)


def _is_joined(node: Node) -> bool:
    return any(op_of(reader) in _JOINS or (op_of(reader) in NO_WORK and _is_joined(reader)) for reader in node.users)


def _step_in_front(call: GraphCall) -> Match:
    forms = [form("MaximumWithItself", "return torch.maximum(x, x)")]
    if len(shape(call.x)) == 4:  # often quicker, but a transpose can still end up after it
        forms.append(form("OnePixelPool", "return F.max_pool2d(x, 1)"))
    return Match(call.x, [call.x], forms, only_for=call.node)
