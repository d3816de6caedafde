"""Building a model for a target: find it in the cache or make it, then put it in artifacts/."""

from __future__ import annotations

from typing import Unpack

from ..models.recipe import Model
from ..results.report import Report
from ..settings.request import Keywords
from ..settings.targets import Target
from ..support.files import StrPath
from ..support.progress import Progress, task
from . import gating
from .artifacts import output_root, publish
from .job import with_job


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
    request = gating.requested(keywords, fp32)
    chip, root = request.target(target), output_root(out)
    with task(progress) as step:
        report = with_job(model, request, use_cache, step, lambda job: publish(job.built(chip), root))
        checks = gating.checked(request, [report])
        step.done(f"{report.name} for {chip.npu}", report.cached, (*report.provenance.notes, *checks.notes))
    gating.enforce(checks, report)
    return report
