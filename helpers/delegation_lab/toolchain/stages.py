"""A whole build, stage by stage: export, quantize, lower, compile, package, describe."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable
from pathlib import Path

import torch
from torch.export import ExportedProgram

from .. import memory
from ..models.calibration import Sample
from ..progress import Progress
from ..quiet import stage
from ..report import Provenance, Report
from ..targets import Target
from . import describe, internals, lower, plan, quantize, regions

PTE = "model.pte"


def build(
    program: ExportedProgram,
    samples: Iterable[Sample] | None,
    target: Target,
    provenance: Provenance,
    folder: Path,
    progress: Progress,
) -> Report:
    """Write the .pte and each region's files into `folder`. Without samples the model stays FP32."""
    if samples is not None:
        progress("Calibrating and quantizing")
        converted = quantize.quantize(program, samples, target)
        with stage("Export of the quantized model", quantize.REMEDY):
            program = torch.export.export(converted, program.example_inputs[0], strict=False)
        del converted
        memory.release()

    with tempfile.TemporaryDirectory() as work:
        progress("Lowering with ExecuTorch and compiling with Vela (the slow stage)")
        edge, compiled = lower.lower(program, target, Path(work))
        delegates = describe.delegate_calls(edge.exported_program())
        payloads = [bytes(delegate.processed_bytes) for delegate in delegates]
        found = tuple(
            regions.keep(compiled[payload], describe.weighted_layers(delegate), folder / regions.folder_name(n))
            for n, (payload, delegate) in enumerate(zip(payloads, delegates, strict=True), 1)
        )
    torch.save(plan.from_program(edge.exported_program(), payloads), folder / plan.FILE)

    progress("Packaging the .pte")
    packaged = lower.package(edge)
    internals.forget_delegates()
    (folder / PTE).write_bytes(packaged.buffer)
    final, execution_plan = packaged.exported_program(), packaged.executorch_program.execution_plan[0]
    flow = describe.steps(final)
    return Report(
        provenance=provenance,
        pte_path=PTE,
        pte_bytes=len(packaged.buffer),
        fallback_ops=describe.fallback_ops(final),
        regions=found,
        cpu_ops=describe.cpu_ops(final),
        kernels=describe.kernels_needed(execution_plan),
        boundaries=describe.boundaries(flow),
        steps=flow,
        planned_bytes=sum(execution_plan.non_const_buffer_sizes),
    )
