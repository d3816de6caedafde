"""A split, of which one part goes to the CPU and another stays.

    x.split(4, dim=1)  # 8 channels

becomes

    [x[:, 0:4], x[:, 4:8]]
"""

import itertools
from collections.abc import Iterator

from ...toolchain import nodes
from ..rule import GraphCall, Match, form, rule, shape, sliced


@rule(
    "split",
    "split_with_sizes",
    "chunk",
    "unbind",
    why="When the parts of a split go different ways, ExecuTorch loses the dequantize of one. Slices keep theirs.",
    sign="wrong-width",
)
def split(call: GraphCall) -> Iterator[Match]:
    axis, parts = call["dim"] % len(shape(call.x)), nodes.tensors(nodes.value(call.node))
    if call.op == "unbind":
        pieces = list(map(str, range(len(parts))))
    else:
        ends = itertools.accumulate((part.shape[axis] for part in parts), initial=0)
        pieces = [f"{start}:{end}" for start, end in itertools.pairwise(ends)]
    line = f"return [{', '.join(sliced(axis, piece) for piece in pieces)}]"
    yield Match(
        call.node, [call.x], [form("Slices", line, limit=f"Only for an axis {axis} of size {shape(call.x)[axis]}.")]
    )
