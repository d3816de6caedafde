"""Operators with one result for each element. Their arguments are those of each `out` form in PyTorch."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .cpu import Cpu, Unpriced, as_bits, c_type, floats, step

Array = np.ndarray
NEEDS_POSITIVE = ("aten.log", "aten.sqrt", "aten.rsqrt", "aten.pow", "aten._native_batch_norm")  # to be priced fairly


def copy(cpu: Cpu, out: Array, source: Any) -> None:
    """A cast, or a plain copy. `source` may be a number."""
    source = source if isinstance(source, Array) else np.array(source).astype(out.dtype)
    if source.dtype == out.dtype:
        out, source = as_bits(out), as_bits(source)
    cpu.each(f"cast_{c_type(source)}_{c_type(out)}", out, source)


def as_type(cpu: Cpu, value: Any, dtype: Any) -> Array:
    if not isinstance(value, Array):
        return np.array(value).astype(dtype)
    if value.dtype == dtype:
        return value
    copy(cpu, cast := cpu.empty(value.shape, dtype), value)
    return cast


def working_type(*values: Any) -> Any:
    """The kernels compute in three types."""
    types = {np.asarray(v).dtype.name for v in values if isinstance(v, Array)}
    if types & {"float64", "float16"}:
        raise Unpriced
    if "float32" in types or any(isinstance(v, float) for v in values):
        return np.float32
    return np.int64 if "int64" in types else np.int32


def compute(cpu: Cpu, name: str, out: Array, *operands: Any, dtype: Any = None, gives: Any = None) -> Array:
    """An arithmetic kernel, with whatever casts it needs before and after."""
    dtype = dtype or working_type(out, *operands)
    result = out if out.dtype == (gives or dtype) else cpu.empty(out.shape, gives or dtype)
    cast = [as_type(cpu, operand, dtype) for operand in operands]
    cpu.each(f"{name}_{c_type(cast[0])}", result, *cast)
    if result is not out:
        copy(cpu, out, result)
    return out


def of_float(cpu: Cpu, name: str, x: Array, out: Array, p: float = 0, q: float = 0) -> None:
    floats(out)
    cpu.each(f"{name}_float32", out, as_type(cpu, x, np.float32), float(p), float(q))


@step("cortex_m.quantize_per_tensor.out", "quantized_decomposed.quantize_per_tensor.out")
def _quantize(cpu: Cpu, x: Array, scale: float, zero: int, low: int, high: int, _dtype: Any, out: Array) -> None:
    floats(x)
    cpu.kernel(f"quantize_{c_type(out)}", (x.size,), 256, out.reshape(-1), x.reshape(-1), float(scale), zero, low, high)


@step("cortex_m.dequantize_per_tensor.out", "quantized_decomposed.dequantize_per_tensor.out")
def _dequantize(cpu: Cpu, x: Array, scale: float, zero: int, *rest: Any) -> None:
    floats(rest[-1])
    cpu.each(f"dequantize_{c_type(x)}", rest[-1], x, float(scale), float(zero))


@step("quantized_decomposed.dequantize_per_channel.out")
def _dequantize_channels(cpu: Cpu, x: Array, scales: Array, zeros: Array | None, axis: int, *rest: Any) -> None:
    """Its scales are doubles, which a device would convert once."""
    out, shape = rest[-1], [-1 if a == axis % x.ndim else 1 for a in range(x.ndim)]
    compute(cpu, "sub", out, x, 0 if zeros is None else zeros.reshape(shape))
    compute(cpu, "mul", out, out, scales.astype(np.float32).reshape(shape))


for (
    _name
) in "exp expm1 log log1p log2 log10 sqrt rsqrt reciprocal sin cos tanh erf sigmoid floor ceil trunc round".split():  # noqa: SIM905
    step(f"{_name}.out")(lambda cpu, x, out, name=_name: of_float(cpu, name, x, out))
for _name in ("neg", "abs", "sign"):
    step(f"{_name}.out")(lambda cpu, x, out, name=_name: compute(cpu, name, out, x))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    step(f"{_name}.Tensor_out", f"{_name}.Scalar_out")(
        lambda cpu, a, b, out, name=_name: compute(cpu, name, out, a, b, gives=bool)
    )
for _name, _forms in {
    "mul": ("mul.out", "mul.Scalar_out"),
    "div": ("div.out", "div.Scalar_out"),
    "div_floor": ("floor_divide.out",),
    "minimum": ("minimum.out",),
    "maximum": ("maximum.out",),
    "fmod": ("fmod.Tensor_out", "fmod.Scalar_out"),
    "remainder": ("remainder.Tensor_out", "remainder.Scalar_out"),
}.items():
    step(*_forms)(lambda cpu, a, b, out, name=_name: compute(cpu, name, out, a, b))
for _name in ("and", "or", "xor"):
    step(f"logical_{_name}.out")(lambda cpu, a, b, out, name=_name: compute(cpu, name, out, a, b, dtype=bool))
    step(f"bitwise_{_name}.Tensor_out", f"bitwise_{_name}.Scalar_out")(
        lambda cpu, a, b, out, name=_name: compute(cpu, name, out, a, b, dtype=bool if out.dtype == bool else None)
    )
for _name in ("add", "sub"):
    step(f"{_name}.out", f"{_name}.Scalar_out")(
        lambda cpu, a, b, alpha, out, name=_name: compute(cpu, name, out, a, times(cpu, b, alpha, out.dtype))
    )


def times(cpu: Cpu, value: Any, factor: float, dtype: Any) -> Any:
    if factor == 1 or not isinstance(value, Array):
        return value if factor == 1 else value * factor
    return compute(cpu, "mul", cpu.empty(value.shape, dtype), value, factor)


@step("logical_not.out")
def _logical_not(cpu: Cpu, x: Array, out: Array) -> None:
    compute(cpu, "xor", out, x, True, dtype=bool)


@step("bitwise_not.out")
def _bitwise_not(cpu: Cpu, x: Array, out: Array) -> None:
    compute(cpu, "xor", out, x, -1, dtype=bool if out.dtype == bool else None)


@step("div.out_mode", "div.Scalar_mode_out")
def _divide(cpu: Cpu, a: Array, b: Any, rounding: str | None, out: Array) -> None:
    compute(cpu, f"div_{rounding}" if rounding else "div", out, a, b)


@step("pow.Tensor_Scalar_out", "pow.Tensor_Tensor_out", "pow.Scalar_out")
def _power(cpu: Cpu, base: Any, exponent: Any, out: Array) -> None:
    if isinstance(exponent, Array) or exponent not in (2, 0.5):
        compute(cpu, "pow", out, base, exponent)
    elif exponent == 2:
        compute(cpu, "mul", out, base, base)
    else:
        of_float(cpu, "sqrt", base, out)


@step("clamp.out", "clamp.Tensor_out", "hardtanh.out")
def _clamp(cpu: Cpu, x: Array, low: Any, high: Any, out: Array) -> None:
    if out.dtype == np.float32 and not isinstance(low, Array) and not isinstance(high, Array):
        of_float(cpu, "clamp", x, out, -math.inf if low is None else low, math.inf if high is None else high)
        return
    for name, limit in (("maximum", low), ("minimum", high)):
        x = x if limit is None else compute(cpu, name, out, x, limit)


step("relu.out")(lambda cpu, x, out: _clamp(cpu, x, 0, None, out))
step("leaky_relu.out")(lambda cpu, x, slope, out: of_float(cpu, "leaky_relu", x, out, slope))
step("gelu.out")(
    lambda cpu, x, approximate, out: of_float(cpu, "gelu_tanh" if approximate == "tanh" else "gelu", x, out)
)


@step("elu.out")
def _elu(cpu: Cpu, x: Array, alpha: float, scale: float, input_scale: float, out: Array) -> None:
    of_float(cpu, "elu", x, out, alpha, input_scale)
    if scale != 1:
        compute(cpu, "mul", out, out, scale)


@step("where.self_out")
def _where(cpu: Cpu, condition: Array, a: Any, b: Any, out: Array) -> None:
    values = (as_bits(as_type(cpu, value, out.dtype)) for value in (a, b))
    cpu.each(f"where_{c_type(as_bits(out))}", as_bits(out), as_type(cpu, condition, bool), *values)


step("masked_fill.Scalar_out")(lambda cpu, x, mask, value, out: _where(cpu, mask, value, x, out))
step("scalar_tensor.out")(lambda cpu, value, out: copy(cpu, out, value))
step("full.out", "fill.Scalar_out", "fill.Tensor_out")(lambda cpu, _like, value, out: copy(cpu, out, value))
step("full_like.out")(lambda cpu, _like, value, _format, out: copy(cpu, out, value))
step("zeros.out")(lambda cpu, _size, out: copy(cpu, out, 0))
step("ones.out")(lambda cpu, _size, out: copy(cpu, out, 1))


@step("arange.start_out")
def _arange(cpu: Cpu, start: float, _end: float, stride: float, out: Array) -> None:
    if out.dtype != np.float32 and abs(start) + abs(stride) * out.size > 2**24:  # past what a float counts exactly
        raise Unpriced
    result = out if out.dtype == np.float32 else cpu.empty(out.shape)
    cpu.kernel("arange", out.shape, 256, result, float(start), float(stride))
    if result is not out:
        copy(cpu, out, result)


step("arange.out")(lambda cpu, end, out: _arange(cpu, 0, end, 1, out))
