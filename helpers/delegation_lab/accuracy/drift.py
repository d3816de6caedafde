"""A version's relative error against the first, over a whole set: for its worst output, and for each frame."""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from ..core.state import Arrays


class Drift:
    def __init__(self) -> None:
        # By output and frame: the sum of the squared errors, that of the squared values, and the number of samples.
        self._sums: dict[int, dict[int, np.ndarray]] = defaultdict(lambda: defaultdict(lambda: np.zeros(3)))

    def add(self, frame: int, actual: Arrays, expected: Arrays) -> None:
        for output, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
            if theirs.dtype.kind == "f":
                finite = np.isfinite(theirs)
                values = theirs[finite].astype(np.float64)
                self._sums[output][frame] += np.sum((ours[finite] - values) ** 2), np.sum(values**2), 1

    def in_all(self) -> float | None:
        return _worst([(error, size) for error, size, _ in self._totals().values()])

    def by_frame(self) -> tuple[float | None, ...]:
        """Against each output's size over all frames, since at one frame it may be almost zero."""
        usual = {output: size / count for output, (_, size, count) in self._totals().items()}
        return tuple(
            _worst([(sums[frame][0] / sums[frame][2], usual[output]) for output, sums in self._sums.items()])
            for frame in next(iter(self._sums.values()), ())
        )

    def _totals(self) -> dict[int, np.ndarray]:
        return {output: np.sum(list(frames.values()), axis=0) for output, frames in self._sums.items()}


def _worst(pairs: list[tuple[float, float]]) -> float | None:
    """None if it is not finite. An output that is all zero has no relative error."""
    errors = [math.sqrt(error / size) for error, size in pairs if size]
    return max(errors, default=0.0) if all(map(math.isfinite, errors)) else None
