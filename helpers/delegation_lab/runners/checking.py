"""Run one input three ways, and compare: FP32, converted INT8, and the lowered program."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves

from ..models.calibration import Sample
from ..models.exporting import as_inputs, tensors
from ..results.agreement import compare
from ..results.run import Label, Outcome
from ..support import memory
from ..support.progress import Progress
from ..support.quiet import stage
from . import host


def run_three_ways(
    program: ExportedProgram,
    converted: ExportedProgram | None,
    build: Path,
    inputs: Sample,
    labels: Sequence[str] | None,
    progress: Progress,
) -> tuple[Outcome, list[np.ndarray]]:
    """The comparison, and the lowered program's own outputs."""
    progress("Running the model in PyTorch")
    outputs = {"fp32": forward(program.module(), inputs)}
    if converted is not None:
        outputs["int8"] = forward(converted.module(), inputs)
    memory.release()
    progress("Running the lowered program on this computer")
    with stage("The host run", "The build is still valid; check it on an FVP instead."), torch.no_grad():
        outputs["lowered"] = _arrays(host.execute(host.load(build), tree_leaves(as_inputs(inputs)), build))
    fp32, int8, lowered = outputs["fp32"], outputs.get("int8"), outputs["lowered"]
    named = labels is not None and len(fp32) == 1 and fp32[0].shape[1:] == (len(labels),)
    outcome = Outcome(
        vs_fp32=compare(lowered, fp32),
        vs_int8=None if int8 is None else compare(lowered, int8),
        int8_vs_fp32=None if int8 is None else compare(int8, fp32),
        top5={way: _top5(found[0][0], labels) for way, found in outputs.items()} if labels and named else {},
    )
    return outcome, lowered


def forward(module: Any, inputs: Sample) -> list[np.ndarray]:
    with stage("Running the model", "Check that the model runs on this input."), torch.no_grad():
        return _arrays(module(*as_inputs(inputs)))


def _arrays(outputs: Any) -> list[np.ndarray]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors(outputs)]


def _top5(scores: np.ndarray, labels: Sequence[str]) -> tuple[Label, ...]:
    values = torch.from_numpy(scores).float()
    already_softmax = bool(values.min() >= 0) and abs(float(values.sum()) - 1) < 0.05
    probabilities = values if already_softmax else values.softmax(0)
    best = probabilities.argsort(descending=True, stable=True)[:5]
    return tuple(Label(labels[index], float(probabilities[index])) for index in best.tolist())
