"""From a graph to a judged and priced program: the slow part of a build."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.process import importing, release_memory
from ..core.progress import Progress
from ..core.results.causes import Cause
from ..core.results.findings import Finding
from ..core.results.program import Description
from ..core.targets import Target
from ..models.recipe import Recipe
from ..pte import command_findings, payload
from ..rewrites.candidates import Candidate, in_trouble
from ..toolchain import regions
from .assembling import PTE, Parts

if TYPE_CHECKING:
    from torch.export import ExportedProgram


@dataclass(frozen=True)
class Graph:
    program: ExportedProgram
    findings: tuple[Finding, ...]  # about the model and its data
    candidates: tuple[Candidate, ...] = ()  # what the rules could rewrite in the float graph
    calibrated: dict[int, tuple[float, float]] = field(default_factory=dict)  # the range of each float input
    other_backend: bool = False  # it came quantized, and not by Arm's quantizer


def parts(recipe: Recipe, graph: Graph, target: Target, int8_io: bool, folder: Path, progress: Progress) -> Parts:
    """The .pte and each region's files go into `folder`."""
    with importing():
        from ..pte import judging
        from ..pte.costs import pricing
        from ..pte.program import read
        from ..pte.runtime import Runtime
        from ..rewrites import advising
        from ..toolchain import stages
    progress("Lowering with ExecuTorch and compiling with Vela (the slow stage)")
    lowered = stages.lowered(graph.program, target, folder)
    release_memory(collect=False)
    with Runtime() as runtime:  # it loads on another core meanwhile
        progress("Packaging the .pte")
        packaged = stages.packaged(lowered, int8_io)
        (folder / PTE).write_bytes(packaged.pte)
        progress("Checking the .pte")
        program, description = read(packaged.pte), packaged.description
        if graph.other_backend:
            description = _blaming_the_quantizer(description)
        of_commands = command_findings.of_program(program, lowered.regions)
        judgement = judging.judge(program, runtime, description)
    findings = (*judgement.findings, *graph.findings, *packaged.findings)
    troubled = in_trouble(graph.candidates, description, (*of_commands, *findings))
    first_forms = [(found, found.forms[0] if found.forms else None) for found in troubled]
    return Parts(
        description=description,
        regions=lowered.regions,
        pte_bytes=len(packaged.pte),
        findings=findings,
        command_findings=of_commands,
        runtime_trials=judgement.trials,
        inputs=judging.ports(program, "input"),
        outputs=judging.ports(program, "output"),
        timeline=tuple(pricing.timeline(program, judgement.trials, description)),
        advice=tuple(dict.fromkeys(advising.advice(first_forms, recipe))),
    )


def recompiled(base: Path, target: Target, folder: Path) -> Parts:
    """`base` is the folder of a build for the same family. Only Vela runs, so there is no .pte."""
    built = Parts.load(base)
    names = map(regions.folder_name, range(1, len(built.regions) + 1))
    compiled = [regions.recompile(base / name, target, folder / name) for name in names]
    figures = tuple(region for region, _ in compiled)
    payloads = [payload.from_vela(output) for _, output in compiled]
    of_commands = command_findings.of_payloads(payloads, target.memory_mode, figures)
    return replace(built, regions=figures, pte_bytes=None, command_findings=of_commands)


def _blaming_the_quantizer(description: Description) -> Description:
    """The partitioner says that such layers are not quantized, or, once it has taken them apart, not supported."""
    misleading = (Cause.NEVER_QUANTIZED, Cause.NO_LOWERING)
    ops = (replace(op, cause=Cause.OTHER_BACKEND) if op.cause in misleading else op for op in description.cpu_ops)
    return replace(description, cpu_ops=tuple(ops))
