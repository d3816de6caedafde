"""Convolution, pooling, resizing and matrix products."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .cpu import Cpu, floats, step
from .elementwise_steps import compute, times

Array = np.ndarray
RUN = 32  # outputs; each may take thousands of instructions


def _volume(array: Array, axes: int) -> Array:
    """With the axes N, C, D, H and W, from one that has this many spatial axes and perhaps no batch."""
    lead = array.shape[:-axes]
    return array.reshape((1,) * (2 - len(lead)) + lead + (1,) * (3 - axes) + array.shape[-axes:])


def _window(axes: int, kernel: Any, stride: Any = None, padding: Any = (0,), dilation: Any = (1,)) -> list[int]:
    """A `Window` of windows.c. PyTorch lets one number stand for every axis."""
    settings = ((kernel, 1), (stride or kernel, 1), (padding, 0), (dilation, 1))
    return [n for given, unused in settings for n in [unused] * (3 - axes) + (list(given) * axes)[:axes]]


@step("convolution.out")
def _convolution(cpu: Cpu, x: Array, weight: Array, bias: Array | None, *settings: Any) -> None:
    stride, padding, dilation, transposed, _output_padding, groups, out = settings
    floats(x, weight)
    axes = weight.ndim - 2
    filters, out = _volume(weight, axes), _volume(out, axes)
    filters = filters.reshape(groups, -1, *filters.shape[1:])
    name, filters = ("transposed_convolution", filters.swapaxes(1, 2)) if transposed else ("convolution", filters)
    bias = np.zeros(out.shape[1], np.float32) if bias is None else bias
    window = _window(axes, weight.shape[2:], stride, padding, dilation)
    cpu.kernel(name, out.shape, RUN, out, _volume(x, axes), filters, bias, window)


def _average(cpu: Cpu, axes: int, x: Array, out: Array, window: list[int], divisor: int) -> None:
    floats(x)
    x, out, kernel, stride, padding = _volume(x, axes), _volume(out, axes), window[:3], window[3:6], window[6:9]
    ends = ((n - 1) * s + k for n, s, k in zip(out.shape[2:], stride, kernel, strict=True))
    inside = all(kernel) and not any(padding) and all(end <= n for end, n in zip(ends, x.shape[2:], strict=True))
    if inside and kernel[1:] == stride[1:] == [1, 1]:  # as LRN's is: a plane can be walked as one row
        x, out = (array.reshape(*array.shape[:3], 1, -1) for array in (x, out))
    if inside and out.shape[-1] >= 4:
        cpu.kernel("average_pool_inside", out.shape, 2 * RUN, out, x, window, max(divisor, 0) or math.prod(kernel))
    else:
        cpu.kernel("average_pool", out.shape, RUN, out, x, window, divisor)


def _largest(cpu: Cpu, axes: int, x: Array, out: Array, indices: Array, window: list[int]) -> None:
    floats(x)
    cpu.kernel("max_pool", _volume(out, axes).shape, RUN, *(_volume(a, axes) for a in (out, indices, x)), window)


def _pools(axes: int) -> None:
    @step(f"avg_pool{axes}d.out")
    def _(cpu: Cpu, x: Array, kernel: Any, stride: Any, padding: Any, _ceil: bool, *rest: Any) -> None:
        count_padding, divisor, out = rest
        _average(cpu, axes, x, out, _window(axes, kernel, stride, padding), divisor or -count_padding)

    @step(f"max_pool{axes}d_with_indices.out")
    def _(cpu: Cpu, x: Array, kernel: Any, stride: Any, padding: Any, dilation: Any, _ceil: bool, *outs: Array) -> None:
        _largest(cpu, axes, x, outs[0], outs[1], _window(axes, kernel, stride, padding, dilation))

    adaptive = _window(axes, [0])
    step(f"_adaptive_avg_pool{axes}d.out")(lambda cpu, x, _size, out: _average(cpu, axes, x, out, adaptive, 0))
    step(f"adaptive_max_pool{axes}d.out")(lambda cpu, x, _size, out, at: _largest(cpu, axes, x, out, at, adaptive))


_pools(2)
_pools(3)


def _steps(x: Array, out: Array, factors: list[float] | None) -> list[float]:
    return [1 / factor for factor in factors] if factors else [x.shape[a] / out.shape[a] for a in (2, 3)]


@step("upsample_nearest2d.vec_out")
def _nearest(cpu: Cpu, x: Array, _size: Any, factors: Any, out: Array) -> None:
    floats(x)
    cpu.kernel("resize_nearest", out.shape, 256, out, x, *_steps(x, out, factors))


@step("upsample_bilinear2d.vec_out")
def _bilinear(cpu: Cpu, x: Array, _size: Any, align_corners: bool, factors: Any, out: Array) -> None:
    floats(x)
    aligned = [(x.shape[axis] - 1) / max(out.shape[axis] - 1, 1) for axis in (2, 3)]
    settings = [*aligned, 0.0] if align_corners else [*_steps(x, out, factors), 0.5]
    cpu.kernel("resize_bilinear", out.shape, 256, out, x, *settings)


@step("mm.out", "bmm.out")
def _matmul(cpu: Cpu, a: Array, b: Array, out: Array) -> None:
    floats(a, b)
    out, a, b = (array if array.ndim == 3 else array[None] for array in (out, a, b))
    cpu.kernel("matmul", out.shape, 4, out, a, b)


@step("addmm.out")
def _add_matmul(cpu: Cpu, bias: Array, a: Array, b: Array, beta: float, alpha: float, out: Array) -> None:
    _matmul(cpu, a, b, out)
    compute(cpu, "add", out, times(cpu, out, alpha, out.dtype), times(cpu, bias, beta, out.dtype))
