"""From an exported graph, quantized or not, to a .pte: lower and compile, then package and describe."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path

from executorch.exir import EdgeProgramManager
from torch.export import ExportedProgram

from ..core.results.findings import Finding
from ..core.results.program import Description
from ..core.results.regions import Region
from ..core.targets import Target
from . import blame, describe, integer_io, internals, lower, regions, shortcuts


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


@dataclass(frozen=True)
class Packaged:
    pte: bytes
    description: Description
    findings: tuple[Finding, ...]


@shortcuts.taken()
def packaged(program: Lowered, int8_io: bool) -> Packaged:
    edge, findings = program.edge, list[Finding]()
    if int8_io:
        with blame.working_on("Removing the conversions", edge.exported_program().graph_module):
            edge, findings = integer_io.apply(edge)
    done = lower.package(edge)
    internals.forget_delegates()
    final = done.exported_program()
    execution_plan = next(plan for plan in done.executorch_program.execution_plan if plan.name == "forward")
    flow = describe.steps(final)
    description = Description(
        fallback_ops=describe.fallback_ops(final),
        cpu_ops=describe.cpu_ops(final),
        kernels=describe.kernels_needed(execution_plan),
        boundaries=describe.boundaries(flow),
        steps=flow,
        planned_bytes=sum(execution_plan.non_const_buffer_sizes),
    )
    return Packaged(done.buffer, description, tuple(findings))
