"""One model on several targets, with only Vela run again for each."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Unpack

from ..models.recipe import Model
from ..results.report import Report
from ..settings.request import Keywords
from ..settings.targets import Target
from ..support.errors import LabError
from ..support.files import StrPath
from ..support.progress import Progress, task
from . import gating
from .artifacts import output_root, publish
from .job import Job, with_job


def sweep(
    model: Model,
    targets: Iterable[Target | str],
    *,
    out: StrPath | None = None,
    use_cache: bool = True,
    progress: Progress | None = None,
    **keywords: Unpack[Keywords],
) -> list[Report]:
    """Vela's figures for each target, from one full build for each NPU family. The reports have no .pte."""
    request = gating.requested(keywords)
    chips = [request.target(target) for target in ([targets] if isinstance(targets, str | Target) else targets)]
    if not chips:
        raise LabError('A sweep needs at least one target, as in ["ethos-u85-128", "ethos-u85-256"].')
    root = output_root(out)

    def points(job: Job) -> list[Report]:
        reports = {}
        # In a fixed order, so that two sweeps never wait for each other's entries.
        for family in sorted({chip.family for chip in chips}):
            # Every family has a 256-MAC member, so any sweep shares this build with any other.
            base = job.built(Target(f"ethos-{family}-256"))
            for chip in dict.fromkeys(chip for chip in chips if chip.family == family):
                reports[chip] = publish(job.recompiled(base, chip), root)
        return [reports[chip] for chip in chips]

    with task(progress) as step:
        reports = with_job(model, request, use_cache, step, points)
        cached = all(report.cached for report in reports)
        checks = gating.checked(request, reports)
        step.done(
            f"{reports[0].name} for {len(reports)} targets", cached, (*reports[0].provenance.notes, *checks.notes)
        )
    gating.enforce(checks, reports)
    return reports
