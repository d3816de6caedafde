"""Replacements for operators that commonly stay on the CPU.

`instead` is an expression in the input `x` and its channel count `C`. The tests compile exactly
this text, check that it leaves no model work on the CPU, and compare exact ones with `example`.
"""

from __future__ import annotations

from dataclasses import dataclass

from ..results.report import CpuOp, Report

NOTATION = "(x is the input, and C its number of channels.)"


@dataclass(frozen=True)
class Advice:
    trigger: str  # the PyTorch function, or the CPU operator, that calls for it
    example: str
    instead: str
    exact: bool
    note: str
    target: str = "ethos-u85-256"  # one on which the example stays on the CPU

    @property
    def verdict(self) -> str:
        return "exact in floating point" if self.exact else "needs retraining"


ADVICE = (
    Advice(
        "local_response_norm",
        "nn.LocalResponseNorm(5)",
        "x / (1 + 1e-4 * F.avg_pool2d(F.pad((x * x).permute(0, 2, 3, 1).reshape(len(x), 1, -1, C), (2, 2)), "
        "(1, 5), stride=1).view(len(x), *x.shape[2:], C).permute(0, 3, 1, 2)) ** 0.75",
        True,
        "Pools along the channels with avg_pool2d. Put in your own size, alpha, beta and k.",
    ),
    Advice(
        "instance_norm",
        "nn.InstanceNorm2d(C)",
        "nn.GroupNorm(C, C, affine=False)",
        True,
        "One group per channel is the same sum, unless you track running statistics. Copy any affine weights.",
    ),
    Advice("mish", "nn.Mish()", "nn.SiLU()", False, "A curve of much the same shape."),
    Advice(
        "softplus",
        "nn.Softplus()",
        "F.relu(x) + torch.log(1 + torch.exp(-x.abs()))",
        True,
        "The same function, for the default beta, from operators that the quantizer knows.",
    ),
    Advice(
        "adaptive_max_pool2d",
        "nn.AdaptiveMaxPool2d(4)",
        "F.max_pool2d(x, (x.shape[2] // 4, x.shape[3] // 4))",
        True,
        "The same when the output size divides the input size.",
    ),
    Advice(
        "roll",
        "torch.roll(x, 1, dims=3)",
        "torch.cat([x[..., -1:], x[..., :-1]], dim=3)",
        True,
        "Two slices, swapped. It needs no 64-bit indices.",
    ),
    Advice(
        "normalize",
        "F.normalize(x, dim=1)",
        "x * torch.rsqrt((x * x).sum(1, keepdim=True) + 1e-24)",
        True,
        "Check the INT8 result if some vectors are near zero.",
    ),
    Advice(
        "std",
        "torch.std(x, dim=3, keepdim=True)",
        "torch.sqrt(((x - x.mean(3, keepdim=True)) ** 2).sum(3, keepdim=True) * (1 / (x.shape[3] - 1)))",
        True,
        "The definition, written out.",
    ),
    Advice(
        "interpolate",
        "nn.Upsample(scale_factor=2, mode='bicubic')",
        "nn.Upsample(scale_factor=2, mode='nearest')",
        False,
        "Nearest-neighbour by 2, 4 or 8 suits every Ethos-U. Leave a final resize to your application.",
    ),
    Advice(
        "aten.avg_pool2d.out",
        "nn.AvgPool2d(4)",
        "nn.Sequential(nn.AvgPool2d(2), nn.AvgPool2d(2))",
        True,
        "For a stride that is too long: two short ones multiply.",
        "ethos-u55-128",
    ),
)


def for_op(op: CpuOp) -> Advice | None:
    return next((advice for advice in ADVICE if advice.trigger in (op.origin, op.op)), None)


def for_report(report: Report) -> dict[Advice, list[str]]:
    """Each suggestion that applies, with the modules that it applies to."""
    found: dict[Advice, list[str]] = {}
    for op in report.cpu_ops:
        if (advice := for_op(op)) and op.module not in found.setdefault(advice, []):
            found[advice].append(op.module)
    return found
