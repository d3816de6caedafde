"""torch.roll.

    torch.roll(x, 1, dims=1)

becomes

    torch.cat([x[:, -1:], x[:, :-1]], dim=1)
"""

from collections.abc import Iterator

from ..rule import GraphCall, Match, form, rule, shape, sliced


@rule("roll", why="PyTorch rolls with 64-bit indices, which the NPU lacks. Two slices, swapped, need none.")
def roll(call: GraphCall) -> Iterator[Match]:
    sizes, flat = shape(call.x), not call["dims"]
    if not all(sizes):
        return
    lines = ["shape, x = x.shape, x.flatten()"] if flat else []
    for axis, shift in zip([0] if flat else call["dims"], call["shifts"], strict=True):
        axis %= max(len(sizes), 1)
        lines.append(f"if shift := {shift} % x.shape[{axis}]:")
        lines.append(f"    x = torch.cat([{sliced(axis, '-shift:')}, {sliced(axis, ':-shift')}], dim={axis})")
    yield Match(call.node, [call.x], [form("SwappedSlices", *lines, "return x.view(shape)" if flat else "return x")])
