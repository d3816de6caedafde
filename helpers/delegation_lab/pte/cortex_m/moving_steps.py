"""Copies and gathers. Most are one strided copy, between two views that NumPy works out."""

from __future__ import annotations

from typing import Any

import numpy as np

from .cpu import STEPS, Cpu, Unpriced, as_bits, c_type, step
from .elementwise_steps import copy

Array = np.ndarray
INDEXING = ("aten.index", "aten.gather", "aten.embedding")  # any integers that these take must be in range


def _along(array: Array, axis: int, part: Any) -> Array:
    return array[(*[slice(None)] * (axis % array.ndim), part, ...)]


@step(
    "clone.out", "alias_copy.out", "detach_copy.out", "lift_fresh_copy.out", "view_copy.out", "squeeze_copy.dim_out",
    "squeeze_copy.dims_out", "unsqueeze_copy.out", "_to_copy.out",
    "dim_order_ops._to_dim_order_copy.out", "dim_order_ops._clone_dim_order.out",
)  # fmt: skip
def _same_values(cpu: Cpu, x: Array, *rest: Any) -> None:
    copy(cpu, rest[-1], x.reshape(rest[-1].shape))


step("copy.out")(lambda cpu, _like, x, _blocking, out: copy(cpu, out, x))
STEPS["aten.copy_"] = lambda cpu, out, x, _blocking: copy(cpu, out, x)
step("expand_copy.out")(lambda cpu, x, _size, _implicit, out: copy(cpu, out, x))
step("permute_copy.out")(lambda cpu, x, order, out: copy(cpu, out, x.transpose(order)))
step("transpose_copy.int_out")(lambda cpu, x, a, b, out: copy(cpu, out, x.swapaxes(a, b)))
step("t_copy.out")(lambda cpu, x, out: copy(cpu, out, x.T))
step("flip.out")(lambda cpu, x, axes, out: copy(cpu, out, np.flip(x, axes)))
step("select_copy.int_out")(lambda cpu, x, axis, at, out: copy(cpu, out, _along(x, axis, at)))
step("slice_copy.Tensor_out")(
    lambda cpu, x, axis, start, end, stride, out: copy(cpu, out, _along(x, axis, slice(start, end, stride)))
)


@step("slice_scatter.out")
def _slice_scatter(cpu: Cpu, x: Array, part: Array, axis: int, start: Any, end: Any, stride: int, out: Array) -> None:
    copy(cpu, out, x)
    copy(cpu, _along(out, axis, slice(start, end, stride)), part)


@step("select_scatter.out")
def _select_scatter(cpu: Cpu, x: Array, part: Array, axis: int, at: int, out: Array) -> None:
    copy(cpu, out, x)
    copy(cpu, _along(out, axis, at), part)


def _parts(whole: Array, axis: int, parts: list[Array]) -> zip[tuple[Array, Array]]:
    parts = [part for part in parts if part.size]
    return zip(np.split(whole, np.cumsum([part.shape[axis] for part in parts]), axis), parts, strict=False)


@step("cat.out")
def _concatenate(cpu: Cpu, parts: list[Array], axis: int, out: Array) -> None:
    for place, part in _parts(out, axis, parts):
        copy(cpu, place, part)


@step("split_with_sizes_copy.out", "split_copy.Tensor_out")
def _split(cpu: Cpu, x: Array, _sizes: Any, axis: int, outs: list[Array]) -> None:
    for place, out in _parts(x, axis, outs):
        copy(cpu, out, place)


@step("repeat.out")
def _repeat(cpu: Cpu, x: Array, repeats: list[int], out: Array) -> None:
    sizes = (1,) * (len(repeats) - x.ndim) + x.shape
    pairs = [n for pair in zip(repeats, sizes, strict=True) for n in pair]
    copy(cpu, out.reshape(pairs), x.reshape([n for size in sizes for n in (1, size)]))


@step("pixel_shuffle.out")
def _pixel_shuffle(cpu: Cpu, x: Array, factor: int, out: Array) -> None:
    height, width = x.shape[-2:]
    source = x.reshape(-1, factor, factor, height, width).transpose(0, 3, 1, 4, 2)
    copy(cpu, out.reshape(source.shape), source)


@step("constant_pad_nd.out")
def _pad(cpu: Cpu, x: Array, padding: list[int], value: float, out: Array) -> None:
    copy(cpu, out, value)
    for axis, (before, after) in enumerate(zip(padding[::2], padding[1::2], strict=True), 1):  # negative ones crop
        x = _along(x, -axis, slice(max(-before, 0), x.shape[-axis] + min(after, 0)))
        out = _along(out, -axis, slice(max(before, 0), out.shape[-axis] - max(after, 0)))
    copy(cpu, out, x)


@step("index.Tensor_out")
def _index(cpu: Cpu, x: Array, indices: list[Array | None], out: Array) -> None:
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    if any(index.dtype.itemsize == 1 for index in given.values()):  # a mask
        raise Unpriced
    shape, others = (
        np.broadcast_shapes(*(i.shape for i in given.values())),
        [a for a in range(x.ndim) if a not in given],
    )
    # The indices' axes take the place of those that they index, or go first if those are not neighbours.
    first = min(given) if max(given) - min(given) < len(given) else 0
    strides = [x.strides[axis] for axis in others]
    strides[first:first] = [0] * len(shape)
    after = (1,) * (len(others) - first)
    _gather(cpu, out, x, strides, {axis: np.broadcast_to(i, shape).reshape(shape + after) for axis, i in given.items()})


step("index_select.out")(
    lambda cpu, x, axis, index, out: _index(cpu, x, [*[None] * (axis % x.ndim), index.reshape(-1)], out)
)
step("embedding.out")(lambda cpu, table, index, _pad, _scale, _sparse, out: _index(cpu, table, [index], out))


@step("gather.out")
def _gather_along(cpu: Cpu, x: Array, axis: int, index: Array, _sparse: bool, out: Array) -> None:
    _gather(cpu, out, x, [0 if a == axis % x.ndim else stride for a, stride in enumerate(x.strides)], {axis: index})


def _gather(cpu: Cpu, out: Array, x: Array, strides: list[int], indices: dict[int, Array]) -> None:
    """Indices are handed over as int32: reading the low half of an int64 costs the same."""
    source = np.atleast_1d(np.lib.stride_tricks.as_strided(as_bits(x), out.shape, strides))
    places = [np.broadcast_to(cpu.machine.put(index.astype(np.int32)), source.shape) for index in indices.values()]
    sizes, steps = [x.shape[axis] for axis in indices], [x.strides[axis] // x.itemsize for axis in indices]
    result = np.atleast_1d(as_bits(out))
    cpu.kernel(f"gather_{c_type(source)}", source.shape, 256, result, source, places, len(places), sizes, steps)
