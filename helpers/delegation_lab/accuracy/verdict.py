"""Whether a run's numbers are right.

The lowered program and the converted model round a few values differently. In a trained network that dies
away, but an untrained one amplifies it, layer by layer. So no fixed cosine is fair to both. Instead the
converted model is run again with its roundings nudged, and the program may stray about as far as that does.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch.fx import GraphModule, Interpreter
from torch.utils._pytree import tree_leaves

from ..results.agreement import cosine
from ..results.findings import Finding

NUDGE = 0.1  # of one quantization step, at most
NUDGED_RUNS = 2
LEEWAY = 2  # times the furthest that a nudged run strays
ALWAYS_FAIR = {"quantized": 0.02, "fp32": 1e-3}  # as a relative error
POOR_COSINE = 0.9
POOR_SHARE = 1 / 3  # of an integer or boolean output
FEW_LEVELS = 3
DISAGREES = "disagrees"
_VISIBLE = 0.02  # more than a probability in INT8 can lose
Outputs = Sequence[np.ndarray]


class Nudged(Interpreter):
    """Runs a converted model, rounding the other way now and then where a value is near half a step."""

    def __init__(self, module: GraphModule, seed: int) -> None:
        super().__init__(module)
        self.random = torch.Generator().manual_seed(seed)

    def __call__(self, *inputs: Any) -> Any:
        return self.run(*tree_leaves(inputs), enable_io_processing=False)

    def call_function(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        ops = torch.ops.quantized_decomposed
        if target == ops.quantize_per_tensor.default:
            args = (self._nudged(args[0], NUDGE * args[1]), *args[1:])
        result = super().call_function(target, args, kwargs)
        # Far too little to matter, except that it settles ties, as between the indices of a sort, another way.
        return self._nudged(result, 1e-4 * args[1]) if target == ops.dequantize_per_tensor.default else result

    def _nudged(self, values: torch.Tensor, reach: float) -> torch.Tensor:
        return values + (torch.rand(values.shape, generator=self.random) * 2 - 1) * reach


def distance(actual: np.ndarray, expected: np.ndarray) -> float:
    """The error's size over the expected size; for integers, the share that differ."""
    differ = (actual != expected) & ~((actual != actual) & (expected != expected))
    if expected.dtype.kind != "f" or not differ.any():
        return float(differ.mean()) if differ.size else 0.0
    error = np.linalg.norm(actual[differ].astype(np.float64) - expected[differ])
    size = np.linalg.norm(expected[np.isfinite(expected)].astype(np.float64))
    return float(error / size) if size and np.isfinite(error) else np.inf


def findings(
    lowered: Outputs, fp32: Outputs | None, converted: Outputs | None, nudged: Sequence[Outputs]
) -> Iterator[Finding]:
    for index, actual in enumerate(lowered):
        name = f"Output {index + 1}" if len(lowered) > 1 else "The output"
        expected = (converted or fp32 or ())[index]
        if gap := beyond_rounding(actual, expected, [other[index] for other in nudged], converted is not None):
            against = "the FP32 model" if converted is None else "the converted model"
            yield Finding(DISAGREES, "error", f"{name} of the lowered program differs from {against}'s {gap}.")
        if converted and fp32:
            compared = _lost_in_quantization if fp32[index].dtype.kind == "f" else _other_integers
            yield from compared(name, expected, fp32[index])


def beyond_rounding(actual: np.ndarray, expected: np.ndarray, nudged: Outputs, quantized: bool) -> str | None:
    """How far apart two results are, in words, if that is further than rounding explains."""
    strays = max((distance(other, expected) for other in nudged), default=0)
    fair, found = max(LEEWAY * strays, ALWAYS_FAIR["quantized" if quantized else "fp32"]), distance(actual, expected)
    if found <= fair or (quantized and _one_step_apart(actual, expected)):
        return None
    return f"by {found:.1%}, where rounding explains {fair:.1%} at most"


