"""Operators that work along an axis: reductions, softmax, normalization, sorting and top-k."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .cpu import Cpu, c_type, floats, step
from .elementwise_steps import as_type, compute, copy, of_float, working_type

Array = np.ndarray


def _rows(x: Array, axes: Any) -> Array:
    """A row for each result. No axes means all of them."""
    x, axes = np.atleast_1d(x), [axes] if isinstance(axes, int) else axes
    axes = sorted(axis % x.ndim for axis in axes) if axes else list(range(x.ndim))
    return np.moveaxis(x, axes, range(-len(axes), 0)).reshape(-1, math.prod(x.shape[axis] for axis in axes))


def _along(cpu: Cpu, name: str, axis: int, arrays: list[Array], *args: Any) -> None:
    views = [np.moveaxis(np.atleast_1d(array), axis, -1)[None] for array in arrays]
    cpu.kernel(name, views[0].shape[:-1], 1, *views, *args)


def _reduce(cpu: Cpu, name: str, x: Array, axes: Any, out: Array | None, indices: Array | None = None) -> None:
    dtype = working_type(x, out)
    rows = _rows(as_type(cpu, x, dtype), axes)
    values = out.reshape(-1) if out is not None and out.dtype == dtype else cpu.empty(rows.shape[:1], dtype)
    results = [values]
    if name in ("max", "min"):
        results.append(cpu.empty(values.shape, np.int64) if indices is None else indices.reshape(-1))
    cpu.kernel(f"{name}_{c_type(rows)}", values.shape, 1, *results, rows)
    if out is not None and out.dtype != dtype:
        copy(cpu, out.reshape(-1), values)


step("sum.IntList_out")(lambda cpu, x, axes, _keep, _dtype, out: _reduce(cpu, "sum", x, axes, out))
step("prod.int_out")(lambda cpu, x, axis, _keep, _dtype, out: _reduce(cpu, "prod", x, axis, out))
step("prod.out")(lambda cpu, x, _dtype, out: _reduce(cpu, "prod", x, None, out))
step("any.out", "any.dims_out")(lambda cpu, x, axes, _keep, out: _reduce(cpu, "max", as_type(cpu, x, bool), axes, out))
step("any.all_out")(lambda cpu, x, out: _reduce(cpu, "max", as_type(cpu, x, bool), None, out))
for _name in ("max", "min"):
    step(f"a{_name}.out")(lambda cpu, x, axes, _keep, out, name=_name: _reduce(cpu, name, x, axes, out))
    step(f"{_name}.unary_out")(lambda cpu, x, out, name=_name: _reduce(cpu, name, x, None, out))
    step(f"arg{_name}.out")(lambda cpu, x, axis, _keep, out, name=_name: _reduce(cpu, name, x, axis, None, out))
    step(f"{_name}.dim_{_name}")(lambda cpu, x, axis, _keep, *outs, name=_name: _reduce(cpu, name, x, axis, *outs))


@step("mean.out")
def _mean(cpu: Cpu, x: Array, axes: Any, _keep: bool, _dtype: Any, out: Array) -> None:
    _reduce(cpu, "sum", x, axes, out)
    compute(cpu, "mul", out, out, out.size / x.size)


step("mean.dtype_out")(lambda cpu, x, dtype, out: _mean(cpu, x, None, False, dtype, out))


def _statistics(cpu: Cpu, rows: Array, correction: float = 0, variance: Array | None = None) -> tuple[Array, Array]:
    floats(rows)
    mean, variance = cpu.empty(rows.shape[:1]), cpu.empty(rows.shape[:1]) if variance is None else variance
    cpu.kernel("mean_and_variance", mean.shape, 1, mean, variance, rows, float(rows.shape[1] - correction))
    return mean, variance


@step("var.correction_out", "var.out")
def _variance(cpu: Cpu, x: Array, axes: Any, correction: float | None, _keep: bool, out: Array) -> None:
    _statistics(cpu, _rows(x, axes), 1 if correction is None else correction, out.reshape(-1))


@step("cumsum.out")
def _cumulative_sum(cpu: Cpu, x: Array, axis: int, _dtype: Any, out: Array) -> None:
    _along(cpu, f"cumsum_{c_type(out)}", axis, [out, as_type(cpu, x, out.dtype)])


@step("_softmax.out")
def _softmax(cpu: Cpu, x: Array, axis: int, _half: bool, out: Array, logarithm: bool = False) -> None:
    floats(x)
    _along(cpu, "softmax", axis, [out, x], logarithm)


step("_log_softmax.out")(lambda cpu, x, axis, half, out: _softmax(cpu, x, axis, half, out, logarithm=True))


@step("topk.values")
def _topk(cpu: Cpu, x: Array, k: int, axis: int, largest: bool, _sorted: bool, values: Array, indices: Array) -> None:
    floats(x)
    if k:
        _along(cpu, "topk", axis, [values, indices, x], cpu.empty((k,), np.int32), largest)


@step("sort.values")
def _sort(cpu: Cpu, x: Array, axis: int, descending: bool, values: Array, indices: Array) -> None:
    _topk(cpu, x, np.atleast_1d(x).shape[axis], axis, descending, True, values, indices)


step("sort.values_stable")(lambda cpu, x, _stable, *rest: _sort(cpu, x, *rest))


def _normalize(
    cpu: Cpu, out: Array, x: Array, mean: Array, variance: Array, eps: float, weight: Any, bias: Any
) -> None:
    """Everything broadcasts against `x`. The statistics that training would want are not written out."""
    floats(x, weight, bias)
    scale = compute(cpu, "add", cpu.empty(variance.shape), variance, float(eps))
    of_float(cpu, "rsqrt", scale, scale)
    if weight is not None:
        scale = compute(cpu, "mul", cpu.empty(np.broadcast_shapes(scale.shape, weight.shape)), scale, weight)
    shift = compute(cpu, "mul", cpu.empty(np.broadcast_shapes(scale.shape, np.shape(bias))), mean, scale)
    compute(cpu, "sub", shift, 0.0 if bias is None else bias, shift)
    cpu.each("scale_and_shift", out, x, scale, shift)


def _shaped(values: Array | None, *shape: int) -> Any:
    return None if values is None else values.reshape(shape)


@step("_native_batch_norm_legit_no_training.out")
def _batch_norm(cpu: Cpu, x: Array, weight: Any, bias: Any, mean: Array, variance: Array, *rest: Any) -> None:
    _momentum, eps, out, *_ = rest
    by_channel = [_shaped(values, -1, *[1] * (x.ndim - 2)) for values in (mean, variance, weight, bias)]
    _normalize(cpu, out, x, by_channel[0], by_channel[1], eps, *by_channel[2:])


@step("_native_batch_norm_legit.no_stats_out")
def _instance_norm(cpu: Cpu, x: Array, weight: Any, bias: Any, _training: bool, *rest: Any) -> None:
    _batch_norm(cpu, x, weight, bias, *_statistics(cpu, _rows(x, [0, *range(2, x.ndim)])), *rest)


@step("native_group_norm.out")
def _group_norm(
    cpu: Cpu, x: Array, weight: Any, bias: Any, n: int, _c: int, pixels: int, groups: int, *rest: Any
) -> None:
    eps, out, *_ = rest
    mean, variance = (values.reshape(n, groups, 1, 1) for values in _statistics(cpu, x.reshape(n * groups, -1)))
    shape, affine = (n, groups, -1, pixels), (_shaped(values, groups, -1, 1) for values in (weight, bias))
    _normalize(cpu, out.reshape(shape), x.reshape(shape), mean, variance, eps, *affine)


@step("native_layer_norm.out")
def _layer_norm(cpu: Cpu, x: Array, shape: list[int], weight: Any, bias: Any, eps: float, out: Array, *_: Any) -> None:
    rows, result = (array.reshape(-1, math.prod(shape)) for array in (x, out))
    mean, variance = (values[:, None] for values in _statistics(cpu, rows))
    _normalize(cpu, result, rows, mean, variance, eps, None, None)
    if weight is not None or bias is not None:
        affine = (
            np.array(plain, np.float32) if given is None else given.reshape(-1)
            for given, plain in ((weight, 1), (bias, 0))
        )
        cpu.each("scale_and_shift", result, result, *affine)
