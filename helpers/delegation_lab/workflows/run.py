"""Running a build on this computer. The result is cached, as the build is."""

from __future__ import annotations

import dataclasses
import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

import msgspec
import numpy as np

from ..accuracy import clipping, losses, lowered
from ..accuracy.host import Host
from ..core import state, user_files
from ..core.errors import LabError
from ..core.files import StrPath, write_atomically
from ..core.process import importing, release_memory
from ..core.progress import Progress, task
from ..core.request import Keywords, Request
from ..core.results.findings import NOT_CHECKED, Finding, errors, unchecked
from ..core.results.program import Port
from ..core.results.report import Report
from ..core.results.run import Outcome, Run, are_scores, indices_as_labels, top5
from ..core.targets import Target
from ..models.data import labels as label_forms
from ..models.recipe import Model
from ..pte import files, interfaces, judging
from . import cache, gates, inputs, keys
from .artifacts import output_root, publish
from .check import inspect
from .gates import check_all
from .job import Built, Job
from .study import layer_study


def run(
    model: Model | StrPath,
    input: Any = None,
    target: Target | str | None = None,
    *,
    fp32: bool = False,
    out: StrPath | None = None,
    use_cache: bool = True,
    progress: Progress | None = None,
    layers: bool = False,
    save_outputs: StrPath | None = None,
    **keywords: Unpack[Keywords],
) -> Run:
    """Build `model`, run the lowered program on the host, and compare it with FP32 and INT8.

    `model` may also be the path of anybody's .pte, which is run as it is. `input` is an image file, a sample photo
    ("cat", "coffee", "rocket"), tensors, or a file of them. The default is the cat, or your own model's example
    inputs. `layers` adds the quantization error by module. `save_outputs` is an .npz file to write.
    """
    request = gates.requested(keywords, fp32)
    read = [model, input, *keywords.values()]
    saved = user_files.named_output(save_outputs, "--save-outputs", ".npz", read) if save_outputs else None
    with task(progress) as step:
        if isinstance(model, str | os.PathLike):
            gates.refuse_for_a_file(target=target, fp32=fp32, layers=layers, **keywords)
            result, notes = _run_file(model, input, request, step), tuple[str, ...]()
        else:
            chip, root = request.target(target), output_root(out)
            with Job.of(model, request, use_cache, step) as job:
                if saved:
                    user_files.check_not_read(saved, "--save-outputs", job.recipe.files)
                study = layer_study(job, input, chip)[0] if layers else None
                result = dataclasses.replace(_run_model(job, input, chip, root), layers=study)
            notes = result.report.provenance.notes
        links = result.report.provenance.state if result.report.source else request.data.state
        result = dataclasses.replace(result, state=links, allow=request.gates.allow)
        if saved and result.outputs:
            save_outputs_to(saved, result.outputs)
        checks = check_all(request, [result])
        step.done(f"{result.report.name}, run on the host", result.cached, (*notes, *checks.notes))
    gates.enforce(checks, result)
    return result


def _run_model(job: Job, given: Any, target: Target, root: Path) -> Run:
    """An example input is often random. If a program fails on one that is unlike its data, that proves nothing."""
    fed = inputs.for_model(job.recipe, given)  # first, so that a bad input costs no build
    build = job.built(target)
    result = _run_input(job, build, fed, target, root)
    is_example = given is None and job.recipe.example_inputs is not None and not job.recipe.links
    has_lost = any(finding.id in losses.IDS for finding in errors(result.outcome.findings))
    if not (is_example and has_lost and result.outcome.unlike_calibration) or job.is_uncalibrated:
        return result
    sample = next(iter(job.recipe.calibration.load()))
    if inputs.Input("", sample).digest == fed.digest:
        return result
    result = _run_input(job, build, inputs.Input("the first calibration sample", sample), target, root)
    message = (
        "The example inputs are unlike the calibration data, and the program is far from FP32 on them. So a "
        "calibration sample was run instead, which is no independent test. Give a real input, with --input or --image."
    )
    findings = (*result.outcome.findings, Finding(NOT_CHECKED, "warning", message))
    return dataclasses.replace(result, outcome=dataclasses.replace(result.outcome, findings=findings))


def _run_input(job: Job, build: Built, fed: inputs.Input, target: Target, root: Path) -> Run:
    recipe, report = job.recipe, publish(build, root)

    def make(folder: Path) -> None:
        job.progress("Loading the model")
        recipe.fetch()
        known = None if recipe.untrained else recipe.labels or recipe.default_labels()
        labels = known.names if known else None
        try:
            outcome, outputs = _compared(job, fed, target, build, labels)
        except lowered.CannotRun as error:
            outcome, outputs = Outcome((error.finding,)), []
        (folder / "labels.json").write_bytes(msgspec.json.encode(labels))
        np.savez(folder / "outputs.npz", *outputs)
        (folder / "outcome.json").write_bytes(msgspec.json.encode(outcome))
        if unchecked(outcome.findings) or not outputs:
            cache.do_not_keep(folder)

    folder, hit = job.product(keys.key("run", report.provenance.key, fed.digest, recipe.labels, recipe.untrained), make)
    outcome = msgspec.json.decode((folder / "outcome.json").read_bytes(), type=Outcome)
    labels = msgspec.json.decode((folder / "labels.json").read_bytes())
    with np.load(folder / "outputs.npz") as saved:
        outputs = tuple(saved.values())
    return _result(report, fed, outcome, outputs, labels and tuple(labels), hit)