def _other_integers(name: str, quantized: np.ndarray, fp32: np.ndarray) -> Iterator[Finding]:
    """Indices of near ties may change places among themselves, as in a top five. That is not counted."""
    in_any_order = (np.sort(np.atleast_1d(values)) for values in (quantized, fp32))
    if min(distance(quantized, fp32), distance(*in_any_order)) > POOR_SHARE:
        yield Finding(
            "poor-quantization",
            "warning",
            f"{name} is far from FP32 once quantized: {np.count_nonzero(quantized != fp32):,} of its {fp32.size:,} "
            "values differ. The scores behind them are too close together for their scale. If they share a tensor with "
            "a large mask, keep that near their own range. Otherwise return the scores, and look at `run --layers`.",
        )


def _one_step_apart(actual: np.ndarray, expected: np.ndarray) -> bool:
    """A few values of a small output can round the other way when no nudged run happened to."""
    levels = np.unique(np.abs(np.concatenate([actual.ravel(), expected.ravel(), [0]])))
    if expected.dtype.kind != "f" or len(levels) < 2:
        return False
    step = np.diff(levels).min()
    return bool(step <= levels[-1] / 16 and np.abs(actual - expected).max() <= 1.01 * step)


def _lost_in_quantization(name: str, quantized: np.ndarray, fp32: np.ndarray) -> Iterator[Finding]:
    if part := collapsed_part(quantized, fp32):
        yield Finding(
            "collapsed-output",
            "warning",
            f"{name} has collapsed in quantization: {part}. One tensor has one scale, so small values that share "
            "it with large ones, as scores do with pixel coordinates, are rounded away. Return them as separate "
            "outputs, or bring them to a like range. If all of it has collapsed, calibrate on inputs like this one.",
        )
    elif (found := cosine(quantized, fp32)) < POOR_COSINE:
        yield Finding(
            "poor-quantization",
            "warning",
            f"{name} is far from FP32 once quantized: the cosine is {found:.3f}. Calibrate on inputs like this one, "
            "and see which module loses most with `run --layers`.",
        )


def collapsed_part(quantized: np.ndarray, fp32: np.ndarray) -> str | None:
    """Where quantization has left one value, or two or three, in place of many. In words."""
    if fp32.size < 2 or not np.isfinite(fp32).all():
        return None
    if np.ptp(quantized) == 0 and np.ptp(fp32) > _VISIBLE * np.abs(fp32).max():
        return f"every value is {quantized.flat[0]:.3g}, where FP32 gives {fp32.min():.3g} to {fp32.max():.3g}"
    for axis in range(fp32.ndim):
        after, before = (np.moveaxis(x, axis, 0).reshape(x.shape[axis], -1) for x in (quantized, fp32))
        reach = np.abs(before).max(1)
        # A nearly dead ReLU channel is mostly zero in FP32 as well.
        lost = ~after.any(1) & (reach > _VISIBLE) & ((before != 0).mean(1) > 0.9)
        # Among logits some are near zero by chance. Only a gap in size shows that these are another quantity.
        apart = lost.sum() * before.shape[1] > 1 and after.any() and 10 * reach[lost].max() < reach[after.any(1)].min()
        if apart or (lost.any() and before.shape[1] >= 16 and 100 * reach[lost].max() < reach.max()):
            return f"along axis {axis}, every value at {_places(lost)} is 0, where FP32 reaches {reach[lost].max():.3g}"
        small = (reach > _VISIBLE) & (30 * reach < reach.max())
        coarse = small & (_levels(after) <= FEW_LEVELS) & (_levels(before) >= 16) & ((before != 0).mean(1) > 0.9)
        if coarse.any():
            left = " or ".join(f"{level:.3g}" for level in np.unique(after[coarse])[: 2 * FEW_LEVELS])
            span = f"{before[coarse].min():.3g} to {before[coarse].max():.3g}"
            return f"along axis {axis}, every value at {_places(coarse)} is {left}, where FP32 gives {span}"
    return None


def _levels(rows: np.ndarray) -> np.ndarray:
    return 1 + np.count_nonzero(np.diff(np.sort(rows)), axis=1)


def _places(chosen: np.ndarray) -> str:
    where = np.flatnonzero(chosen)
    return f"index {where[0]}" if len(where) == 1 else f"{len(where)} indices from {where[0]} to {where[-1]}"
