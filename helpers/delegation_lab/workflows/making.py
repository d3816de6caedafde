"""From a graph to a judged and priced program: the slow part of a build."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..results.findings import Finding
from ..results.report import Provenance, Report
from ..rewrites.candidates import Candidate, advice_for
from ..settings.targets import Target
from ..support import memory
from ..support.progress import Progress
from ..support.quiet import importing

if TYPE_CHECKING:
    from torch.export import ExportedProgram


@dataclass(frozen=True)
class Graph:
    program: ExportedProgram
    findings: tuple[Finding, ...]  # about the model and its data
    candidates: tuple[Candidate, ...] = ()  # what the rules could rewrite in the float graph


def program(
    graph: Graph, target: Target, provenance: Provenance, folder: Path, kernels: Callable[[], bytes], progress: Progress
) -> Report:
    """`kernels` gives the compiled Cortex-M kernels, when they are wanted."""
    with importing():
        from ..runners import judging
        from ..runners.cortex_m import pricing
        from ..runners.program import read
        from ..runners.runtime import Runtime
        from ..toolchain import stages
    progress("Lowering with ExecuTorch and compiling with Vela (the slow stage)")
    lowered = stages.lowered(graph.program, target, folder)
    memory.release(collect=False)
    with Runtime() as runtime:  # it loads on another core meanwhile
        progress("Packaging the .pte")
        report = stages.packaged(lowered, provenance, folder)
        progress("Checking the .pte")
        packaged = read((folder / stages.PTE).read_bytes())
        judgement = judging.judge(packaged, runtime, report)
    progress("Counting the CPU's work")
    report = dataclasses.replace(
        report,
        findings=(*judgement.findings, *graph.findings, *(report.findings or ())),
        runtime_trials=judgement.trials,
        inputs=judging.ports(packaged, "input"),
        outputs=judging.ports(packaged, "output"),
        timeline=tuple(pricing.timeline(packaged, kernels(), judgement.trials, report)),
    )
    return dataclasses.replace(report, advice=advice_for(graph.candidates, report))
