"""One formula for each kind of kernel. It counts the things that such a kernel spends its instructions on.

A formula takes the step's first output, `y`, and then the operator's own arguments. What one of each thing costs is
fitted to the measurements, for each operator and each path through its kernel.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..program import Slot


class Work(NamedTuple):
    path: str  # many kernels have a quick loop for some arguments, and a general one for the rest
    counts: Mapping[str, float]


def _rows(tensor: Slot) -> float:
    return tensor.elements / max(tensor.shape[-1], 1) if tensor.shape else 1


def _before(tensor: Slot, axis: int) -> int:
    """How many times the axes in front of `axis` repeat it."""
    return math.prod(tensor.shape[:axis])


def _length(tensor: Slot, axis: int) -> int:
    return tensor.shape[axis] if tensor.shape else 1


# One value at a time


def each_value(y: Slot, *_: Any) -> Work:
    return Work("each value", {"values": y.elements})


def broadcasting(y: Slot, *arguments: Any) -> Work:
    """Unless every tensor is as large as the result, the kernel has to track its place in each."""
    if all(given.elements == y.elements for given in arguments if isinstance(given, Slot)):
        return each_value(y)
    return Work("broadcast", {"values": y.elements, "rows": _rows(y)})


def clamp(y: Slot, *_: Any) -> Work:
    return Work("each value" if "float" in str(y.dtype) else "integers", {"values": y.elements})


def gelu(y: Slot, _x: Slot, approximation: str, *_: Any) -> Work:
    return Work("tanh" if approximation == "tanh" else "each value", {"values": y.elements})


def quantization(y: Slot, x: Slot, *_: Any) -> Work:
    """Helium takes 16 values at a time, and any that are left over take longer."""
    return Work("int16" if "int16" in (x.dtype, y.dtype) else "int8", {"values": y.elements, "left": y.elements % 16})


def cast(y: Slot, x: Slot, *_: Any) -> Work:
    in_software = x.dtype == "int64" and "float" in str(y.dtype)
    return Work("int64 to float" if in_software else "cast", {"values": y.elements, "rows": _rows(y)})


# Along an axis


def reduction(y: Slot, x: Slot, axes: Sequence[int] | int | None, *_: Any) -> Work:
    listed = [axes] if isinstance(axes, int) else axes or range(len(x.shape))
    reduced = {axis % len(x.shape) for axis in listed if x.shape}
    if reduced <= {len(x.shape) - 1}:
        return plain_reduction(y, x)
    return Work("one axis" if len(reduced) == 1 else "several axes", {"inputs": x.elements, "outputs": y.elements})


def plain_reduction(y: Slot, x: Slot, *_: Any) -> Work:
    """A simple loop over neighbouring values."""
    return Work("last axis", {"inputs": x.elements, "outputs": y.elements})


def variance(y: Slot, x: Slot, axes: Sequence[int] | None, *_: Any) -> Work:
    """One pass finds the mean, and another the differences from it."""
    path, counts = reduction(y, x, axes)
    return Work(path, {thing: 2 * count for thing, count in counts.items()})


def index_of_extreme(y: Slot, x: Slot, *_: Any) -> Work:
    return Work("search", {"inputs": x.elements, "outputs": y.elements, "coordinates": y.elements * len(x.shape)})


def softmax(y: Slot, _x: Slot, axis: int, *_: Any) -> Work:
    return Work("lines", {"values": y.elements, "lines": y.elements / _length(y, axis)})


def running_sum(y: Slot, _x: Slot, axis: int, *_: Any) -> Work:
    return Work("runs", {"values": y.elements, "runs": _before(y, axis) * _length(y, axis)})


def top_k(y: Slot, x: Slot, k: int, axis: int, *_: Any) -> Work:
    """A few out of many are kept in a heap. Otherwise each line is partitioned. Then the chosen ones are sorted."""
    partitioned = 0 if 64 * k <= _length(x, axis) else x.elements
    sorting = y.elements * math.log2(k + 1)
    return Work("select", {"inputs": x.elements, "partitioned": partitioned, "outputs": y.elements, "sorting": sorting})


def sort(y: Slot, x: Slot, *arguments: Any) -> Work:
    axis = next(given for given in arguments if type(given) is int)
    return top_k(y, x, _length(x, axis), axis)


def channel_norm(y: Slot, *_: Any) -> Work:
    return Work("norm", {"values": y.elements, "channels": y.shape[0] * y.shape[1]})


def layer_norm(y: Slot, _x: Slot, normalized: Sequence[int], *_: Any) -> Work:
    return Work("norm", {"values": y.elements, "lines": y.elements / math.prod(normalized)})


# Windows and products


def pool(y: Slot, x: Slot, window: Sequence[int], stride: Sequence[int], padding: Sequence[int], *_: Any) -> Work:
    """A place in the window costs less if it falls on the padding."""
    axes = range(-len(window), 0)
    stride, padding = (list(given) * len(window) for given in (stride or window, padding))  # one figure serves all
    inside = [_inside(x.shape[a], y.shape[a], window[a], stride[a], padding[a]) for a in axes]
    return _windows(y, window, inside)


def adaptive_pool(y: Slot, x: Slot, size: Sequence[int], *_: Any) -> Work:
    window = [math.ceil(x.shape[axis] / y.shape[axis]) for axis in range(-len(size), 0)]
    return _windows(y, window, window)


def _inside(inputs: int, outputs: int, window: int, stride: int, padding: int) -> float:
    """Along one axis, how many of a window's places are on the input, on average."""
    past_the_end = (outputs - 1) * stride + window - padding - inputs
    outside = sum(range(padding, 0, -stride)) + sum(range(past_the_end, 0, -stride))
    return window - outside / outputs


