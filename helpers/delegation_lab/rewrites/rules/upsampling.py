"""Resizing.

    F.interpolate(x, scale_factor=3)  # on 1×8×4×4

becomes

    x = torch.cat([x.reshape(1, 8, -1, 1)] * 3, dim=3)  # each pixel
    x = torch.cat([x.reshape(1, 8, -1, 12)] * 3, dim=3)  # each row
    x.reshape(1, 8, 12, 12)
"""

from collections.abc import Iterator

from ..rule import GraphCall, Match, form, only_for_size, rule, shape


@rule(
    "upsample_nearest1d",
    "upsample_nearest2d",
    "_upsample_nearest_exact1d",
    "_upsample_nearest_exact2d",
    why="An Ethos-U55 or U65 resizes only by 2, 4 or 8. By any whole factor, the nearest neighbour is a repeat.",
)
def nearest_upsampling(call: GraphCall) -> Iterator[Match]:
    sizes, wanted = shape(call.x)[2:], shape(call.node)
    factors = [after / before for before, after in zip(sizes, wanted[2:], strict=True)]
    if not all(factor.is_integer() for factor in factors) or list(call.get("scale_factors") or factors) != factors:
        return
    down, across = (int(factor) for factor in [1, *factors][-2:])
    # A layer that is given its output's size would resize another input by another factor.
    limit = "" if call.get("scale_factors") else only_for_size(sizes)
    lines = ["n, c, h, w = x.shape" if len(sizes) == 2 else "n, c, w = x.shape"]
    if across > 1:
        lines.append(f"x = torch.cat([x.reshape(n, c, -1, 1)] * {across}, dim=3)  # each pixel")
    if down > 1:
        lines.append(f"x = torch.cat([x.reshape(n, c, -1, w * {across})] * {down}, dim=3)  # each row")
    rows = f"h * {down}, " if len(sizes) == 2 else ""
    lines.append(f"return x.reshape(n, c, {rows}w * {across})")
    yield Match(call.node, [call.x], [form("RepeatedPixels", *lines, limit=limit)])


@rule(
    "upsample_bicubic2d",
    why="No Ethos-U resizes bicubically. Every one has the nearest neighbour by 2, 4 or 8, and a U85 has bilinear "
    "too. If this is the last step, leave it to the application.",
    kind="retrain",
)
def nearest_for_bicubic(call: GraphCall) -> Iterator[Match]:
    line = f'return F.interpolate(x, size={shape(call.node)[2:]}, mode="nearest")'
    yield Match(call.node, [call.x], [form("NearestResize", line, limit=only_for_size(shape(call.x)[2:]))])
