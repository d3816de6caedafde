"""max and min along an axis, which return values and indices at once.

    x.max(1)

becomes

    x.amax(1), x.argmax(1)
"""

from collections.abc import Iterator

from ..rule import GraphCall, Match, form, rule


@rule(
    "max",
    "min",
    why="The toolchain cannot quantize one operator that returns both values and indices. It takes them apart.",
    sign="stops-build",
)
def max_with_indices(call: GraphCall) -> Iterator[Match]:
    if call.get("dim") is None:
        return
    along = f"{call['dim']}, keepdim=True" if call["keepdim"] else str(call["dim"])
    if values := call.only_result():
        yield Match(values, [call.x], [form("ValuesAlone", f"return x.a{call.op}({along})")])
    else:
        line = f"return x.a{call.op}({along}), x.arg{call.op}({along})"
        yield Match(call.node, [call.x], [form("ValuesAndIndices", line)])
