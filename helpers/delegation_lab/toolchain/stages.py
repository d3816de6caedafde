"""From an exported graph, quantized or not, to a report: lower, compile, package, describe."""

from __future__ import annotations

import tempfile
from pathlib import Path

import torch
from torch.export import ExportedProgram

from ..results.report import Provenance, Report
from ..settings.targets import Target
from ..support.progress import Progress
from . import describe, internals, lower, plan, regions, shortcuts

PTE = "model.pte"


@shortcuts.taken()
def build(
    program: ExportedProgram,
    target: Target,
    provenance: Provenance,
    folder: Path,
    progress: Progress,
) -> Report:
    """Write the .pte and each region's files into `folder`."""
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
