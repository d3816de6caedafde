"""For each operator: its formula, and the measured kernels whose figures may stand in for its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from . import formulas as f


class Kernel(NamedTuple):
    formula: Callable[..., f.Work]
    relatives: tuple[str, ...]  # they work in the same way. The first that was measured on a step's path prices it.


KERNELS: dict[str, Kernel] = {}


def _add(formula: Callable[..., f.Work], operators: str, like: str = "") -> None:
    """An operator with no library is one of `aten`'s."""

    def in_full(names: str) -> list[str]:
        return [name.replace("::", ".") if "::" in name else f"aten.{name}" for name in names.split()]

    KERNELS.update(dict.fromkeys(in_full(operators), Kernel(formula, tuple(in_full(like)))))


_add(f.quantization, "cortex_m::quantize_per_tensor.out cortex_m::dequantize_per_tensor.out")
_add(f.each_value, "cortex_m::quantized_add.out cortex_m::quantized_mul.out")
_add(f.each_value, "cortex_m::minimum.out cortex_m::maximum.out", like="cortex_m::minimum.out")
# The portable conversions have no Helium.
_add(f.each_value, "quantized_decomposed::quantize_per_tensor.out", like="clamp.out")
_add(f.each_value, "quantized_decomposed::dequantize_per_tensor.out", like="mul.out")
_add(f.cast, "quantized_decomposed::dequantize_per_channel.out", like="dim_order_ops::_to_dim_order_copy.out")

_add(f.each_value, "erf.out gather.out flip.out hardtanh.out leaky_relu.out relu.out sigmoid.out tanh.out")
_add(f.each_value, "abs.out neg.out sign.out floor.out ceil.out trunc.out round.out", like="abs.out")
_add(f.each_value, "logical_not.out bitwise_not.out arange.out arange.start_out", like="abs.out")
_add(f.each_value, "exp.out expm1.out elu.out", like="exp.out")
_add(f.each_value, "log.out log2.out log10.out log1p.out", like="log.out")
_add(f.each_value, "sqrt.out rsqrt.out reciprocal.out", like="sqrt.out")
_add(f.each_value, "sin.out cos.out", like="sin.out")
_add(f.each_value, "pow.Tensor_Scalar_out pow.Scalar_out pow.Tensor_Tensor_out", like="pow.Tensor_Scalar_out")
_add(f.gelu, "gelu.out")
_add(f.clamp, "clamp.out clamp.Tensor_out", like="clamp.out")
_add(f.broadcasting, "add.out add.Scalar_out", like="add.out")
_add(f.broadcasting, "sub.out sub.Scalar_out", like="sub.out")
_add(f.broadcasting, "mul.out mul.Scalar_out", like="mul.out")
_add(f.broadcasting, "div.out div.Scalar_out div.out_mode div.Scalar_mode_out floor_divide.out", like="div.out")
_add(f.broadcasting, "fmod.Scalar_out fmod.Tensor_out remainder.Scalar_out remainder.Tensor_out", like="div.out")
_add(f.broadcasting, "minimum.out maximum.out", like="minimum.out add.out")
_add(f.broadcasting, "where.self_out masked_fill.Scalar_out", like="where.self_out")
_add(f.broadcasting, "logical_and.out logical_or.out logical_xor.out", like="gt.Scalar_out add.out")
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "bitwise_and", "bitwise_or", "bitwise_xor"):
    _add(f.broadcasting, f"{_name}.Scalar_out {_name}.Tensor_out", like="gt.Scalar_out add.out")

_add(f.reduction, "mean.out sum.IntList_out prod.int_out", like="sum.IntList_out")
_add(f.reduction, "amax.out amin.out any.out any.dims_out", like="amax.out")
_add(f.plain_reduction, "mean.dtype_out prod.out _adaptive_avg_pool2d.out _adaptive_avg_pool3d.out", like="mean.out")
_add(f.plain_reduction, "max.unary_out min.unary_out any.all_out", like="amax.out")
_add(f.variance, "var.out var.correction_out", like="mean.out")
_add(f.index_of_extreme, "argmax.out argmin.out max.dim_max min.dim_min", like="argmax.out")
_add(f.softmax, "_softmax.out _log_softmax.out")
_add(f.running_sum, "cumsum.out")
_add(f.top_k, "topk.values")
_add(f.sort, "sort.values sort.values_stable", like="topk.values")
_add(f.channel_norm, "_native_batch_norm_legit_no_training.out")
_add(f.channel_norm, "native_group_norm.out _native_batch_norm_legit.no_stats_out", like="native_group_norm.out")
_add(f.layer_norm, "native_layer_norm.out")

_add(f.pool, "avg_pool2d.out avg_pool3d.out", like="avg_pool2d.out")
_add(f.pool, "max_pool2d_with_indices.out max_pool3d_with_indices.out", like="max_pool2d_with_indices.out")
_add(f.adaptive_pool, "adaptive_max_pool2d.out adaptive_max_pool3d.out", like="max_pool2d_with_indices.out")
_add(f.convolution, "convolution.out")
_add(f.matrix_product, "mm.out bmm.out")
_add(f.product_and_bias, "addmm.out")
_add(f.resize, "upsample_nearest2d.vec_out upsample_bilinear2d.vec_out")
_add(f.grid_sample, "grid_sampler_2d.out")

_add(f.copy, "view_copy.out unsqueeze_copy.out squeeze_copy.dims_out squeeze_copy.dim_out", like="view_copy.out")
_add(f.copy, "clone.out alias_copy.out detach_copy.out lift_fresh_copy.out copy.out copy_", like="view_copy.out")
_add(f.copy, "full.out full_like.out fill.Scalar_out fill.Tensor_out", like="view_copy.out")
_add(f.copy, "zeros.out ones.out scalar_tensor.out", like="view_copy.out")
_add(f.clone, "dim_order_ops::_clone_dim_order.out", like="dim_order_ops::_to_dim_order_copy.out")
_add(f.cast, "dim_order_ops::_to_dim_order_copy.out _to_copy.out", like="dim_order_ops::_to_dim_order_copy.out")
_add(f.concatenation, "cat.out")
_add(f.split, "split_copy.Tensor_out split_with_sizes_copy.out", like="cat.out")
_add(f.scatter, "slice_scatter.out select_scatter.out", like="cat.out")
_add(f.select, "select_copy.int_out")
_add(f.slicing, "slice_copy.Tensor_out")
_add(f.lookup, "embedding.out")
_add(f.index_select, "index_select.out")
_add(f.indexing, "index.Tensor_out")
_add(f.pad, "constant_pad_nd.out")
_add(f.expansion, "expand_copy.out repeat.out", like="expand_copy.out cat.out")
_add(f.permutation, "permute_copy.out transpose_copy.int_out t_copy.out pixel_shuffle.out", like="permute_copy.out")
