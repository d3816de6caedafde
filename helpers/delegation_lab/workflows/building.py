"""Building a model for a target: find it in the cache or make it, then put it in artifacts/."""

from __future__ import annotations

from ..models.recipe import Model
from ..results.report import Report
from ..settings.options import BuildOptions
from ..settings.targets import Target, as_target
from ..support.files import StrPath
from ..support.progress import Progress, task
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
) -> Report:
    """Quantize, lower and compile `model`. The files go into a folder of their own under `out`."""
    chip, options, root = as_target(target), BuildOptions.from_keywords(fp32=fp32), output_root(out)
    with task(progress) as step:
        report = with_job(model, options, use_cache, step, lambda job: publish(job.built(chip), root))
        step.done(f"{report.name} for {chip.npu}", report.cached, report.provenance.notes)
    return report