def _windows(y: Slot, window: Sequence[int], inside: Sequence[float]) -> Work:
    each = {"outputs": 1, "rows": math.prod(window[:-1]), "places": math.prod(window), "reads": math.prod(inside)}
    return Work("windows", {thing: count * y.elements for thing, count in each.items()})


def convolution(y: Slot, x: Slot, weight: Slot, *arguments: Any) -> Work:
    _bias, _stride, _padding, _dilation, transposed, *_ = arguments
    windows = (x if transposed else y).elements * weight.shape[1]
    counts = {"outputs": y.elements, "windows": windows, "products": windows * math.prod(weight.shape[2:])}
    return Work("transposed" if transposed else "forward", counts)


def matrix_product(y: Slot, left: Slot, *_: Any) -> Work:
    return Work("product", {"outputs": y.elements, "products": y.elements * left.shape[-1]})


def product_and_bias(y: Slot, bias: Slot, left: Slot, *_: Any) -> Work:
    path, counts = matrix_product(y, left)
    return Work(path, {**counts, "broadcast": 0 if bias.elements == y.elements else y.elements})


def resize(y: Slot, *_: Any) -> Work:
    return Work("resize", {"values": y.elements, "rows": _rows(y)})


def grid_sample(y: Slot, *_: Any) -> Work:
    return Work("sample", {"values": y.elements, "points": y.elements / y.shape[1]})


# Moving data


def copy(y: Slot, *_: Any) -> Work:
    return Work("copy", {"bytes": y.tensor.bytes})


def clone(y: Slot, x: Slot, *_: Any) -> Work:
    return copy(y) if (x.dim_order, x.dtype) == (y.dim_order, y.dtype) else cast(y, x)


def _runs(size: int, runs: float) -> Work:
    """A run is a stretch of neighbouring values, which is copied in one go."""
    return Work("runs", {"bytes": size, "runs": runs})


def concatenation(y: Slot, parts: Sequence[Slot], axis: int, *_: Any) -> Work:
    return _runs(y.tensor.bytes, _before(y, axis) * len(parts))


def split(_y: Slot, x: Slot, _sizes: Any, axis: int, parts: Sequence[Slot], *_: Any) -> Work:
    return concatenation(x, parts, axis)


def scatter(y: Slot, _x: Slot, part: Slot, axis: int, *_: Any) -> Work:
    return _runs(y.tensor.bytes + part.tensor.bytes, _before(y, axis))


def select(y: Slot, x: Slot, axis: int, *_: Any) -> Work:
    return _runs(y.tensor.bytes, _before(x, axis))


def slicing(y: Slot, _x: Slot, axis: int, _start: Any, _end: Any, step: int, *_: Any) -> Work:
    return _runs(y.tensor.bytes, _before(y, axis) * (1 if step == 1 else y.shape[axis]))


def lookup(y: Slot, _table: Slot, indices: Slot, *_: Any) -> Work:
    return _runs(y.tensor.bytes, indices.elements)


def index_select(y: Slot, x: Slot, axis: int, indices: Slot, *_: Any) -> Work:
    return _runs(y.tensor.bytes, _before(x, axis) * indices.elements)


def indexing(y: Slot, x: Slot, indices: Sequence[Slot | None], *_: Any) -> Work:
    given = [(axis, tensor) for axis, tensor in enumerate(indices) if isinstance(tensor, Slot)]
    if len(given) == 1 and len(given[0][1].shape) == 1 and given[0][1].dtype != "bool":
        return index_select(y, x, *given[0])
    return each_value(y)


def pad(y: Slot, x: Slot, amounts: Sequence[int], *_: Any) -> Work:
    """`amounts` has two figures for each axis, from the last. Axes after the padded ones are copied in one run."""
    whole_axes = next((at // 2 for at, amount in enumerate(amounts) if amount), 0)
    counts = {"bytes": x.tensor.bytes, "filled": max(y.elements - x.elements, 0), "runs": _before(x, -whole_axes - 1)}
    return Work("pad", counts)


def expansion(y: Slot, x: Slot, *_: Any) -> Work:
    """It copies one row of the input at a time, which is slowest where a row is a single value."""
    if (row := _length(x, -1)) > 1:
        return _runs(y.tensor.bytes, y.elements / row)
    return Work("single values", {"outputs": y.elements, "inputs": x.elements})


def permutation(y: Slot, *_: Any) -> Work:
    return Work("permute", {"values": y.elements, "coordinates": y.elements * len(y.shape), "rows": _rows(y)})
