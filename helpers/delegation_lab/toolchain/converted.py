"""Keeping the quantized graph, so that another input or another target calibrates nothing."""

from __future__ import annotations

from pathlib import Path

import torch
import torch.ao.quantization.fx._decomposed  # noqa: F401 - defines the q/dq operators that a saved graph names
from torch.export import ExportedProgram

from ..core.process import stage

FILE = "converted.pt2"


def save(program: ExportedProgram, folder: Path) -> None:
    program.example_inputs = None  # nothing later needs them, and they may be of the user's own classes
    with stage("Saving the quantized model", "Build with --fp32 to see whether the model itself is at fault."):
        torch.export.save(program, folder / FILE)


def load(folder: Path) -> ExportedProgram:
    with stage("Loading the quantized model", "Run `delegation-lab cache clear`."):
        return torch.export.load(folder / FILE)
