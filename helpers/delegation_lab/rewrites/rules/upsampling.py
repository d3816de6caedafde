"""Resizing.

    F.interpolate(x, scale_factor=3)  # on 1×8×4×4

becomes

    x = torch.cat([x.reshape(1, 8, -1, 1)] * 3, dim=3)  # each pixel
    x = torch.cat([x.reshape(1, 8, -1, 12)] * 3, dim=3)  # each row
    x.reshape(1, 8, 12, 12)
"""

from collections.abc import Iterator

from ..rule import GraphCall, Match, form, rule, shape


@rule(
    "upsample_nearest1d",
    "upsample_nearest2d",
    "_upsample_nearest_exact1d",
    "_upsample_nearest_exact2d",
    why="An Ethos-U55 or U65 resizes only by 2, 4 or 8. By any whole factor, the nearest neighbour is a repeat.",
)
def nearest_upsampling(call: GraphCall) -> Iterator[Match]:
    (batch, channels, *sizes), wanted = shape(call.x), shape(call.node)
    factors = [after / before for before, after in zip(sizes, wanted[2:], strict=True)]
    if not all(factor.is_integer() for factor in factors) or list(call.get("scale_factors") or factors) != factors:
        return
    down, across = (int(factor) for factor in [1, *factors][-2:])
    lines = []
    if across > 1:
        lines.append(f"x = torch.cat([x.reshape({batch}, {channels}, -1, 1)] * {across}, dim=3)  # each pixel")
    if down > 1:
        lines.append(f"x = torch.cat([x.reshape({batch}, {channels}, -1, {wanted[-1]})] * {down}, dim=3)  # each row")
    yield Match(call.node, [call.x], [form("RepeatedPixels", *lines, f"return x.reshape{wanted}")])


@rule(
    "upsample_bicubic2d",
    why="No Ethos-U resizes bicubically. Every one has the nearest neighbour by 2, 4 or 8, and a U85 has bilinear "
    "too. If this is the last step, leave it to the application.",
    kind="retrain",
)
def nearest_for_bicubic(call: GraphCall) -> Iterator[Match]:
    line = f'return F.interpolate(x, size={shape(call.node)[2:]}, mode="nearest")'
    yield Match(call.node, [call.x], [form("NearestResize", line)])
