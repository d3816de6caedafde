"""Every kernel's output against PyTorch, on seeded shapes and arguments. A count is only of code that is right."""

import functools
import random

import numpy as np
import pytest
import torch

from delegation_lab.pte.cortex_m import pricing
from delegation_lab.pte.cortex_m.cpu import STEPS, Cpu
from delegation_lab.pte.cortex_m.machine import Machine
from delegation_lab.pte.program import Slot
from delegation_lab.workflows.compiling import compiled_kernels

ROUNDS = 6
CASES = {}  # from an operator's `out` form to a function that draws its arguments


@pytest.fixture(scope="module")
def machine(test_cache):
    return Machine(compiled_kernels())


def case(names, draw):
    CASES.update({f"aten.{name}": draw for name in names.split()})


def shape(r, rank=None):
    return [r.randint(1, 5) for _ in range(rank or r.randint(1, 4))]


def real(*size):
    return torch.randn(*size) * 2


def whole(r, size, dtype=None):
    """Never 0, so that it can divide."""
    values = torch.randint(1, 9, size) * (torch.randint(0, 2, size) * 2 - 1)
    return values.to(dtype or r.choice([torch.int32, torch.int64]))


def anything(r, size):
    return r.choice([real(size), whole(r, size), whole(r, size, torch.int8), real(size) > 0])


def pair(r, *kinds):
    """Two tensors that broadcast."""
    full = shape(r)
    sizes = [[r.choice([n, n, 1]) for n in full][r.randrange(len(full)) * side :] for side in r.sample([0, 1], 2)]
    make = {"real": real, "whole": lambda size: whole(r, size), "bool": lambda size: real(size) > 0}
    return [make[r.choice(kinds)](size) for size in sizes]


def axis_of(r, x, *rest):
    return [x, r.randrange(-x.ndim, x.ndim), *rest]


def axes_of(r, x, *rest):
    return [x, r.sample(range(x.ndim), r.randint(1, x.ndim)), *rest]


def either(r):
    return r.random() < 0.5


def maybe(r, value):
    return value if either(r) else None


def numbers(r):
    return r.choice([real(shape(r)), whole(r, shape(r))])


case(
    "exp.out expm1.out sin.out cos.out tanh.out erf.out sigmoid.out reciprocal.out",
    lambda r: [real(shape(r)) * r.choice([1e-3, 1, 9])],
)
case("floor.out ceil.out trunc.out round.out", lambda r: [(real(shape(r)) * 4).round() / 4])
case("log.out log1p.out log2.out log10.out sqrt.out rsqrt.out", lambda r: [real(shape(r)).abs() * r.choice([1e-3, 9])])
case("neg.out abs.out sign.out relu.out", lambda r: [numbers(r)])
case(
    " ".join(f"{name}.Tensor_out" for name in ("eq", "ne", "lt", "le", "gt", "ge", "fmod", "remainder")),
    lambda r: pair(r, "real", "whole"),
)
case(
    " ".join(f"{name}.Scalar_out" for name in ("eq", "ne", "lt", "le", "gt", "ge", "fmod", "remainder", "mul", "div")),
    lambda r: [numbers(r), r.choice([-3, 2, 1.5])],
)
case("mul.out div.out floor_divide.out minimum.out maximum.out", lambda r: pair(r, "real", "whole"))
case("add.out sub.out", lambda r: [*pair(r, "real", "whole"), r.choice([1, 1, 3])])
case("add.Scalar_out sub.Scalar_out", lambda r: [numbers(r), r.choice([2, 0.5]), r.choice([1, 3])])
case("div.out_mode", lambda r: [*pair(r, "real", "whole"), r.choice([None, "floor", "trunc"])])
case("div.Scalar_mode_out", lambda r: [numbers(r), -3, r.choice([None, "floor", "trunc"])])
case("logical_and.out logical_or.out logical_xor.out", lambda r: pair(r, "bool", "real"))
case("bitwise_and.Tensor_out bitwise_or.Tensor_out bitwise_xor.Tensor_out", lambda r: pair(r, "bool", "whole"))
case("bitwise_and.Scalar_out bitwise_or.Scalar_out bitwise_xor.Scalar_out", lambda r: [whole(r, shape(r)), 6])
case("logical_not.out bitwise_not.out", lambda r: pair(r, "bool", "whole")[:1])
case("pow.Tensor_Scalar_out", lambda r: [real(shape(r)), r.choice([2, 3, 0.5, -1, 0.75, 0])])
case("pow.Tensor_Tensor_out", lambda r: [x.abs() for x in pair(r, "real")])
case("pow.Scalar_out", lambda r: [2.0, real(shape(r))])
case("clamp.out", lambda r: [numbers(r), *r.choice([(-1, 2), (None, 1), (0, None)])])
case("clamp.Tensor_out", lambda r: [*pair(r, "real"), maybe(r, torch.tensor([1.0]))])
case("hardtanh.out", lambda r: [real(shape(r)), -1, r.choice([0.5, 6])])
case("leaky_relu.out", lambda r: [real(shape(r)), r.random()])
case("elu.out", lambda r: [real(shape(r)), r.random(), r.choice([1, 1.05]), r.choice([1, 0.5])])
case("gelu.out", lambda r: [real(shape(r)), r.choice(["none", "tanh"])])
case("where.self_out", lambda r: [(both := pair(r, "real", "whole"))[0] > 0, *both])
case("masked_fill.Scalar_out", lambda r: [x := numbers(r), x > 0, 7])
case("scalar_tensor.out", lambda r: [r.random()])
case("full.out", lambda r: [shape(r), r.choice([2, 0.5, True])])
case("zeros.out ones.out", lambda r: [shape(r)])
case("fill.Scalar_out full_like.out", lambda r: [numbers(r), 3])
case("fill.Tensor_out", lambda r: [numbers(r), torch.tensor(3)])
case("arange.start_out", lambda r: [r.randint(-5, 5), r.randint(9, 600), r.choice([1, 3, 0.5])])
case("arange.out", lambda r: [r.randint(1, 600)])

