"""LocalResponseNorm, which PyTorch has already taken apart: x / (k + alpha * pool3d(pad(x * x))) ** beta.

    nn.LocalResponseNorm(5)(x)  # 8 channels

becomes

    squares = F.pad(x * x, (0, 0, 0, 0, 2, 2))
    total = squares[:, 0:8] + squares[:, 1:9] + squares[:, 2:10] + squares[:, 3:11] + squares[:, 4:12]
    x / (1.0 + 2e-05 * total) ** 0.75
"""

from collections.abc import Iterator

from ..rule import GraphCall, Match, behind, form, rule, shape

_STEPS = ("pow", "add", "mul", "view", "squeeze", "avg_pool3d", "pad", "view", "mul")  # from the divisor back to x
_MOST_SHIFTS = 9  # each is an addition, and a rounding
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
    channels, rank = shape(x)[1], len(shape(x))
    ending = f"return x / ({k} + {alpha} * mean) ** {beta}"
    forms = [
        form(
            "ChannelsLastLRN",
            f"squares = (x * x).permute{(0, *range(2, rank), 1)}  # the order that the NPU keeps them in anyway",
            f"rows = F.pad(squares.reshape(1, 1, -1, x.shape[1]), {before, after})  # a row for each pixel",
            f"mean = F.avg_pool2d(rows, (1, {size}), stride=1)",
            f"mean = mean.view(squares.shape).permute{(0, rank - 1, *range(1, rank - 1))}",
            ending,
        )
    ]
    if size <= _MOST_SHIFTS:
        shifted = form(
            "ShiftedLRN",
            f"squares, channels = F.pad(x * x, {(0, 0) * (rank - 2) + (before, after)}), x.shape[1]",
            "total = squares[:, :channels]",
            f"for shift in range(1, {size}):",
            "    total = total + squares[:, shift : shift + channels]",
            f"return x / ({k} + {alpha / size:.9g} * total) ** {beta}",
        )
        forms.insert(0, shifted)
    if rank == 4 and channels <= _MOST_BANDED_CHANNELS:
        band = (
            f"band = torch.ones({channels}, {channels}).triu({-before}).tril({after}) / {size}",
            "self.band = nn.Parameter(band[:, :, None, None], requires_grad=False)",
        )
        average = f"mean = F.conv2d(x * x, self.band)  # each row of the band averages {size} channels"
        forms.append(form("BandedLRN", average, ending, init=band, limit=f"Only for {channels} channels."))
    yield Match(call.node, [x], forms)
