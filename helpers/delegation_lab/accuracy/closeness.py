"""How near a quantized model stays to the float one, as one number."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from torch.export import ExportedProgram

from ..models.data.calibration import Sample
from ..results.agreement import compare
from .comparing import forward


def outputs(program: ExportedProgram, samples: Sequence[Sample]) -> list[np.ndarray]:
    """Each output, over all the samples."""
    module = program.module(check_guards=False)
    return [np.stack(results) for results in zip(*(forward(module, sample) for sample in samples), strict=True)]


def against(actual: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> float:
    """The lowest cosine of any float output; or, if there is none, the share of the integers that are equal."""
    found = compare(actual, expected)
    if found.cosine is not None:
        return found.cosine
    return 1 - found.integer_mismatches / max(sum(array.size for array in expected), 1)
