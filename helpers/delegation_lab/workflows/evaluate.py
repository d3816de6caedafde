"""Measuring a program's accuracy on a labelled set, beside that of the models that it came from."""

from __future__ import annotations

import dataclasses
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from ..accuracy import clipping, lowered, metrics, score_limits, scoring, tasks
from ..accuracy.tasks import Metric, Task
from ..core import user_files
from ..core.errors import CheckFailed, LabError
from ..core.files import StrPath
from ..core.process import importing, release_memory
from ..core.progress import Progress, task
from ..core.request import Keywords, Request, check_number
from ..core.results.evaluation import Evaluation, Scores
from ..core.results.findings import errors, ids_of, ranked, unchecked
from ..core.results.report import Report
from ..core.targets import Target
from ..models.builtin.digit_reader import DigitReader
from ..models.data import class_folders, labelled_arrays, tensor_files
from ..models.data import labels as label_forms
from ..models.data.labelled import LabelledSet, Takes
from ..models.recipe import Model
from ..pte import files, judging
from . import cache, gates, inputs, keys
from .artifacts import output_root, publish
from .baselines import Gated
from .check import inspect
from .gates import check_all
from .job import Built, Job
from .run import save_outputs_to

_FORMS = "Give a folder with a folder for each class, an .npz file with an array for each input and `labels`"


@dataclass(frozen=True)
class Asked:
    """What `evaluate` and `tune` are asked, beyond a build."""

    metric: Metric | None = None
    max_drop: float | None = None
    required: float | None = None
    saved: Path | None = None  # where the outputs go

    def __post_init__(self) -> None:
        check_number("max_accuracy_drop", self.max_drop)
        if self.required is not None and not (isinstance(self.required, int | float) and math.isfinite(self.required)):
            raise LabError(f"--require-score is {self.required!r}. Give a number.")

    def task(self, data: LabelledSet, takes: Takes, outputs: Any, names: label_forms.Labels | None) -> Task:
        found = tasks.of_set(data, takes, outputs, names, self.metric)
        if found.metric.name in ("top1", "auc") and not 0 <= (self.required or 0) <= 1:
            raise LabError(f"--require-score is {self.required:g}, and this score runs from 0 to 1. For 90%, give 0.9.")
        return found

    def judged(self, result: Evaluation, request: Request) -> tuple[Evaluation, Gated]:
        findings = (*result.scores.findings, *score_limits.accuracy_lost(result, self.max_drop))
        scores = dataclasses.replace(result.scores, findings=findings)
        result = dataclasses.replace(result, scores=scores, allow=request.gates.allow)
        checks = check_all(request, [result])
        of_the_score = gates.accuracy(result, self.max_drop, self.required, request.gates.baseline)
        return result, Gated(checks.failures + of_the_score.failures, checks.notes + of_the_score.notes)


def evaluate(
    model: Model | StrPath,
    data: Any = None,
    target: Target | str | None = None,
    *,
    fp32: bool = False,
    out: StrPath | None = None,
    use_cache: bool = True,
    progress: Progress | None = None,
    metric: str | tasks.Function | None = None,
    max_accuracy_drop: float | None = None,
    require_score: float | None = None,
    save_outputs: StrPath | None = None,
    **keywords: Unpack[Keywords],
) -> Evaluation:
    """The score of the FP32 model, the converted model and the lowered program's own commands.

    `data` is a folder, an .npz file, a pair (samples, labels), or samples alone. `model` may also be the path of
    anybody's .pte. `metric` is "top1", "auc", "mae", or a function of (labels, outputs) that is higher for a better
    model. An interrupt returns what was done so far, marked `partial`.
    """
    request = gates.requested(keywords, fp32)
    read = [model, data, *keywords.values()]
    saved = user_files.named_output(save_outputs, "--save-outputs", ".npz", read) if save_outputs else None
    asked = Asked(metrics.named(metric), max_accuracy_drop, require_score, saved)
    with task(progress) as step:
        if isinstance(model, str | os.PathLike) and model != "digits":
            gates.refuse_for_a_file(target=target, fp32=fp32, max_accuracy_drop=max_accuracy_drop, **keywords)
            result = _of_file(model, data, request, asked, step)
        else:
            chip, root = request.target(target), output_root(out)
            subject = DigitReader() if isinstance(model, str) else model
            with Job.of(subject, request, use_cache, step) as job:
                if model == "digits" and data is None and not (asked.metric or saved):
                    result = _of_the_digits(job, chip, root)
                else:
                    given = DigitReader.held_out() if model == "digits" and data is None else data
                    result = of_model(job, *matched(job, given, asked), chip, root, saved)
        result, checks = asked.judged(result, request)
        step.done(
            f"{result.report.name}, evaluated{' in part' if result.partial else ''}", result.cached, tuple(checks.notes)
        )
    gates.enforce(checks, result)
    return result


def matched(job: Job, given: Any, asked: Asked) -> tuple[LabelledSet, Task]:
    """Call this first, so that a set that does not fit costs no build."""
    recipe, baseline = job.recipe, job.request.gates.baseline
    if job.is_uncalibrated:
        raise gates.needs_calibration(recipe.name, "a measure of its accuracy")
    if recipe.already_quantized and asked.max_drop is not None and not (baseline and baseline.score):
        raise LabError(
            f"--max-accuracy-drop compares with FP32, and {recipe.name} came quantized. Leave it out, or give the "
            "float model."
        )
    if asked.saved:
        user_files.check_not_read(asked.saved, "--save-outputs", recipe.files)
    job.progress("Reading the set")
    takes = inputs.takes_of(recipe)
    data = _labelled_set(given, takes)
    recipe.fetch()
    with importing():
        from ..models.exporting import output_ports
    names = recipe.labels or (None if recipe.untrained else recipe.default_labels())
    found = asked.task(data, takes, output_ports(recipe.export()), names)
    release_memory()
    return data, found


