"""How closely two sets of outputs agree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Agreement:
    cosine: float | None  # the lowest over the floating-point outputs; None if there are none
    largest_error: float | None  # None if it is not finite
    integer_mismatches: int  # differing elements of integer and boolean outputs


def cosine(a: np.ndarray, b: np.ndarray) -> float:
    """1 for vectors that point the same way. Zeros agree only with zeros, and NaN with nothing."""
    x, y = a.astype(np.float64).ravel(), b.astype(np.float64).ravel()
    if np.array_equal(x, y):
        return 1.0
    scale = np.linalg.norm(x) * np.linalg.norm(y)
    return float(np.clip(x @ y / scale, -1, 1)) if np.isfinite(scale) and scale > 0 else 0.0


def compare(actual: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> Agreement:
    pairs = list(zip(actual, expected, strict=True))
    floats = [(a, b) for a, b in pairs if b.dtype.kind == "f"]
    with np.errstate(all="ignore"):
        error = np.max([np.abs(a.astype(np.float64) - b)[a != b].max(initial=0) for a, b in pairs], initial=0)
    return Agreement(
        cosine=min((cosine(a, b) for a, b in floats), default=None),
        largest_error=float(error) if np.isfinite(error) else None,
        integer_mismatches=sum(int(np.sum(a != b)) for a, b in pairs if b.dtype.kind != "f"),
    )
