"""torch.roll.

    torch.roll(x, 1, dims=1)

becomes

    torch.cat([x[:, -1:], x[:, :-1]], dim=1)
"""

import math
from collections.abc import Iterator

from ..rule import GraphCall, Match, form, rule, shape, sliced


@rule("roll", why="PyTorch rolls with 64-bit indices, which the NPU lacks. Two slices, swapped, need none.")
def roll(call: GraphCall) -> Iterator[Match]:
    sizes, flat = shape(call.x), not call["dims"]
    lengths, axes = ((math.prod(sizes),), [0]) if flat else (sizes, call["dims"])
    if not all(lengths):
        return
    lines = ["x = x.flatten()"] if flat else []
    for axis, shift in zip(axes, call["shifts"], strict=True):
        axis %= len(lengths)
        shift %= lengths[axis]
        if shift:
            lines.append(f"x = torch.cat([{sliced(axis, f'-{shift}:')}, {sliced(axis, f':-{shift}')}], dim={axis})")
    ending = f"return x.view({sizes})" if flat else "return x"
    yield Match(call.node, [call.x], [form("SwappedSlices", *lines, ending)])
