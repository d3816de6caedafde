"""A convolution with both padding and a long stride."""

from collections.abc import Iterator

from ..rule import Call, Match, both_sides, form, rule
from .pools import LONGEST_STRIDE


@rule("conv1d", "conv2d", why=f"An Ethos-U55 or U65 takes a stride over {LONGEST_STRIDE} only without padding.")
def padded_convolution(call: Call) -> Iterator[Match]:
    axes, weights = int(call.op[-2]), call.weights(weight="weight", bias="bias")
    if weights is None or isinstance(call["padding"], str):
        return
    stride, padding, dilation = (call.each_axis(name, axes) for name in ("stride", "padding", "dilation"))
    if max(stride) > LONGEST_STRIDE and any(padding) and set(dilation) == {1}:
        groups = f", groups={call['groups']}" * (call["groups"] > 1)
        padded = form(
            "PadThenConv",
            f"x = F.pad(x, {both_sides(padding)})",
            f"return F.{call.op}(x, self.weight, self.bias, stride={stride}{groups})",
            init=["self.weight, self.bias = old.weight, old.bias"],
        )
        yield Match(call.node, [call.x], [padded], weights)
