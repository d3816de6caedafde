"""Finding the quickest build that keeps a model's score.

The cures come in three rounds, the cheapest first. In each round many are scored in PyTorch, which is quick. Only the
most promising are then lowered, and scored again. The search ends with the first round that keeps the score.
"""

from __future__ import annotations

import dataclasses
import itertools
import math
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Unpack

from ..accuracy import metrics, scoring, tasks
from ..core.errors import CheckFailed, LabError, MachineError
from ..core.files import StrPath
from ..core.options import RANGES, BuildOptions
from ..core.process import importing
from ..core.progress import Progress, silent, task
from ..core.request import Keywords
from ..core.results.evaluation import Evaluation, Scores, measure_of
from ..core.results.findings import blocking, ids_of
from ..core.results.tuning import Screened, Trial, Tuning
from ..core.targets import Target
from ..models.recipe import Model
from . import evaluate, gates
from .artifacts import output_root
from .evaluate import Asked
from .job import Job

SCREENING_SAMPLES = 400
GROUPS = (1, 2, 4, 8, 16, 32, 64)  # how many of the worst places get a cure, in turn
GROUPS_ON_THE_CPU = 4  # of those. With more, most of the model would leave the NPU.
SHORTLIST = 3  # Vela refuses some layers at 16 bits, so the best in PyTorch may not build
SAME_TIME = 1.01  # estimates within this ratio count as equal
_LOSSES = {"accuracy-lost", "poor-quantization"}


def tune(
    model: Model,
    data: Any,
    target: Target | str | None = None,
    *,
    out: StrPath | None = None,
    use_cache: bool = True,
    progress: Progress | None = None,
    metric: str | tasks.Function | None = None,
    max_accuracy_drop: float | None = None,
    require_score: float | None = None,
    **keywords: Unpack[Keywords],
) -> Tuning:
    """The quickest build that keeps the score on `data`, within `max_ms` and `sram_budget`.

    The other arguments are those of `evaluate`. The result's `best.keywords` go to any other function. They were chosen
    on `data`, so measure the final score on another set.
    """
    request = gates.requested(keywords)
    chip, root = request.target(target), output_root(out)
    asked = Asked(metrics.named(metric), max_accuracy_drop, require_score)
    with task(progress) as step, Job.of(model, request, use_cache, step) as job:
        if job.recipe.already_quantized:
            raise LabError(f"{job.recipe.name} came quantized, so there is nothing to tune. Give the float model.")
        result = _Search(job, data, chip, root, asked).run()
        step.done(f"Tuning of {result.model}", cached=False)
    return result


