"""A model's outputs over several samples, to compare with another's."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from torch.export import ExportedProgram

from ..models.data.calibration import Sample
from .comparing import forward


def outputs(program: ExportedProgram, samples: Sequence[Sample]) -> list[np.ndarray]:
    """Each output, over all the samples."""
    module = program.module(check_guards=False)
    return [np.stack(results) for results in zip(*(forward(module, sample) for sample in samples), strict=True)]
