"""A convolution with both padding and a long stride.

    F.conv2d(x, weight, bias, stride=4, padding=2)

becomes

    F.conv2d(F.pad(x, (2, 2, 2, 2)), weight, bias, stride=(4, 4))
"""

from collections.abc import Iterator

from ..rule import GraphCall, Match, both_sides, form, rule
from .pools import LONGEST_STRIDE


@rule("conv1d", "conv2d", why=f"An Ethos-U55 or U65 takes a stride over {LONGEST_STRIDE} only without padding.")
def padded_convolution(call: GraphCall) -> Iterator[Match]:
    axes, weights = int(call.op[-2]), call.weights(weight="weight", bias="bias")
    if weights is None or isinstance(call["padding"], str):
        return
    stride, padding, dilation = (call.each_axis(name, axes) for name in ("stride", "padding", "dilation"))
    if max(stride) > LONGEST_STRIDE and any(padding) and set(dilation) == {1}:
        groups = f", groups={call['groups']}" if call["groups"] > 1 else ""
        padded = form(
            "PadThenConv",
            f"x = F.pad(x, {both_sides(padding)})",
            f"return F.{call.op}(x, self.weight, self.bias, stride={stride}{groups})",
            init=["self.weight, self.bias = old.weight, old.bias"],
        )
        yield Match(call.node, [call.x], [padded], weights)
