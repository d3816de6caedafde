"""One model on several targets, with only Vela run again for each."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Unpack

from ..core.errors import LabError
from ..core.files import StrPath
from ..core.progress import Progress, task
from ..core.request import Keywords, Request
from ..core.results.findings import blocking, ids_of
from ..core.results.report import Report
from ..core.targets import Target
from ..models.recipe import Model
from . import gates
from .artifacts import output_root, publish
from .gates import check_all
from .job import Job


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
    request = gates.requested(keywords)
    chips = [request.target(target) for target in ([targets] if isinstance(targets, str | Target) else targets)]
    if not chips:
        raise LabError('A sweep needs at least one target, as in ["ethos-u85-128", "ethos-u85-256"].')
    root = output_root(out)

    with task(progress) as step:
        with Job.of(model, request, use_cache, step) as job:
            reports = _points(job, chips, root)
        if request.gates.has_limits:
            reports = [_with_its_failures(report, request) for report in reports]
        cached = all(report.cached for report in reports)
        checks = check_all(request, reports)
        step.done(
            f"{reports[0].name} for {len(reports)} targets", cached, (*reports[0].provenance.notes, *checks.notes)
        )
    gates.enforce(checks, reports)
    return reports


def smallest_that_will_do(reports: Iterable[Report]) -> Report | None:
    """The point with the fewest MACs that meets the gates. Among equals, the one of the older family."""

    def size(report: Report) -> tuple[int, str, float]:
        _, family, macs = report.provenance.target.split("-")
        return int(macs), family, report.total_ms or 0

    return min((report for report in reports if report.failed_gates == ()), key=size, default=None)


def _with_its_failures(report: Report, request: Request) -> Report:
    errors = [f"it has the error {one}" for one in ids_of(blocking(report.findings)) if one != "over-budget"]
    return dataclasses.replace(report, failed_gates=(*check_all(request, [report]).failures, *errors))


def _points(job: Job, chips: list[Target], root: Path) -> list[Report]:
    reports = {}
    # In a fixed order, so that two sweeps never wait for each other's entries.
    for family in sorted({chip.family for chip in chips}):
        # Every family has a 256-MAC member, so any sweep shares this build with any other.
        base = job.built(Target(f"ethos-{family}-256"))
        for chip in dict.fromkeys(chip for chip in chips if chip.family == family):
            reports[chip] = publish(job.recompiled(base, chip), root)
    return [reports[chip] for chip in chips]
