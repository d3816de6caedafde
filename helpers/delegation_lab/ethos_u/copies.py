"""Operations that only move values. A U55 transposes with dozens of them, and they need no arithmetic."""

from __future__ import annotations

import numpy as np

from . import arithmetic
from .operations import Operation, Pooling, Tiles


def is_plain_copy(operation: Operation) -> bool:
    """Whether it is a pool of one value, whose output stage gives back every value that it could be given."""
    if not isinstance(operation, Pooling) or operation.mode != "sum" or operation.input is None:
        return False
    window, output, source = operation.window, operation.output, operation.input
    takes_each_value_once = (
        window.size == window.stride == (1, 1)
        and not any(window.before + window.after)
        and not window.upscale
        and source.shape == output.shape == output.stored.shape
    )
    has_more_stages = (
        operation.accumulator.start != "zero"
        or operation.accumulator.keep
        or output.channels
        or output.table
        or output.transposed
        or output.reversed_axis is not None
    )
    is_in_memory = isinstance(source.place, Tiles) and isinstance(output.stored.place, Tiles)
    keeps_its_type = source.dtype == output.stored.dtype and source.dtype.itemsize == 1
    if has_more_stages or not (takes_each_value_once and is_in_memory and keeps_its_type):
        return False
    limits = np.iinfo(source.dtype)
    every_value = np.arange(limits.min, limits.max + 1)
    results = arithmetic.scaled(every_value - source.zero_point, output.scaling) + output.stored.zero_point
    return np.array_equal(results.clip(*output.clamp) if output.clamp else results, every_value)