case("clone.out alias_copy.out detach_copy.out lift_fresh_copy.out _to_copy.out", lambda r: [anything(r, shape(r))])
case("copy.out", lambda r: [x := anything(r, shape(r)), anything(r, x.shape[-1:])])
case("view_copy.out", lambda r: [anything(r, shape(r)), [1, -1]])
case("squeeze_copy.dim_out unsqueeze_copy.out flip.out", lambda r: axis_of(r, anything(r, shape(r))))
case("squeeze_copy.dims_out flip.out", lambda r: axes_of(r, anything(r, shape(r))))
case("expand_copy.out", lambda r: [anything(r, [3, 1]), [2, 3, r.randint(1, 40)]])
case("permute_copy.out", lambda r: [anything(r, shape(r, 4)), r.sample(range(4), 4)])
case("transpose_copy.int_out", lambda r: axis_of(r, anything(r, shape(r)), 0))
case("t_copy.out", lambda r: [anything(r, shape(r, 2))])
case("select_copy.int_out", lambda r: axis_of(r, anything(r, shape(r)), r.choice([0, -1])))
case(
    "slice_copy.Tensor_out",
    lambda r: axis_of(r, anything(r, shape(r)), maybe(r, 1), r.choice([-1, 2**63 - 1]), r.randint(1, 2)),
)
case("slice_scatter.out", lambda r: [real(3, 6), real(3, 2), 1, r.randint(0, 1), 4, 2])
case("select_scatter.out", lambda r: [real(3, 3), real(3), r.randint(0, 1), r.randint(-3, 2)])
case("cat.out", lambda r: [[x := anything(r, shape(r)), x.flip(0), x][: r.randint(1, 3)], r.randrange(-x.ndim, x.ndim)])
case("split_with_sizes_copy.out", lambda r: [real(5, 5), r.choice([[2, 3], [1, 1, 3]]), r.randint(-2, 1)])
case("split_copy.Tensor_out", lambda r: [real(5, 4), r.randint(1, 3), r.randint(0, 1)])
case("repeat.out", lambda r: [anything(r, shape(r, 2)), shape(r, r.randint(2, 3))])
case("pixel_shuffle.out", lambda r: [real(r.randint(1, 2), 36, *shape(r, 2)), r.randint(2, 3)])
case("constant_pad_nd.out", lambda r: [real(2, 4, 5), [r.randint(-1, 3) for _ in range(r.choice([2, 4]))], 1.5])
case(
    "index_select.out",
    lambda r: [x := anything(r, shape(r)), a := r.randrange(x.ndim), torch.randint(x.shape[a], (7,))],
)
case("embedding.out", lambda r: [real(9, r.randint(1, 5)), torch.randint(9, shape(r, 2))])
case("gather.out", lambda r: [real(4, 4, 4), r.randint(-3, 2), torch.randint(4, [r.randint(1, 4) for _ in range(3)])])
case(
    "index.Tensor_out",
    lambda r: [real(3, 3, 3, 3), r.sample([torch.randint(-3, 3, (5, 1)), torch.randint(3, (2,)), None, None], 3)],
)

