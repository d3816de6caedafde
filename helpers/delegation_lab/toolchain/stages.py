"""From an exported graph, quantized or not, to a report: lower and compile, then package and describe."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path

from executorch.exir import EdgeProgramManager
from torch.export import ExportedProgram

from ..results.findings import Finding
from ..results.report import Provenance, Region, Report
from ..settings.targets import Target
from . import blame, describe, integer_io, internals, lower, regions, shortcuts

PTE = "model.pte"


@dataclass(frozen=True)
class Lowered:
    edge: EdgeProgramManager
    regions: tuple[Region, ...]


@shortcuts.taken()
def lowered(program: ExportedProgram, target: Target, folder: Path) -> Lowered:
    """Each region's files go into `folder`."""
    with tempfile.TemporaryDirectory() as work:
        edge, compiled = lower.lower(program, target, Path(work))
        found = (
            regions.keep(
                compiled[bytes(call.processed_bytes)], describe.weighted_layers(call), folder / regions.folder_name(n)
            )
            for n, call in enumerate(describe.delegate_calls(edge.exported_program()), 1)
        )
        return Lowered(edge, tuple(found))


@shortcuts.taken()
def packaged(program: Lowered, provenance: Provenance, folder: Path) -> Report:
    """The .pte goes into `folder`."""
    edge, findings = program.edge, list[Finding]()
    if provenance.int8_io:
        with blame.working_on("Removing the conversions", edge.exported_program().graph_module):
            edge, findings = integer_io.apply(edge)
    done = lower.package(edge)
    internals.forget_delegates()
    (folder / PTE).write_bytes(done.buffer)
    final, execution_plan = (
        done.exported_program(),
        next(p for p in done.executorch_program.execution_plan if p.name == "forward"),
    )
    flow = describe.steps(final)
    return Report(
        provenance=provenance,
        pte_path=PTE,
        pte_bytes=len(done.buffer),
        fallback_ops=describe.fallback_ops(final),
        regions=program.regions,
        cpu_ops=describe.cpu_ops(final),
        kernels=describe.kernels_needed(execution_plan),
        boundaries=describe.boundaries(flow),
        steps=flow,
        planned_bytes=sum(execution_plan.non_const_buffer_sizes),
        findings=tuple(findings),
    )
