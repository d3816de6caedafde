"""Run one input three ways, and compare: FP32, converted INT8, and the lowered program."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram

from ..models.data.calibration import Sample
from ..models.exporting import call, tensors
from ..results.agreement import compare
from ..results.report import Report
from ..results.run import Outcome, top5
from ..support import memory
from ..support.progress import Progress
from ..support.quiet import stage
from . import verdict
from .host import Host
from .lowered import of_build


def in_pytorch(
    original: ExportedProgram | None, converted: ExportedProgram | None, inputs: Sample
) -> tuple[dict[str, list[np.ndarray]], list[list[np.ndarray]]]:
    """The outputs of "fp32" and "int8", and of the latter with its roundings nudged."""
    outputs = {"fp32": forward(original.module(check_guards=False), inputs)} if original else {}
    if converted is None:
        return outputs, []
    module = converted.module(check_guards=False)
    outputs["int8"] = forward(module, inputs)
    return outputs, [forward(verdict.Nudged(module, seed), inputs) for seed in range(verdict.NUDGED_RUNS)]


def against_the_program(
    outputs: dict[str, list[np.ndarray]],
    nudged: list[list[np.ndarray]],
    build: Path,
    report: Report,
    inputs: Sequence[np.ndarray],
    labels: Sequence[str] | None,
    progress: Progress,
) -> tuple[Outcome, list[np.ndarray], Host]:
    """The comparison, the lowered program's own outputs, and what ran it."""
    memory.release()
    progress("Running the lowered program on this computer")
    fp32, int8 = outputs.get("fp32"), outputs.get("int8")
    with of_build(report, build) as program:
        lowered, host = program(inputs), program.host
    lowered = lowered[-len(fp32 or int8 or ()) :]  # any input that the model changes comes out first
    ranked = {way: top5(found, labels) for way, found in (outputs | {"lowered": lowered}).items()}
    outcome = Outcome(
        vs_fp32=None if fp32 is None else compare(lowered, fp32),
        vs_int8=None if int8 is None else compare(lowered, int8),
        int8_vs_fp32=None if int8 is None or fp32 is None else compare(int8, fp32),
        top5={way: top for way, top in ranked.items() if top},
        nudged_cosine=min(filter(None, (compare(other, int8 or ()).cosine for other in nudged)), default=None),
        stood_in=tuple(host.stood_in),
        findings=(*host.findings, *verdict.findings(lowered, fp32, int8, nudged)),
        commands_match_tosa=host.commands_match_tosa,
        from_tosa=host.from_tosa,
    )
    return outcome, lowered, host


def forward(module: Any, inputs: Sample) -> list[np.ndarray]:
    with stage("Running the model", "Check that the model runs on this input."), torch.no_grad():
        return [tensor.detach().contiguous().numpy() for tensor in tensors(call(module, inputs))]