def _result(
    report: Report,
    fed: inputs.Input,
    outcome: Outcome,
    outputs: Sequence[np.ndarray] = (),
    labels: tuple[str, ...] | None = None,
    cached: bool = False,
) -> Run:
    arrays = fed.arrays, tuple(outputs)
    return Run(report, fed.description, outcome, cached, fed.picture, *arrays, labels, preprocessing=fed.preprocessing)


def _compared(
    job: Job, fed: inputs.Input, target: Target, build: Built, labels: Sequence[str] | None
) -> tuple[Outcome, list[np.ndarray]]:
    """The comparison of the three versions, and the lowered program's own outputs."""
    recipe = job.recipe
    with importing():
        from ..accuracy import comparing
    graph = job.converted(target) if job.options.quantized else None
    converted, calibrated = (graph.program, graph.calibrated) if graph else (None, {})
    job.progress("Running the model in PyTorch")
    expected = comparing.in_pytorch(
        None if recipe.already_quantized else recipe.export(), converted, fed.arguments, recipe.links
    )
    del graph, converted
    release_memory()
    job.progress("Running the lowered program on this computer")
    with lowered.of_build(build.report, build.folder) as program:
        outputs = state.rolled(program.giving(expected.count), recipe.links, fed.arrays)
    ranges = calibrated or clipping.ranges_in(program.host.program)
    of_the_input = clipping.unlike_calibration(fed.arrays, ranges, recipe.input_names)
    outcome = comparing.outcome(outputs, expected, program.host, labels, of_the_input)
    clipped = clipping.findings(fed.arrays, ranges, recipe.input_names)
    findings = (*clipped, *_located(outcome, job, fed, target, build.report, program.host))
    return dataclasses.replace(outcome, findings=findings), outputs


def _located(
    outcome: Outcome, job: Job, fed: inputs.Input, target: Target, report: Report, host: Host
) -> tuple[Finding, ...]:
    """The run's findings, with the place where a disagreement starts."""
    from ..accuracy import locating, verdict

    if not any(finding.id == verdict.DISAGREES for finding in outcome.findings):
        return outcome.findings
    model, arguments, module = job.converted(target).program, inputs.one_call(job.recipe, fed), None
    if any(finding.id == interfaces.ID for finding in report.findings or ()):
        said = "Fix the interface-mismatch first: it is the likely cause."
    elif source := locating.first_module(model, arguments, target, job.progress):
        module = source.module
        said = f"The first module to differ is {source.where}: the model agrees up to there. Write it another way."
    elif number := locating.first_region(model, arguments, [region.results for region in host.regions.values()]):
        said = f"The first region to differ is region {number}. `delegation-lab commands` lists its modules."
    else:
        said = "No module or region could be found to differ by itself. Try another target, or an FVP or a board."
    return tuple(
        dataclasses.replace(found, message=f"{found.message} {said}", module=module)
        if found.id == verdict.DISAGREES
        else found
        for found in outcome.findings
    )


def _run_file(path: StrPath, given: Any, request: Request, progress: Progress) -> Run:
    progress("Checking the program")
    loaded = files.load(path)
    loaded.require_its_constants()
    fed = inputs.for_program(inputs.takes_of_program(loaded.methods[0], request.data), given)
    labels = _labels_of_program(judging.ports(loaded.methods[0], "output"), request.data.labels)
    inspection = inspect(loaded, request.cpu_mhz)
    progress("Running the program on this computer")
    try:
        with lowered.of_file(loaded.methods[0], inspection.findings or ()) as program:
            outputs = state.rolled(program, request.data.state, fed.arrays)
    except lowered.CannotRun as error:
        return _result(inspection, fed, Outcome((error.finding,)))
    top = top5(outputs, labels or indices_as_labels(outputs))
    outcome = Outcome(
        findings=(*clipping.findings(fed.arrays, clipping.ranges_in(loaded.methods[0])), *program.host.findings),
        top5={"lowered": top} if top else {},
        stood_in=tuple(program.host.stood_in),
    )
    return _result(inspection, fed, outcome, outputs, labels)


def _labels_of_program(outputs: Sequence[Port], given: Any) -> tuple[str, ...] | None:
    if given is None:
        return None
    names = label_forms.from_any(given).names
    if not any(are_scores(port.shape, len(names)) for port in outputs):
        raise LabError(
            f"There are {len(names)} labels, but the program returns {'; '.join(map(str, outputs))}. Give one label "
            "for each class score, or leave --labels out."
        )
    return names


def save_outputs_to(path: Path, outputs: Sequence[np.ndarray]) -> None:
    data, named = io.BytesIO(), {f"output_{number}": array for number, array in enumerate(outputs)}
    np.savez(data, allow_pickle=False, **named)
    write_atomically(path, data.getvalue())
