"""Whether the lowered program computes what the converted model does.

The lowered program and the converted model round a few values differently. In a trained network that dies
away, but an untrained one amplifies it, layer by layer. So no fixed limit is fair to both. Instead the
converted model is run again with its roundings nudged, and the program may stray about as far as that does.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.fx import GraphModule, Interpreter
from torch.utils._pytree import tree_leaves

from ..core.results.agreement import relative_error
from ..core.results.findings import Finding

NUDGE = 0.1  # of one quantization step, at most
NUDGED_RUNS = 2
LEEWAY = 2  # times the furthest that a nudged run strays
ALWAYS_FAIR = {"quantized": 0.02, "fp32": 1e-3}  # as a relative error
DISAGREES = "disagrees"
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


def disagreement(
    name: str, actual: np.ndarray, expected: np.ndarray, nudged: Outputs, quantized: bool
) -> list[Finding]:
    """`expected` is the converted model's output, or FP32's if nothing was quantized."""
    if gap := beyond_rounding(actual, expected, nudged, quantized):
        against = "the converted model" if quantized else "the FP32 model"
        return [Finding(DISAGREES, "error", f"{name} of the lowered program differs from {against}'s {gap}.")]
    return []


def beyond_rounding(actual: np.ndarray, expected: np.ndarray, nudged: Outputs, quantized: bool) -> str | None:
    """How far apart two results are, in words, if that is further than rounding explains."""
    strays = max((relative_error(other, expected) for other in nudged), default=0)
    fair = max(LEEWAY * strays, ALWAYS_FAIR["quantized" if quantized else "fp32"])
    found = relative_error(actual, expected)
    if found <= fair or (quantized and _one_step_apart(actual, expected)):
        return None
    return f"by {found:.1%}, where rounding explains {fair:.1%} at most"


def _one_step_apart(actual: np.ndarray, expected: np.ndarray) -> bool:
    """A few values of a small output can round the other way when no nudged run happened to."""
    levels = np.unique(np.abs(np.concatenate([actual.ravel(), expected.ravel(), [0]])))
    if expected.dtype.kind != "f" or len(levels) < 2:
        return False
    step = np.diff(levels).min()
    return bool(step <= levels[-1] / 16 and np.abs(actual - expected).max() <= 1.01 * step)
