"""Making a build's Report: from the parts that the cache keeps, and what this request adds."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import msgspec

from ..core.request import Gates
from ..core.results.findings import Advice, Finding, allowing, ranked
from ..core.results.program import Description, Port, RuntimeTrial, TimedStep
from ..core.results.provenance import Provenance
from ..core.results.regions import Region, Sram
from ..core.results.report import FromSource, Report
from . import concerns, timing

PTE = "model.pte"
UNCALIBRATED_PTE = "uncalibrated.pte"  # its name outside the cache, so that nobody ships it
_FILE = "parts.json"


@dataclass(frozen=True)
class Parts:
    """All that the slow stages find out. It holds no name, clock or budget, so the cache key needs none."""

    description: Description
    regions: tuple[Region, ...]
    pte_bytes: int | None  # None for a sweep point
    findings: tuple[Finding, ...]
    command_findings: tuple[Finding, ...]  # apart from the rest, since a sweep point has commands of its own
    runtime_trials: tuple[RuntimeTrial, ...]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    timeline: tuple[TimedStep, ...]  # in instructions, with no times yet
    advice: tuple[Advice, ...]

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_bytes(msgspec.json.encode(self))

    @staticmethod
    def load(folder: Path) -> Parts:
        return msgspec.json.decode((folder / _FILE).read_bytes(), type=Parts)


def report(
    parts: Parts,
    provenance: Provenance,
    *,
    about_the_request: tuple[Finding, ...],
    cpu_mhz: float,
    gates: Gates,
    cached: bool,
) -> Report:
    program = parts.description
    sram = Sram.of(provenance, parts.regions, program.planned_bytes)
    layout_changed = any(finding.id == "layout-changed" for finding in about_the_request)
    findings = [
        *concerns.over_budget(sram, gates.sram_budget),
        *concerns.uncalibrated(provenance),
        *parts.findings,
        *parts.command_findings,
        *about_the_request,
        *concerns.incomplete_regions(parts.regions),
        *concerns.no_region(parts.regions, program.cpu_ops, provenance),
        *concerns.large_memory(sram.for_the_npu),
        *concerns.slow_transposes(parts.regions, layout_changed),
        *concerns.unlike_scales(parts.inputs, parts.outputs, provenance.state),
        *concerns.overstated(parts.regions, provenance.target),
    ]
    source = FromSource(
        provenance=provenance,
        fallback_ops=program.fallback_ops,
        regions=parts.regions,
        cpu_ops=program.cpu_ops,
        boundaries=program.boundaries,
        steps=program.steps,
        advice=parts.advice,
    )
    return Report(
        pte_path=None if parts.pte_bytes is None else PTE,
        pte_bytes=parts.pte_bytes,
        target=provenance.target,
        system_config=provenance.system_config,
        memory_mode=provenance.memory_mode,
        kernels=program.kernels,
        planned_bytes=program.planned_bytes,
        source=source,
        cached=cached,
        findings=ranked(allowing(gates.allow, findings)),
        runtime_trials=parts.runtime_trials,
        inputs=parts.inputs,
        outputs=parts.outputs,
        timeline=tuple(timing.in_ms(parts.timeline, parts.regions, cpu_mhz)),
        cpu_mhz=cpu_mhz,
    )