case("sum.IntList_out amax.out amin.out", lambda r: axes_of(r, numbers(r), either(r)))
case("mean.out", lambda r: axes_of(r, real(shape(r)), either(r)))
case("any.dims_out", lambda r: axes_of(r, real(shape(r)) > 2, either(r)))
case("any.out", lambda r: axis_of(r, real(shape(r)) > 2, either(r)))
case("any.all_out", lambda r: [real(shape(r)) > 3])
case("mean.dtype_out prod.out max.unary_out min.unary_out", lambda r: [real(shape(r, 2))])
case("prod.int_out argmax.out argmin.out max.dim_max min.dim_min", lambda r: axis_of(r, numbers(r), either(r)))
case("var.correction_out", lambda r: axes_of(r, real([n + 1 for n in shape(r)]), r.choice([None, 0, 1])))
case("var.out", lambda r: axes_of(r, real([n + 1 for n in shape(r)]), either(r)))
case("cumsum.out", lambda r: axis_of(r, numbers(r)))
case("_softmax.out _log_softmax.out", lambda r: axis_of(r, real(shape(r)) * 20, False))
case("topk.values", lambda r: [real(3, 20, 9), r.randint(1, 9), r.randint(1, 2), either(r)])
case("sort.values", lambda r: axis_of(r, real(r.randint(1, 40), 3), either(r)))
case("sort.values_stable", lambda r: [real(30, 3).round(), True, r.randint(0, 1), either(r)])
case(
    "_native_batch_norm_legit_no_training.out",
    lambda r: [real(2, 3, *shape(r, 2)), maybe(r, real(3)), maybe(r, real(3)), real(3), real(3).abs(), 0.1, 1e-3],
)
case(
    "_native_batch_norm_legit.no_stats_out",
    lambda r: [real(2, 3, 2, *shape(r, 1)), maybe(r, real(3)), maybe(r, real(3)), True, 0.1, 1e-3],
)
case(
    "native_group_norm.out",
    lambda r: [real(2, 6, 5), maybe(r, real(6)), maybe(r, real(6)), 2, 6, 5, r.choice([1, 2, 6]), 1e-3],
)
case(
    "native_layer_norm.out",
    lambda r: [real(2, 3, 5), size := r.choice([[5], [3, 5]]), maybe(r, real(size)), maybe(r, real(size)), 1e-3],
)