def of_model(
    job: Job, data: LabelledSet, task: Task, chip: Target, root: Path, saved: Path | None = None
) -> Evaluation:
    build = job.built(chip)
    report = publish(build, root)
    with _failing_if_it_cannot_run(report):
        return Evaluation(report, _scored(job, build, chip, data, task, saved))


def in_pytorch(job: Job, target: Target) -> scoring.Versions:
    """The versions that need no lowering."""
    with importing():
        from ..accuracy.comparing import on_arrays
    recipe = job.recipe
    job.progress("Loading the model")
    graph = job.converted(target) if job.options.quantized else None
    programs = {"fp32": None if recipe.already_quantized else recipe.export(), "converted": graph and graph.program}
    example = inputs.as_arguments(recipe, inputs.takes_of(recipe).example)
    calls = {
        way: on_arrays(program.module(check_guards=False), example) for way, program in programs.items() if program
    }
    samples = recipe.calibration.sequences or recipe.calibration.load() if job.calibrates else ()
    digests = {scoring.digest(tensor_files.as_arrays(sample)) for sample in samples}
    return scoring.Versions(calls, recipe.links, graph.calibrated if graph else {}, None, recipe.input_names, digests)


def _scored(job: Job, build: Built, target: Target, data: LabelledSet, task: Task, saved: Path | None = None) -> Scores:
    versions = in_pytorch(job, target)
    count = len(next(iter(versions.calls.values()))(inputs.takes_of(job.recipe).example))
    with lowered.of_build(build.report, build.folder) as program:
        calls = {**versions.calls, "lowered": program.giving(count)}
        ranges = versions.ranges or clipping.ranges_in(program.host.program)
        versions = dataclasses.replace(versions, calls=calls, ranges=ranges, host=program.host)
        return _saving(data, task, versions, job.progress, saved)


def _saving(
    data: LabelledSet, task: Task, versions: scoring.Versions, progress: Progress, saved: Path | None
) -> Scores:
    scores, outputs = scoring.score(data, task, versions, progress, keeps_outputs=saved is not None)
    if saved and not scores.partial:
        save_outputs_to(saved, outputs)
    return scores


@contextmanager
def _failing_if_it_cannot_run(report: Report) -> Iterator[None]:
    try:
        yield
    except lowered.CannotRun as error:
        report = dataclasses.replace(report, findings=ranked([*(report.findings or ()), error.finding]))
        ids = ", ".join(ids_of(errors(report.findings)))
        raise CheckFailed([f"the program cannot be run ({ids}), so it has no score"], report) from error


def _labelled_set(given: Any, takes: Takes) -> LabelledSet:
    path, names = Path("your data"), takes.data_names
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        if path.is_dir():
            return class_folders.read(path, takes)
        if path.suffix.lower() == ".npz" or not path.exists():
            return labelled_arrays.from_npz(path, takes)
        if not tensor_files.is_tensor_file(path):
            raise LabError(f"`{path}` is not a labelled set. {_FORMS}.")
        given = tensor_files.load(path, "set of samples")
    if isinstance(given, tuple) and len(given) in (len(names), len(names) + 1):
        given = dict(zip([*names, "labels"], given, strict=False))
    elif hasattr(given, "shape") or (isinstance(given, list) and given and all(hasattr(x, "shape") for x in given)):
        given = {names[0]: given}
    if not isinstance(given, Mapping):
        raise LabError(f"The labelled set is a {type(given).__name__}. {_FORMS}, or a pair (samples, labels).")
    return labelled_arrays.from_arrays({key: _stacked(value) for key, value in given.items()}, takes, path)


def _stacked(values: Any) -> np.ndarray:
    return values.detach().cpu().numpy() if hasattr(values, "detach") else np.asarray(values)


def _of_the_digits(job: Job, target: Target, root: Path) -> Evaluation:
    """Unlike a user's set, this one never changes. So its scores are cached, and a lesson shows them at once."""
    build = job.built(target)

    def measure() -> Scores:
        scores = _scored(job, build, target, *matched(job, DigitReader.held_out(), Asked()))
        return dataclasses.replace(scores, data="the held-out digits")

    def is_whole(scores: Scores) -> bool:
        return not (scores.partial or unchecked(scores.findings))

    key = keys.key("evaluation", build.report.provenance.key)
    scores, hit = cache.remembered(key, Scores, measure, job.progress, job.use_cache, is_whole)
    return Evaluation(publish(build, root), scores, hit)


def _of_file(path: StrPath, given: Any, request: Request, asked: Asked, progress: Progress) -> Evaluation:
    progress("Checking the program")
    loaded = files.load(path)
    loaded.require_its_constants()
    method = loaded.methods[0]
    takes = inputs.takes_of_program(method, request.data)
    data = _labelled_set(given, takes)
    names = None if request.data.labels is None else label_forms.from_any(request.data.labels)
    found = asked.task(data, takes, judging.ports(method, "output"), names)
    inspection = inspect(loaded, request.cpu_mhz)
    with _failing_if_it_cannot_run(inspection), lowered.of_file(method, inspection.findings or ()) as program:
        versions = scoring.Versions({"lowered": program}, takes.links, clipping.ranges_in(method), program.host)
        return Evaluation(inspection, _saving(data, found, versions, progress, asked.saved))
