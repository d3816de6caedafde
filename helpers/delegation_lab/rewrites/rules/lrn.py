"""LocalResponseNorm, which PyTorch has already taken apart: x / (k + alpha * pool3d(pad(x * x))) ** beta.

    nn.LocalResponseNorm(5)(x)  # 8 channels

becomes

    band = torch.ones(8, 8).triu(-2).tril(2) / 5  # each row averages 5 channels
    mean = F.conv2d(x * x, band[:, :, None, None])
    x / (1.0 + 0.0001 * mean) ** 0.75
"""

from collections.abc import Iterator

from ..rule import GraphCall, Match, behind, form, rule, shape

_STEPS = ("pow", "add", "mul", "view", "squeeze", "avg_pool3d", "pad", "view", "mul")  # from the divisor back to x
_MOST_BANDED_CHANNELS = 2048  # the band is a square matrix


@rule("div", why="PyTorch averages LRN's neighbouring channels with a 3-D pool, which no Ethos-U can take.")
def lrn(call: GraphCall) -> Iterator[Match]:
    steps, node = [], call["other"]
    for op in _STEPS:
        if (step := behind(node, op)) is None:
            return
        steps.append(step)
        node = step["self"]
    power, add, scale, _, _, pool, pad, _, square = steps
    x, constants = call["self"], (add["other"], scale["other"], power["exponent"])
    if square.node.args != (x, x) or not all(isinstance(number, int | float) for number in constants):
        return
    (k, alpha, beta), size, (before, after) = constants, pool["kernel_size"][0], pad["pad"][-2:]
    (batch, channels, *space), rank = shape(x), len(shape(x))
    ending = f"return x / ({k} + {alpha} * mean) ** {beta}"
    forms = [
        form(
            "ChannelsLastLRN",
            f"squares = (x * x).permute{(0, *range(2, rank), 1)}  # the order that the NPU keeps them in anyway",
            f"rows = F.pad(squares.reshape(1, 1, -1, {channels}), {before, after})  # a row for each pixel",
            f"mean = F.avg_pool2d(rows, (1, {size}), stride=1)",
            f"mean = mean.view{(batch, *space, channels)}.permute{(0, rank - 1, *range(1, rank - 1))}",
            ending,
        )
    ]
    if rank == 4 and channels <= _MOST_BANDED_CHANNELS:
        band = (
            f"band = torch.ones({channels}, {channels}).triu({-before}).tril({after}) / {size}",
            "self.band = nn.Parameter(band[:, :, None, None], requires_grad=False)",
        )
        average = f"mean = F.conv2d(x * x, self.band)  # each row of the band averages {size} channels"
        forms.append(form("BandedLRN", average, ending, init=band))
    yield Match(call.node, [x], forms)
