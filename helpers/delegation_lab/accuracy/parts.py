"""The parts of one output. A detector's scores can be lost beside its boxes, while the whole still looks close."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from .endings import Ending

VISIBLE = 0.02  # more than a probability in INT8 can lose
FAR_SMALLER = 50  # times. INT8 leaves such values about five levels.
MANY_VALUES = 16


@dataclass(frozen=True)
class Part:
    axis: int
    indices: np.ndarray

    def of(self, output: np.ndarray) -> np.ndarray:
        return output.take(self.indices, self.axis)

    def __str__(self) -> str:
        first, last, count = self.indices[0], self.indices[-1], len(self.indices)
        places = f"index {first}" if count == 1 else f"{count} indices from {first} to {last}"
        return f"along axis {self.axis}, at {places}"


def of_output(fp32: np.ndarray, ending: Ending) -> Iterator[Part]:
    """What the model joined with `cat`; and along each axis, the slices that are plainly another quantity."""
    if fp32.size < 2 or not np.isfinite(fp32).all():
        return
    if ending.joined:
        axis, lengths = ending.joined
        for start, stop in itertools.pairwise([0, *itertools.accumulate(lengths)]):
            part = Part(axis, np.arange(start, stop))
            if np.abs(part.of(fp32)).max() > VISIBLE:
                yield part
    for axis in range(fp32.ndim):
        if len(indices := _far_smaller(np.moveaxis(fp32, axis, 0).reshape(fp32.shape[axis], -1))):
            yield Part(axis, indices)


def _far_smaller(slices: np.ndarray) -> np.ndarray:
    reach = np.abs(slices).max(1)
    is_dense = (slices != 0).mean(1) > 0.9  # a nearly dead ReLU channel is small as well, but mostly zero
    is_small = FAR_SMALLER * reach < reach.max()
    indices = np.flatnonzero(is_small & is_dense & (reach > VISIBLE))
    if not len(indices):
        return indices
    # Among logits, some are near zero by chance. Another quantity has a gap in size between it and the rest.
    has_gap = 10 * reach[is_small].max() < reach[~is_small].min()
    are_neighbours = len(indices) > 1 and bool(is_small[indices[0] : indices[-1]].all())
    if slices.shape[1] >= MANY_VALUES:
        is_another_quantity = has_gap or are_neighbours
    else:
        is_another_quantity = has_gap and len(indices) * slices.shape[1] > 1
    return indices if is_another_quantity else indices[:0]
