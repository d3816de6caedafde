"""An activation that the NPU looks up in a table, where Vela merges it with the step before and gets that wrong.

    torch.sigmoid(x)

becomes

    torch.sigmoid(torch.maximum(x, x))
"""

from collections.abc import Iterator

from ..rule import GraphCall, Match, form, is_float, rule, shape

_TABLES = (
    *("sigmoid", "tanh", "silu", "gelu", "elu", "leaky_relu", "hardsigmoid", "hardswish"),
    *("exp", "expm1", "log", "log10", "log1p", "pow", "sqrt", "rsqrt", "reciprocal", "erf", "erfinv"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh"),
    *("floor", "ceil", "round"),
)


@rule(
    *_TABLES,
    why="Vela can write wrong commands when it merges a look-up table with a transpose. A step between them, which "
    "changes no value, keeps them apart.",
    sign="bad-commands",
)
def table_input(call: GraphCall) -> Iterator[Match]:
    if not is_float(call.x):
        return
    forms = [form("MaximumWithItself", "return torch.maximum(x, x)")]
    if len(shape(call.x)) == 4:  # often quicker, but a transpose can still end up after it
        forms.append(form("OnePixelPool", "return F.max_pool2d(x, 1)"))
    yield Match(call.x, [call.x], forms, only_for=call.node)
