"""What the NPU computes, in exact integers. Nothing here knows of registers or addresses."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .operations import Rounding, Sampling, Scaling, Shape, Window

Integers = np.ndarray | int
_BELOW_ALL, _ABOVE_ALL = -(2**62), 2**62


def shifted_right(values: np.ndarray, shift: Integers, rounding: Rounding, earlier_by: int = 0) -> np.ndarray:
    """values / 2**shift. A plain shift rounds down, so every other rounding adds something first."""
    one = np.int64(1) << shift
    half = one >> 1
    if rounding is Rounding.NEAREST:
        return (values + half) >> shift
    if rounding is Rounding.DOWN:
        return values >> shift
    if rounding is Rounding.TO_ZERO:
        return np.where(values < 0, values + (one - 1), values) >> shift
    if rounding is Rounding.SYMMETRIC:
        return np.sign(values) * ((np.abs(values) + half) >> shift)
    first_half = np.where(shift > 31 - earlier_by, (1 << 30) >> earlier_by, 0)
    if rounding is Rounding.DOUBLE:
        first_half = np.where(values < 0, -first_half, first_half)
    return (values + half + first_half) >> shift


def scaled(values: np.ndarray, scaling: Scaling) -> np.ndarray:
    if scaling.shift == 0:
        return values * scaling.multiplier
    return shifted_right(values * scaling.multiplier, scaling.shift, scaling.rounding, scaling.earlier_by)


def looked_up(values: np.ndarray, table: np.ndarray, index_type: np.dtype, dtype: np.dtype) -> np.ndarray:
    """`table` is bytes. For 8-bit values it lists every result. For 16-bit ones it has 512 straight lines."""
    limits = np.iinfo(index_type)
    index = values.clip(limits.min, limits.max) - limits.min
    if index_type.itemsize == 1:
        return table.view(dtype)[index]
    starts, slopes = table.view("<i2").reshape(512, 2).T.astype(np.int64)
    line, along = np.divmod(index, 128)
    precise = 128 * starts[line] + along * slopes[line]
    return precise if dtype.itemsize == 4 else shifted_right(precise, 7, Rounding.NEAREST)


def windows(values: np.ndarray, window: Window, output: Shape, padding: int = 0) -> np.ndarray:
    """What each output pixel sees. The axes are its row and column, the window's row and column, and the channel."""
    if window.upscale:
        height, width = window.covers(output)
        values = values.repeat(2, axis=0).repeat(2, axis=1)[:height, :width]
    if window.upscale == "zeros":
        values[1::2] = values[:, 1::2] = 0
    if any(window.before + window.after):
        values = np.pad(values, [*zip(window.before, window.after, strict=True), (0, 0)], constant_values=padding)
    if window.size == (1, 1):  # most operations, and far quicker without the general case
        return values[:: window.stride.y, :: window.stride.x, None, None]
    every = np.moveaxis(sliding_window_view(values, window.reach, axis=(0, 1)), 2, -1)  # type: ignore[call-overload]
    return every[:: window.stride.y, :: window.stride.x, :: window.dilation.y, :: window.dilation.x]


def convolved(values: np.ndarray, weights: np.ndarray, window: Window, output: Shape) -> np.ndarray:
    """The axes of `weights` are the output channel, the window's row and column, and the input channel.

    Each tap is one matrix product. In float64 that is fast, and exact: no sum comes near 2**53.
    """
    seen = windows(values.astype(np.float64), window, output)
    sums = np.zeros((output.height * output.width, output.depth))
    at_once = max(1, 32 // values.shape[2])  # with few channels, neighbouring taps share a product
    for row in range(window.size.y):
        for first in range(0, window.size.x, at_once):
            columns = slice(first, first + at_once)
            factors = weights[:, row, columns].reshape(len(weights), -1).astype(np.float64)
            sums += seen[:, :, row, columns].reshape(len(sums), -1) @ factors.T
    return sums.astype(np.int64).reshape(output)


def convolved_depthwise(values: np.ndarray, weights: np.ndarray, window: Window, output: Shape) -> np.ndarray:
    """Each channel has a window of weights to itself."""
    by_tap = np.ascontiguousarray(weights[..., 0].transpose(1, 2, 0), np.int64)
    return np.einsum("yxijc,ijc->yxc", windows(values, window, output), by_tap)


def pooled(values: np.ndarray, mode: str, window: Window, output: Shape) -> np.ndarray:
    if mode == "max":
        return windows(values, window, output, _BELOW_ALL).max((2, 3))
    if mode == "min":
        return windows(values, window, output, _ABOVE_ALL).min((2, 3))
    if mode.startswith("argmax"):  # the position comes out in the upper half, and the output stage shifts it down
        seen = windows(values, window, output, _BELOW_ALL)
        along = seen.max(2) if mode == "argmax across" else seen.max(3)
        return along.argmax(2) << 16
    sums = windows(values, window, output).sum((2, 3))
    if mode == "sum of channels":
        return sums.sum(2, keepdims=True)
    if mode == "average":  # over the values that are there, without the padding
        return _divided(sums, windows(np.ones_like(values[..., :1]), window, output).sum((2, 3)))
    return sums


def _divided(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """By multiplying with a reciprocal, as the TOSA specification does. How the hardware divides is not published."""
    counts = np.maximum(counts, 1)
    bits = np.ceil(np.log2(counts)).astype(np.int64)
    return shifted_right(sums * (((2**30 + 1) << bits) // counts), 30 + bits, Rounding.NEAREST)


def resized(values: np.ndarray, mode: str, down: Sampling, across: Sampling, output: Shape) -> np.ndarray:
    for axis, sampling in enumerate((down, across)):
        before, past = np.divmod(sampling.start + sampling.step * np.arange(output[axis]), sampling.unit)
        lower, upper = (values.take(index, axis, mode="clip") for index in (before, before + 1))
        past = past[:, None, None] if axis == 0 else past[:, None]
        if mode == "bilinear":
            values = lower * (sampling.unit - past) + upper * past
        else:
            values = np.where(2 * past >= sampling.unit, upper, lower) if mode == "nearest" else lower
    return values << 16  # the output stage shifts it down again


def _leading_zeros(values: np.ndarray) -> np.ndarray:
    _, bits = np.frexp((values & 0xFFFFFFFF).astype(np.float64))
    return 32 - bits.astype(np.int64)


def _quotient(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.sign(a) * np.sign(b) * (np.abs(a) // np.maximum(np.abs(b), 1))


def _truth(test: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Callable[..., np.ndarray]:
    """To the NPU, true is a value with every bit set."""
    return lambda a, b: np.where(test(a, b), -1, 0)


_ELEMENTWISE: dict[str, Callable[..., np.ndarray]] = {
    "multiply": np.multiply,
    "add": np.add,
    "subtract": np.subtract,
    "divide": _quotient,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "absolute value": np.abs,
    "count leading zeros": _leading_zeros,
    "shift left": lambda a, b: a << (b & 63),
    "logical shift right": lambda a, b: (a & 0xFFFFFFFF) >> (b & 63),
    "equal": _truth(np.equal),
    "not equal": _truth(np.not_equal),
    "greater": _truth(np.greater),
    "greater or equal": _truth(np.greater_equal),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "and not": lambda a, b: a & ~b,
}


def elementwise(kind: str, operands: list[np.ndarray], rounding: Rounding) -> np.ndarray:
    if kind == "shift right":
        return shifted_right(operands[0], operands[1] & 63, rounding)
    return _ELEMENTWISE[kind](*operands)