class _Search:
    def __init__(self, job: Job, given: Any, chip: Target, root: Path, asked: Asked) -> None:
        self.job, self.chip, self.root, self.asked = job, chip, root, asked
        self.data, self.task = evaluate.matched(job, given, asked)
        self.limit = measure_of(self.task.metric.name).usual_drop if asked.max_drop is None else asked.max_drop
        self.screened: dict[BuildOptions, Scores] = {}
        self.tried: dict[BuildOptions, Trial] = {}

    def run(self) -> Tuning:
        start = self.job.options
        first = self._evaluated(start)
        if chance := [found for found in blocking(first.findings) if found.id == "at-chance"]:
            raise LabError(chance[0].message)
        for shortlists in () if self.tried[start].keeps_the_score else self._rounds(start):
            for shortlist in shortlists:
                self._try_until_one_builds(shortlist)
            if any(trial.keeps_the_score for trial in self.tried.values()):
                break
        return Tuning(
            model=self.job.recipe.name,
            target=self.chip.npu,
            data=self.data.description,
            samples=first.samples,
            has_labels=first.scores.has_labels,
            metric=first.metric,
            fp32_score=first.scores.score["fp32"],
            max_accuracy_drop=self.limit,
            screened=tuple(
                Screened(options.cures, scores.score["converted"], _lost(scores), scores.errors["converted"])
                for options, scores in self.screened.items()
            ),
            tried=tuple(self.tried.values()),
            best=self._best(),
        )

    def _rounds(self, start: BuildOptions) -> Iterator[list[list[BuildOptions]]]:
        """Each round's shortlists: one for each kind of cure."""
        ways = itertools.product(dict.fromkeys((start.ranges, *RANGES)), dict.fromkeys((start.equalize, True)))
        free = self._most_promising(dataclasses.replace(start, ranges=r, equalize=e) for r, e in ways) or [start]
        yield [free]
        base, groups = free[0], self._worst_places(free[0])
        if base.activations != "int16":
            named = (tuple(sorted({*base.int16_modules, *names} - {*base.cpu_modules})) for names in groups)
            some = self._most_promising(dataclasses.replace(base, int16_modules=names) for names in named)
            yield [some, self._most_promising([dataclasses.replace(base, activations="int16", int16_modules=())])]
        named = (
            tuple(sorted({*base.cpu_modules, *names} - {*base.int16_modules})) for names in groups[:GROUPS_ON_THE_CPU]
        )
        yield [self._most_promising(dataclasses.replace(base, cpu_modules=names) for names in named)]

    def _most_promising(self, candidates: Iterable[BuildOptions]) -> list[BuildOptions]:
        """A few, with the best in PyTorch first. It stops at one that clearly keeps the score."""
        scored: list[tuple[float, float, int, BuildOptions]] = []
        for options in candidates:
            if scores := self._screen(options):
                is_enough = self._clearly_keeps(scores)
                lost = -math.inf if is_enough else round(_lost(scores), 1)
                scored.append((lost, scores.errors["converted"] or math.inf, len(scored), options))
                if is_enough:
                    break
        return [options for *_, options in sorted(scored)[:SHORTLIST]]

    def _clearly_keeps(self, scores: Scores) -> bool:
        """With room to spare, since the lowered program rounds a few values differently."""
        required, score = self.asked.required, scores.score["converted"]
        is_enough = required is None or scores.points_between(required, score) <= 0
        return is_enough and _lost(scores) <= self.limit / 5 and not _LOSSES & set(ids_of(blocking(scores.findings)))

    def _screen(self, options: BuildOptions) -> Scores | None:
        if options not in self.screened:
            self.job.progress(f"Scoring in PyTorch: {_described(options)}")
            step = math.ceil(len(self.data.labels) / SCREENING_SAMPLES)
            some = dataclasses.replace(self.data, read=lambda: itertools.islice(self.data.read(), 0, None, step))
            try:
                with self._job_with(options) as job:
                    scores, _ = scoring.score(some, self.task, evaluate.in_pytorch(job, self.chip), silent)
            except MachineError:
                raise
            except LabError:
                return None
            self.screened[options] = _whole(scores)
        return self.screened[options]

    def _worst_places(self, options: BuildOptions) -> list[set[str]]:
        """Ever more modules, the worst first. A tensor gains only if its makers and its readers are named too."""
        with importing():
            from ..accuracy import layer_study
        self.job.progress("Finding the modules that lose most")
        noise: Counter[frozenset[str]] = Counter()
        with self._job_with(options) as job:
            converted = job.converted(self.chip).program
            for sample in itertools.islice(job.recipe.calibration.load(), 0, 10, 9):
                errors = layer_study.study("", converted, sample, None).layer_errors
                for error in errors:
                    # A reader that was parted from its ReLU would be rounded before it, which loses more.
                    fused = (other.module for other in errors if {*other.makers} & {*error.readers})
                    names = {error.module, *error.makers, *error.readers, *fused} - {layer_study.INPUT, "forward"}
                    noise[frozenset(names)] += 10 ** (-error.alone_db / 10)  # type: ignore[assignment]
        worst = [names for names, _ in noise.most_common() if names]
        return [set().union(*worst[:count]) for count in GROUPS if count < 2 * len(worst)]

    def _try_until_one_builds(self, shortlist: list[BuildOptions]) -> None:
        for options in shortlist:
            if options not in self.tried:
                self._try(options)
            if self.tried[options].score is not None:
                return

    def _try(self, options: BuildOptions) -> None:
        try:
            self._evaluated(options)
        except MachineError:
            raise
        except LabError as error:
            why = "it cannot be run" if isinstance(error, CheckFailed) else "it does not build"
            self.tried[options] = Trial(options.cures, _keywords(options), None, None, None, False, (why,))

    def _evaluated(self, options: BuildOptions) -> Evaluation:
        self.job.progress(f"Building and scoring: {_described(options)}")
        with self._job_with(options) as job:
            job.is_a_trial = bool(self.tried)
            result = evaluate.of_model(job, self.data, self.task, self.chip, self.root)
        _whole(result.scores)
        result, checks = self.asked.judged(result, self.job.request)
        errors, report = ids_of(blocking(result.findings)), result.report
        of_the_score = gates.accuracy(result, None, self.asked.required, None).failures
        keeps = not of_the_score and not _LOSSES & set(errors)
        others = [f"it has the error {one}" for one in errors if one not in (*_LOSSES, "over-budget")]
        failures = (*checks.failures, *others) if keeps else ("it loses too much of the score",)
        figures = result.score["lowered"], report.total_ms, report.sram_total_kib
        self.tried[options] = Trial(options.cures, _keywords(options), *figures, keeps, failures)
        return result

    def _job_with(self, options: BuildOptions) -> Job:
        job = self.job.on(self.job.recipe, options)
        job.progress = lambda message: self.job.progress(message) if message.startswith("Scored") else None
        return job

    def _best(self) -> Trial | None:
        good = [trial for trial in self.tried.values() if not trial.failures]
        quickest = min((trial.total_ms or 0 for trial in good), default=0)
        as_quick = (trial for trial in good if (trial.total_ms or 0) <= SAME_TIME * quickest)
        return min(as_quick, key=lambda trial: len(trial.flags), default=None)


def _whole(scores: Scores) -> Scores:
    """Scoring takes an interrupt for a wish to see a part. Here it ends the search."""
    if scores.partial:
        raise KeyboardInterrupt
    return scores


def _lost(scores: Scores) -> float:
    return scores.points_between(scores.score["fp32"], scores.score["converted"])


def _described(options: BuildOptions) -> str:
    return shlex.join(options.cures) or "no cure"


def _keywords(options: BuildOptions) -> dict[str, Any]:
    def named(of: BuildOptions) -> dict[str, Any]:
        modules = {"int16_module": list(of.int16_modules), "cpu_module": list(of.cpu_modules)}
        return {"equalize": of.equalize, "ranges": of.ranges, "activations": of.activations, **modules}

    usual = named(BuildOptions())
    return {name: value for name, value in named(options).items() if value != usual[name]}