def window(r, axes):
    kernel = [r.randint(1, 4) for _ in range(axes)]
    padded = either(r)
    return [
        real(r.randint(1, 2), 2, *(r.randint(7, 11) for _ in kernel)),
        kernel,
        [r.randint(1, 3) for _ in kernel],
        [r.randint(0, k // 2) * padded for k in kernel],
    ]


def convolution(r):
    axes, groups, transposed = r.randint(1, 3), r.randint(1, 3), either(r)
    kernel, stride, dilation = ([r.randint(1, most) for _ in range(axes)] for most in (3, 3, 2))
    inputs, outputs = r.randint(1, 3), r.randint(1, 2)
    weight = real(inputs * groups, outputs, *kernel) if transposed else real(outputs * groups, inputs, *kernel)
    x = real(r.randint(1, 2), inputs * groups, *(r.randint(5, 6 if axes > 1 else 70) for _ in kernel))
    extra = [r.randrange(s) * transposed for s in stride]
    return [
        x[:, :, :3, :3] if transposed and axes == 3 else x,
        weight,
        maybe(r, real(outputs * groups)),
        stride,
        [r.randint(0, 1) for _ in kernel],
        dilation,
        transposed,
        extra,
        groups,
    ]


for axes in (2, 3):
    case(f"avg_pool{axes}d.out", lambda r, n=axes: [*window(r, n), either(r), either(r), r.choice([None, None, 3])])
    case(f"max_pool{axes}d_with_indices.out", lambda r, n=axes: [*window(r, n), [r.randint(1, 2)] * n, either(r)])
    case(
        f"_adaptive_avg_pool{axes}d.out adaptive_max_pool{axes}d.out", lambda r, n=axes: [window(r, n)[0], shape(r, n)]
    )
case("convolution.out", convolution)
case(
    "upsample_nearest2d.vec_out",
    lambda r: [real(shape(r, 4)), *r.choice([([7, 11], None), (None, [3.0, 2.0]), (None, [1.5, 2.5])])],
)
case(
    "upsample_bilinear2d.vec_out",
    lambda r: [real(shape(r, 4)), size := maybe(r, [7, 3]), either(r), None if size else [2.0, 2.5]],
)
case("mm.out", lambda r: [a := real(shape(r, 2)), real(a.shape[1], r.randint(1, 11))])
case("bmm.out", lambda r: [a := real(shape(r, 3)), real(a.shape[0], a.shape[2], r.randint(1, 11))])
case("addmm.out", lambda r: [real(6), real(3, 4), real(4, 6), r.choice([1, 0.5]), r.choice([1, 2])])


def emulate(machine, op, args, like):
    """Run a step whole, and return its outputs. `like` gives their shapes and types."""

    def held(value):
        if isinstance(value, list):
            return [held(item) for item in value]
        return machine.put(value.numpy()) if isinstance(value, torch.Tensor) else value

    machine.used, cpu = 0, Cpu(machine, sampling=False)
    outs = [machine.put(np.full(y.shape, 99).astype(y.numpy().dtype)) for y in like]
    STEPS[op](cpu, *held(args), *([outs] if "split" in op else outs))
    assert cpu.instructions > 0 or not like[0].numel()
    return outs


def in_pytorch(op, args):
    """The arguments, completed as the `out` form's schema lists them; and what its functional twin returns."""
    import executorch.exir  # noqa: F401 - defines a few `out` forms

    _, name, overload = op.split(".")
    packet = getattr(torch.ops.aten, name)
    wanted = [a for a in getattr(packet, overload)._schema.arguments if not a.is_out]
    args = [*args, *(a.default_value for a in wanted[len(args) :])]
    positional = [value for a, value in zip(wanted, args, strict=True) if not a.kwarg_only]
    result = packet(*positional, **{a.name: value for a, value in zip(wanted, args, strict=True) if a.kwarg_only})
    return args, list(result) if isinstance(result, tuple | list) else [result]


@pytest.mark.parametrize("op", CASES)
def test_a_kernel_computes_what_pytorch_does(op, machine):
    r = random.Random(op)
    for _ in range(ROUNDS * (4 if "pool" in op or "conv" in op else 1)):
        args, expected = in_pytorch(op, CASES[op](r))
        actual = emulate(machine, op, args, expected)
        for ours, theirs in list(zip(actual, expected, strict=True))[: 1 if "norm" in op else None]:
            np.testing.assert_allclose(ours, theirs.numpy(), rtol=2e-4, atol=1e-4, err_msg=str(args))


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8, torch.int16])
@pytest.mark.parametrize("library", ["cortex_m", "quantized_decomposed"])
def test_quantize_and_dequantize(library, dtype, machine):
    import torch.ao.quantization.fx._decomposed  # noqa: F401

    r, ops, limits = random.Random(1), torch.ops.quantized_decomposed, torch.iinfo(dtype)
    for _ in range(ROUNDS):
        x, settings = (
            real(r.randint(1, 700)) * 9,
            [r.choice([0.5, 0.013]), r.randint(0, 9), limits.min, limits.max, dtype],
        )
        q = ops.quantize_per_tensor(x, *settings)
        y = ops.dequantize_per_tensor(q, *settings)
        assert np.array_equal(emulate(machine, f"{library}.quantize_per_tensor.out", [x, *settings], [q])[0], q)
        assert np.array_equal(emulate(machine, f"{library}.dequantize_per_tensor.out", [q, *settings], [y])[0], y)
    q, scales, zeros = q[:6].repeat(6)[:6].view(2, 3), real(3).double(), torch.arange(3)
    y = ops.dequantize_per_channel(q, scales, zeros, 1, *settings[2:])
    (ours,) = emulate(
        machine, "quantized_decomposed.dequantize_per_channel.out", [q, scales, zeros, 1, *settings[2:]], [y]
    )
    np.testing.assert_allclose(ours, y, rtol=1e-6)


