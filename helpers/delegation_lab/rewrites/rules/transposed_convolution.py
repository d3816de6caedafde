"""A transposed convolution, as an ordinary one whose channels are then laid out in space.

    nn.ConvTranspose2d(8, 4, 3, stride=3)(x)

becomes

    F.pixel_shuffle(F.conv2d(x, weight, bias), 3)  # a 1×1 convolution to 4 × 3 × 3 channels

With a stride of s, each output position uses only every s-th tap of the kernel. So each of the s×s phases is a
small convolution of its own.
"""

from collections.abc import Iterator

from ..rule import GraphCall, Match, form, rule, shape


@rule(
    "conv_transpose2d",
    why="An Ethos-U55 or U65 takes a transposed convolution only with a stride of 1 or 2. An ordinary one can "
    "compute each block of the output as channels.",
)
def transposed_convolution(call: GraphCall) -> Iterator[Match]:
    weights = call.weights(weight="weight", bias="bias")
    stride, padding, extra = (call.each_axis(name, 2) for name in ("stride", "padding", "output_padding"))
    if weights is None or call["groups"] != 1 or call.each_axis("dilation", 2) != (1, 1) or len(shape(call.x)) != 4:
        return
    if stride in ((1, 1), (2, 2)):
        return
    (inputs, outputs, *kernel), (down, across) = shape(call["weight"]), stride
    tall, wide = (-(-(k + max(e - p, 0)) // s) for k, s, p, e in zip(kernel, stride, padding, extra, strict=True))
    spare = (0, wide * across - kernel[1], 0, tall * down - kernel[0])
    blocks = down * across
    # With one tap for each phase, there is nothing to flip or to pad.
    flip, margin = (".flip(2, 4)", f", padding={tall - 1, wide - 1}") if tall * wide > 1 else ("", "")

    def init(order: str, bias: str) -> list[str]:
        weight = f"F.pad(old.weight, {spare})" if any(spare) else "old.weight"
        return [
            f"taps = {weight}.reshape{inputs, outputs, tall, down, wide, across}{flip}",
            f"self.weight = nn.Parameter(taps.permute({order}, 0, 2, 4).reshape{-1, inputs, tall, wide}.contiguous())",
            f"self.bias = {f'nn.Parameter(old.bias.{bias}({blocks}))' if weights['bias'] else None}",
        ]

    first = f"x = F.conv2d(x, self.weight, self.bias{margin})"
    axes = zip((tall, wide), stride, padding, kernel, extra, strict=True)
    surplus = [taps * s + p - k - e for taps, s, p, k, e in axes]  # at the far end of each axis, whatever its size
    crop = ""
    if any(padding) or any(surplus):
        spans = (f"{p}:-{n}" if n else f"{p}:" for p, n in zip(padding, surplus, strict=True))
        crop = f"[..., {', '.join(spans)}]"
    shuffled = form(
        "ShuffledConv",
        first,
        f"return F.pixel_shuffle(x, {down}){crop}{'.contiguous()' if crop else ''}",
        init=init("1, 3, 5", "repeat_interleave"),
    )
    interleaved = form(
        "InterleavedConv",
        first,
        "n, _, h, w = x.shape",
        f"x = x.permute(0, 2, 3, 1).reshape(n * h, w, {down}, {across * outputs})  # channels last",
        f"x = x.transpose(1, 2).reshape(n, h * {down}, w * {across}, {outputs})",
        f"return x.permute(0, 3, 1, 2){crop}.contiguous()",
        init=init("3, 5, 1", "repeat"),
    )
    yield Match(call.node, [call.x], [shuffled, interleaved] if down == across else [interleaved], weights)
