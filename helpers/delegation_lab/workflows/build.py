"""Building a model for a target: find it in the cache or make it, then put it in artifacts/."""

from __future__ import annotations

from typing import Unpack

from ..core.files import StrPath
from ..core.progress import Progress, task
from ..core.request import Keywords
from ..core.results.report import Report
from ..core.targets import Target
from ..models.recipe import Model
from . import gates
from .artifacts import output_root, publish
from .gates import check_all
from .job import Job


def build(
    model: Model,
    target: Target | str | None = None,
    *,
    fp32: bool = False,
    out: StrPath | None = None,
    use_cache: bool = True,
    progress: Progress | None = None,
    **keywords: Unpack[Keywords],
) -> Report:
    """Quantize, lower and compile `model`. The files go into a folder of their own under `out`."""
    request = gates.requested(keywords, fp32)
    chip, root = request.target(target), output_root(out)
    with task(progress) as step:
        with Job.of(model, request, use_cache, step) as job:
            report = publish(job.built(chip), root)
        checks = check_all(request, [report])
        step.done(f"{report.name} for {chip.npu}", report.cached, (*report.provenance.notes, *checks.notes))
    gates.enforce(checks, report)
    return report