@pytest.mark.parametrize(
    "op", ["dim_order_ops._to_dim_order_copy.out", "dim_order_ops._clone_dim_order.out", "aten.copy_"]
)
def test_a_copy_to_another_layout_and_type(op, machine):
    x, out = machine.put(real(2, 3, 4, 5).numpy() * 9), machine.empty((2, 4, 5, 3), np.int32).transpose(0, 3, 1, 2)
    STEPS[op](Cpu(machine, sampling=False), *((out, x, False) if op == "aten.copy_" else (x, False, [0, 2, 3, 1], out)))
    assert np.array_equal(out, x.astype(np.int32))


def test_no_step_goes_untested():
    assert {op for op in STEPS if op.startswith("aten.")} - set(CASES) == {"aten.copy_"}


def slot(*size, dtype="float32"):
    return Slot(dtype, size, tuple(range(len(size))))


LARGE = {
    "cortex_m.quantize_per_tensor.out": [
        slot(1, 3, 224, 224),
        0.02,
        3,
        -128,
        127,
        1,
        slot(1, 3, 224, 224, dtype="int8"),
    ],
    "aten.add.out": [slot(8, 70, 300), slot(70, 1), 1, slot(8, 70, 300)],
    "aten.tanh.out": [slot(40_000), slot(40_000)],
    "aten.convolution.out": [
        slot(1, 24, 7, 7),
        slot(40, 24, 3, 3),
        None,
        [1],
        [1],
        [1],
        False,
        [0],
        1,
        slot(1, 40, 7, 7),
    ],
    "aten.avg_pool3d.out": [
        slot(1, 1, 1284, 7, 7),
        [5, 1, 1],
        [1, 1, 1],
        [0],
        False,
        True,
        None,
        slot(1, 1, 1280, 7, 7),
    ],
    "aten.max_pool2d_with_indices.out": [
        slot(1, 8, 70, 70),
        [3],
        [2],
        [1],
        [1],
        False,
        slot(1, 8, 35, 35),
        slot(1, 8, 35, 35, dtype="int64"),
    ],
    "aten.sort.values": [slot(300, 40), 1, False, slot(300, 40), slot(300, 40, dtype="int64")],
    "aten._softmax.out": [slot(21, 30, 30), 0, False, slot(21, 30, 30)],
    "aten.mm.out": [slot(30, 100), slot(100, 70), slot(30, 70)],
}


@pytest.mark.parametrize("op", LARGE)
def test_a_scaled_count_is_within_5_percent_of_a_full_run(op, machine):
    (sampled, scaled), (full, was_scaled) = (
        pricing.price(machine, op, LARGE[op], sampling) for sampling in (True, False)
    )
    assert (scaled, was_scaled) == (True, False)
    assert sampled == pytest.approx(full, rel=0.05)


def test_the_count_is_unicorns_own(machine):
    import unicorn

    steps = []
    hook = machine.core.hook_add(unicorn.UC_HOOK_CODE, lambda *_: steps.append(1))
    machine.core.ctl_flush_tb()
    counted, _ = pricing.price(machine, "aten.mm.out", [slot(5, 7), slot(7, 3), slot(5, 3)])
    machine.core.hook_del(hook)
    machine.core.ctl_flush_tb()
    assert counted == pytest.approx(len(steps), rel=0.03)
    assert counted > 5 * 7 * 3 * 3


def test_what_we_have_no_kernel_for_is_unpriced(machine):
    price = functools.partial(pricing.price, machine)
    assert price("aten.erfinv.out", [slot(3), slot(3)]) == (None, False)
    assert (
        price("aten.exp.out", [slot(3, dtype="float64")] * 2)
        == price("aten.exp.out", [slot(2**28)] * 2)
        == (None, False)
    )


def test_arguments_that_an_operator_cannot_have_are_unpriced(machine):
    for arguments in ([], [slot(2, 3), slot(5)], ["text", None, slot(2)]):
        assert pricing.price(machine, "aten.mm.out", arguments) == (None, False)
