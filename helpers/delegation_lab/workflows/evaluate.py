"""Measuring a program's accuracy on a labelled set, beside that of the models that it came from."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import msgspec
import numpy as np

from ..accuracy import clipping, lowered, score_limits, scoring
from ..core.errors import CheckFailed, LabError
from ..core.files import StrPath
from ..core.process import importing, release_memory
from ..core.progress import Progress, task
from ..core.request import Keywords, Request, check_number
from ..core.results.evaluation import Evaluation, Scores
from ..core.results.findings import errors, ids_of, ranked, unchecked
from ..core.results.program import Port
from ..core.results.report import Report
from ..core.targets import Target
from ..models.builtin.digit_reader import DigitReader
from ..models.data import class_folders, classes, labelled_arrays, tensor_files
from ..models.data import labels as label_forms
from ..models.data.labelled import LabelledSet, Takes
from ..models.recipe import Model, Recipe
from ..pte import files, judging
from . import cache, gates, inputs, keys
from .artifacts import output_root, publish
from .check import inspect
from .gates import check_all
from .job import Built, Job

if TYPE_CHECKING:
    from torch.export import ExportedProgram

_FORMS = "Give a folder with a folder for each class, an .npz file with an array for each input and `labels`"


def evaluate(
    model: Model | StrPath,
    data: Any = None,
    target: Target | str | None = None,
    *,
    fp32: bool = False,
    out: StrPath | None = None,
    use_cache: bool = True,
    progress: Progress | None = None,
    max_accuracy_drop: float | None = None,
    **keywords: Unpack[Keywords],
) -> Evaluation:
    """Top-1 accuracy of the FP32 model, the converted model and the lowered program's own commands.

    `data` is a folder of class folders, an .npz file, or a pair (samples, labels). `model` may also be the path of
    anybody's .pte; or "digits", which is lesson 6's classifier and brings its own data. An interrupt returns what was
    done so far, marked `partial`. Losing over `max_accuracy_drop` points (5 by default) is an error.
    """
    request = gates.requested(keywords, fp32)
    baseline = request.gates.baseline
    check_number("max_accuracy_drop", max_accuracy_drop)

    with task(progress) as step:
        if isinstance(model, str | os.PathLike) and model != "digits":
            gates.refuse_for_a_file(target=target, fp32=fp32, max_accuracy_drop=max_accuracy_drop, **keywords)
            result = _of_file(model, data, request, step)
        else:
            chip, root = request.target(target), output_root(out)
            subject = DigitReader() if isinstance(model, str) else model
            with Job.of(subject, request, use_cache, step) as job:
                if model == "digits" and data is None:
                    result = _of_the_digits(job, chip, root)
                else:
                    result = _of_model(job, data, chip, root, max_accuracy_drop)
        limit = gates.DEFAULT_ACCURACY_DROP if max_accuracy_drop is None else max_accuracy_drop
        findings = (*result.scores.findings, *score_limits.accuracy_lost(result, limit))
        scores = dataclasses.replace(result.scores, findings=findings)
        result = dataclasses.replace(result, scores=scores, allow=request.gates.allow)
        checks, of_the_score = check_all(request, [result]), gates.accuracy(result, max_accuracy_drop, baseline)
        checks.failures += of_the_score.failures
        what = f"{result.report.name}, evaluated{' in part' if result.partial else ''}"
        step.done(what, result.cached, (*checks.notes, *of_the_score.notes))
    gates.enforce(checks, result)
    return result


def _of_model(job: Job, data: Any, chip: Target, root: Path, max_accuracy_drop: float | None) -> Evaluation:
    baseline = job.request.gates.baseline
    if job.is_uncalibrated:
        raise gates.needs_calibration(job.recipe.name, "a measure of its accuracy")
    if job.recipe.already_quantized and max_accuracy_drop is not None and not (baseline and baseline.score):
        raise LabError(
            f"--max-accuracy-drop compares with FP32, and {job.recipe.name} came quantized. Leave it out, or "
            "give the float model."
        )
    samples, matched = _matched(job, data)  # first, so that a set that does not fit costs no build
    build = job.built(chip)
    report = publish(build, root)
    with _failing_if_it_cannot_run(report):
        return Evaluation(report, _scored(job, build, chip, samples, matched))


@contextmanager
def _failing_if_it_cannot_run(report: Report) -> Iterator[None]:
    try:
        yield
    except lowered.CannotRun as error:
        report = dataclasses.replace(report, findings=ranked([*(report.findings or ()), error.finding]))
        ids = ", ".join(ids_of(errors(report.findings)))
        raise CheckFailed([f"the program cannot be run ({ids}), so it has no score"], report) from error


def _labelled_set(given: Any, takes: Takes) -> LabelledSet:
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        if path.is_dir():
            return class_folders.read(path, takes)
        if path.exists() and path.suffix.lower() != ".npz":
            raise LabError(f"`{path}` is not a labelled set. {_FORMS}.")
        return labelled_arrays.from_npz(path, takes)
    if isinstance(given, tuple) and len(given) > 1:
        names = takes.names if len(takes.names) == len(given) - 1 else tensor_files.numbered(len(given) - 1)
        given = dict(zip([*names, "labels"], given, strict=True))
    if not isinstance(given, Mapping):
        raise LabError(f"The labelled set is a {type(given).__name__}. {_FORMS}, or a pair (samples, labels).")
    return labelled_arrays.from_arrays({key: _stacked(value) for key, value in given.items()}, takes, Path("your data"))


def _stacked(values: Any) -> np.ndarray:
    return values.detach().cpu().numpy() if hasattr(values, "detach") else np.asarray(values)


def _matched(job: Job, given: Any) -> tuple[LabelledSet, classes.Classes]:
    recipe = job.recipe
    job.progress("Reading the labelled set")
    data = _labelled_set(given, Takes(inputs.ports_of(recipe), recipe.input_names, recipe.image))
    recipe.fetch()
    labels = recipe.labels or (None if recipe.untrained else recipe.default_labels())
    matched = classes.match(data, _outputs_of(recipe.export()), labels)
    release_memory()
    return data, matched


def _scored(job: Job, build: Built, target: Target, data: LabelledSet, matched: classes.Classes) -> Scores:
    recipe = job.recipe
    job.progress("Loading the model")
    graph = job.converted(target) if job.options.quantized else None
    in_pytorch = {} if recipe.already_quantized else {"fp32": _forward(recipe, recipe.export())}
    if graph:
        in_pytorch["converted"] = _forward(recipe, graph.program)
    calibration = recipe.calibration.load() if job.calibrates else ()
    digests = {scoring.digest(tensor_files.as_arrays(sample)) for sample in calibration}
    with lowered.of_build(build.report, build.folder) as program:
        ranges = graph.calibrated if graph and graph.calibrated else clipping.ranges_in(program.host.program)
        versions = scoring.Versions(program, in_pytorch, ranges, recipe.input_names, digests)
        return scoring.score(data, matched, versions, job.progress)


def _outputs_of(program: ExportedProgram) -> list[Port]:
    from ..models import exporting

    wanted = program.graph_signature.user_outputs
    values = {node.name: node.meta.get("val") for node in program.graph.nodes}
    tensors = exporting.tensors([values.get(name) for name in wanted])
    return [Port(str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape), ()) for tensor in tensors]


def _forward(recipe: Recipe, program: ExportedProgram) -> Callable[[Sequence[np.ndarray]], list[np.ndarray]]:
    with importing():
        from ..accuracy.comparing import forward
    module = program.module(check_guards=False)
    return lambda arrays: forward(module, inputs.as_arguments(recipe, arrays))


def _of_the_digits(job: Job, target: Target, root: Path) -> Evaluation:
    """Unlike a user's set, this one never changes. So its scores are cached, and a lesson shows them at once."""
    build = job.built(target)

    def make(folder: Path) -> None:
        scores = _scored(job, build, target, *_matched(job, DigitReader.held_out()))
        scores = dataclasses.replace(scores, data="the held-out digits")
        (folder / "scores.json").write_bytes(msgspec.json.encode(scores))
        if scores.partial or unchecked(scores.findings):
            cache.do_not_keep(folder)

    folder, hit = job.product(keys.key("evaluation", build.report.provenance.key), make)
    scores = msgspec.json.decode((folder / "scores.json").read_bytes(), type=Scores)
    return Evaluation(publish(build, root), scores, hit)


def _of_file(path: StrPath, given: Any, request: Request, progress: Progress) -> Evaluation:
    progress("Checking the program")
    loaded = files.load(path)
    loaded.require_its_constants()
    method = loaded.methods[0]
    ports = judging.ports(method, "input")
    data = _labelled_set(given, Takes(ports, (), inputs.image_of_program(ports, request.data)))
    labels = None if request.data.labels is None else label_forms.from_any(request.data.labels)
    matched = classes.match(data, judging.ports(method, "output"), labels)
    inspection = inspect(loaded, request.cpu_mhz)
    with _failing_if_it_cannot_run(inspection), lowered.of_file(method, inspection.findings or ()) as program:
        versions = scoring.Versions(program, {}, clipping.ranges_in(method))
        return Evaluation(inspection, scoring.score(data, matched, versions, progress))
