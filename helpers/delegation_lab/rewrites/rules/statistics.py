"""F.normalize and torch.std, from sums.

    F.normalize(x, dim=1)

becomes

    x * torch.rsqrt((x * x).sum((1,), keepdim=True).clamp(min=1e-24))
"""

import math
from collections.abc import Iterator

from ..rule import GraphCall, Match, behind, form, rule, shape

_SUMS = "The quantizer does not know this function, but it knows the sums that define it."


def _axes(call: GraphCall) -> tuple[int, ...]:
    rank = len(shape(call.x))
    return tuple(axis % max(rank, 1) for axis in call.get("dim") or range(rank))


@rule("div", why=_SUMS)
def normalize(call: GraphCall) -> Iterator[Match]:
    """F.normalize, which PyTorch has already taken apart: x / max(norm(x), eps)."""
    spread = behind(call["other"], "expand_as")
    floor = behind(spread.x, "clamp_min") if spread else None
    norm = behind(floor.x, "linalg_vector_norm") if floor else None
    if not floor or not norm or norm.x is not call["self"]:
        return
    eps = floor["min"]
    if not isinstance(eps, int | float):
        return
    if norm["ord"] == 2 and eps >= 1e-18:  # or its square is too small for float32
        line = f"return x * torch.rsqrt((x * x).sum({_axes(norm)}, keepdim=True).clamp(min={eps * eps:g}))"
    elif norm["ord"] == 1:
        line = f"return x / x.abs().sum({_axes(norm)}, keepdim=True).clamp(min={eps})"
    else:
        return
    yield Match(call.node, [norm.x], [form("SummedNormalize", line)])


@rule("std", why=_SUMS)
def std(call: GraphCall) -> Iterator[Match]:
    axes, given = _axes(call), [call.get(name) for name in ("correction", "unbiased")]
    correction = float(next((number for number in given if number is not None), 1))
    if axes and math.prod(shape(call.x)[axis] for axis in axes) > correction:
        lines = (
            f"mean = x.mean({axes}, keepdim=True)",
            f"centred, count = x - mean, x.numel() // mean.numel() - {correction:g}",
            f"return torch.sqrt((centred * centred).sum({axes}, keepdim={bool(call.get('keepdim'))}) * (1 / count))",
        )
        yield Match(call.node, [call.x], [form("SummedStd", *lines)])
