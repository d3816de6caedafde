"""Repairing a model: rewrite what is in trouble, prove it equal, build it, and keep what helps."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import msgspec

from ...core import user_files
from ...core.errors import LabError
from ...core.files import StrPath, write_atomically
from ...core.process import importing
from ...core.progress import Progress, task
from ...core.request import Keywords
from ...core.results.repair import Repair, Rewrite
from ...core.results.report import Report
from ...core.targets import Target
from ...models.recipe import Model, with_data_options
from .. import cache, gates, keys
from ..artifacts import output_root, publish
from ..gates import check_all
from ..job import Job
from .repaired_model import KeptBuilds, RepairedModel, with_plan

PT2 = "repaired.pt2"


@dataclass(frozen=True)
class _Outcome:
    plan: dict[str, str]
    rewrites: tuple[Rewrite, ...]
    cosines: tuple[float | None, float | None]
    build_error: str | None


def repair(
    model: Model,
    target: Target | str | None = None,
    *,
    out: StrPath | None = None,
    use_cache: bool = True,
    progress: Progress | None = None,
    pt2: StrPath | None = None,
    **keywords: Unpack[Keywords],
) -> Repair:
    """Rewrite the layers of `model` that stay on the CPU or break its program, where that is exact and helps.

    `model` itself is never changed. The result has both reports, each rewrite, and the repaired model.
    `pt2` is a place for a copy of that model, in floating point.
    """
    request = gates.requested(keywords)
    chip, root = request.target(target), output_root(out)
    copy = None if pt2 is None else user_files.named_output(pt2, "--pt2", ".pt2", keywords.values())
    with task(progress) as step:
        with Job.of(model, request, use_cache, step) as job:
            if copy:
                user_files.check_not_read(copy, "--pt2", job.recipe.files)
            result = _repair(with_data_options(model, request.data), job, chip, root)
        if copy:
            write_atomically(copy, Path(result.pt2_path).read_bytes())
        checks = check_all(request, [result.after])
        name = (result.before or result.after).provenance.model
        step.done(f"Repair of {name} for {chip.npu}", result.cached, (*result.after.provenance.notes, *checks.notes))
    gates.enforce(checks, result)
    return result


def _repair(model: Model, job: Job, target: Target, root: Path) -> Repair:
    with tempfile.TemporaryDirectory(prefix="delegation-lab-") as scratch:
        builds = KeptBuilds(job, target, Path(scratch))

        def published(plan: dict[str, str]) -> Report:
            with job.on(with_plan(job.recipe, plan)) as other:
                return publish(builds.built(other), root)

        # The clock and the budget decide what helps. The builds themselves are shared, whatever those are.
        # The example is saved with the repaired model.
        build, example = job.provenance("build", target).key, job.recipe.example_digest
        key = keys.key("repair", build, example, job.request.cpu_mhz, job.request.gates.sram_budget)
        folder, hit = job.product(key, lambda folder: _search(builds, folder))
        outcome = msgspec.json.decode((folder / "outcome.json").read_bytes(), type=_Outcome)
        before, after = None if outcome.build_error else published({}), published(outcome.plan)
    pt2 = Path(after.pte_path or root).with_name(PT2)
    if not user_files.is_one_of(pt2, job.recipe.files):  # as when a repaired model is repaired again, and is unchanged
        pt2 = user_files.write_beside(pt2, "repair", (folder / PT2).read_bytes())
    repaired = RepairedModel(model, outcome.plan)
    return Repair(before, after, outcome.rewrites, str(pt2), *outcome.cosines, outcome.build_error, hit, repaired)


def _search(builds: KeptBuilds, folder: Path) -> None:
    builds.job.progress("Loading the model")
    builds.job.recipe.fetch()
    with importing():
        from .tester import RewriteTester, plan_of

    tester = RewriteTester(builds)
    if (kept := tester.search.run()) is None:
        raise LabError(f"{tester.first_error} No rewrite that this tool knows gets past that.") from tester.first_error
    cosines = tester.attempt({}).cosine, tester.attempt(kept).cosine
    outcome = _Outcome(plan_of(kept), tuple(tester.rewrites(kept)), cosines, str(tester.first_error or "") or None)
    tester.save(outcome.plan, folder / PT2)
    (folder / "outcome.json").write_bytes(msgspec.json.encode(outcome))
    if builds.any_unchecked:
        cache.do_not_keep(folder)
