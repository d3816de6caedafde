"""A version's relative error against the first, over a whole set: for its worst output, and for each frame."""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from ..core.state import Arrays


class Drift:
    def __init__(self) -> None:
        # By frame and output: the sums of the squared errors, and of the squared values.
        self._sums: dict[tuple[int, int], np.ndarray] = defaultdict(lambda: np.zeros(2))

    def add(self, frame: int, actual: Arrays, expected: Arrays) -> None:
        for output, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
            if theirs.dtype.kind == "f":
                values, finite = theirs.astype(np.float64), np.isfinite(theirs)
                self._sums[frame, output] += np.sum((ours[finite] - values[finite]) ** 2), np.sum(values[finite] ** 2)

    def in_all(self) -> float | None:
        by_output: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(2))
        for (_, output), sums in self._sums.items():
            by_output[output] += sums
        return _worst(list(by_output.values()))

    def by_frame(self) -> tuple[float | None, ...]:
        frames = defaultdict(list)
        for (frame, _), sums in self._sums.items():
            frames[frame].append(sums)
        return tuple(map(_worst, frames.values()))


def _worst(sums: list[np.ndarray]) -> float | None:
    """None if it is not finite. An output that is all zero has no relative error."""
    errors = [math.sqrt(error / size) for error, size in sums if size]
    return max(errors, default=0.0) if all(map(math.isfinite, errors)) else None
