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
    relative_error: float | None  # the highest over the outputs; None if it is not finite


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    """The size of the error, over the size of what was expected. For integers, the share that differ."""
    differ = (actual != expected) & ~(np.isnan(actual) & np.isnan(expected))
    if expected.dtype.kind != "f" or not differ.any():
        return float(differ.mean()) if differ.size else 0.0
    error = np.linalg.norm(actual[differ].astype(np.float64) - expected[differ])
    size = np.linalg.norm(expected[np.isfinite(expected)].astype(np.float64))
    return float(error / size) if size and np.isfinite(error) else np.inf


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
    relative = max((relative_error(a, b) for a, b in pairs), default=0.0)
    return Agreement(
        cosine=min((cosine(a, b) for a, b in floats), default=None),
        largest_error=float(error) if np.isfinite(error) else None,
        integer_mismatches=sum(int(np.sum(a != b)) for a, b in pairs if b.dtype.kind != "f"),
        relative_error=relative if np.isfinite(relative) else None,
    )
