"""Run one input three ways, and compare: FP32, converted INT8, and the lowered program."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram

from ..core import state
from ..core.process import stage
from ..core.results.agreement import compare
from ..core.results.findings import Finding
from ..core.results.run import Outcome, top5
from ..models.data.calibration import Sample
from ..models.data.tensor_files import as_arrays
from ..models.exporting import as_inputs, call, tensors
from ..models.own.own_inputs import with_tensors
from . import endings, losses, verdict
from .host import Host

Outputs = Sequence[np.ndarray]


@dataclass(frozen=True)
class Expected:
    """What PyTorch gives for one input."""

    fp32: Outputs | None  # None for a model that came quantized
    converted: Outputs | None  # None for an FP32 build
    nudged: Sequence[Outputs] = ()  # the converted model again, with its roundings nudged
    endings: Sequence[endings.Ending] = ()  # empty unless there are both models

    @property
    def count(self) -> int:
        return len(self.fp32 or self.converted or ())


def in_pytorch(
    original: ExportedProgram | None, converted: ExportedProgram | None, inputs: Sample, links: state.Links = ()
) -> Expected:
    """With links, `inputs` are a sequence, and each version feeds its own state back."""

    def results(module: Any) -> list[np.ndarray]:
        return state.rolled(on_arrays(module, inputs), links, as_arrays(inputs)) if links else forward(module, inputs)

    fp32 = results(original.module(check_guards=False)) if original else None
    if converted is None:
        return Expected(fp32, None)
    module = converted.module(check_guards=False)
    nudged = [results(verdict.Nudged(module, seed)) for seed in range(verdict.NUDGED_RUNS)]
    last_steps = endings.of_model(original, converted, has_time_axis=bool(links)) if original else ()
    return Expected(fp32, results(module), nudged, last_steps)


def outcome(
    lowered: Outputs, expected: Expected, host: Host, labels: Sequence[str] | None, of_the_input: str | None
) -> Outcome:
    """`of_the_input` says how the input is unlike the calibration data, if it is."""
    fp32, converted = expected.fp32, expected.converted
    versions = {"fp32": fp32, "int8": converted, "lowered": lowered}
    ranked = {way: top5(outputs or (), labels) for way, outputs in versions.items()}
    nudged = [compare(other, converted or ()) for other in expected.nudged]
    return Outcome(
        findings=(*host.findings, *_findings(lowered, expected, of_the_input)),
        vs_fp32=None if fp32 is None else compare(lowered, fp32),
        vs_int8=None if converted is None else compare(lowered, converted),
        int8_vs_fp32=None if converted is None or fp32 is None else compare(converted, fp32),
        top5={way: top for way, top in ranked.items() if top},
        stood_in=tuple(host.stood_in),
        nudged_cosine=min((other.cosine for other in nudged if other.cosine), default=None),
        nudged_error=max((other.relative_error for other in nudged if other.relative_error), default=None),
        commands_match_tosa=host.commands_match_tosa,
        from_tosa=host.from_tosa,
        unlike_calibration=of_the_input is not None,
    )


def _findings(lowered: Outputs, expected: Expected, of_the_input: str | None) -> Iterator[Finding]:
    for index, actual in enumerate(lowered):
        name = f"Output {index + 1}" if len(lowered) > 1 else "The output"
        before_lowering = (expected.converted or expected.fp32 or ())[index]
        nudged = [other[index] for other in expected.nudged]
        disagreement = verdict.disagreement(name, actual, before_lowering, nudged, expected.converted is not None)
        yield from disagreement
        if expected.fp32 and expected.converted:
            quantized = before_lowering if disagreement else actual  # so that one fault is not reported twice
            yield from losses.findings(name, quantized, expected.fp32[index], expected.endings[index], of_the_input)


def forward(module: Any, inputs: Sample) -> list[np.ndarray]:
    with stage("Running the model", "Check that the model runs on this input."), torch.no_grad():
        return [tensor.detach().contiguous().numpy() for tensor in tensors(call(module, inputs))]


def on_arrays(module: Any, example: Sample) -> state.Call:
    """The module as a function of its tensors alone. Any other argument is the example's."""
    return lambda arrays: forward(module, with_tensors(as_inputs(example), arrays))


def outputs_over(program: ExportedProgram, samples: Sequence[Sample]) -> list[np.ndarray]:
    """Each output, over all the samples."""
    module = program.module(check_guards=False)
    return [np.stack(results) for results in zip(*(forward(module, sample) for sample in samples), strict=True)]
