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

from ..accuracy import clipping, lowered
from ..accuracy.host import Host
from ..models.recipe import Model
from ..pte import files, interfaces, judging
from ..results.findings import Finding, unchecked
from ..results.report import Report
from ..results.run import Outcome, Run, indices_as_labels, top5
from ..settings.request import Keywords
from ..settings.targets import Target
from ..support.errors import LabError
from ..support.files import StrPath, is_one_of, write_atomically
from ..support.progress import Progress, task
from ..support.quiet import importing
from . import cache, gating, inputs, keys
from .artifacts import output_root, publish
from .check import inspect
from .job import Job, with_job
from .study_layers import layer_study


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
    request = gating.requested(keywords, fp32)

    def work(job: Job) -> Run:
        if save_outputs:
            _outputs_file(save_outputs, job.recipe.files)
        chip, root = request.target(target), output_root(out)
        study = layer_study(job, input, chip)[0] if layers else None
        return dataclasses.replace(run_job(job, input, chip, root), layers=study)

    saved = _outputs_file(save_outputs, [input]) if save_outputs else None
    with task(progress) as step:
        if isinstance(model, str | os.PathLike):
            gating.refuse_for_a_file(target=target, fp32=fp32, layers=layers, **keywords)
            result, notes = _run_file(model, input, request.cpu_mhz, step), tuple[str, ...]()
        else:
            request.target(target)  # so that a bad one is reported before the model is exported
            result = with_job(model, request, use_cache, step, work)
            notes = result.build.provenance.notes
        if saved:
            _save(result.outputs, saved)
        checks = gating.checked(request, [result])
        step.done(f"{result.report.name}, run on the host", result.cached, (*notes, *checks.notes))
    gating.enforce(checks, result)
    return result


def run_job(job: Job, given: Any, target: Target, root: Path) -> Run:
    recipe = job.recipe
    fed = inputs.for_model(recipe, given)
    arrays = fed.arrays
    build = job.built(target)
    report = publish(build, root)

    def make(folder: Path) -> None:
        job.progress("Loading the model")
        recipe.fetch()
        with importing():
            from ..accuracy import comparing
        graph = job.converted(target) if job.options.quantized else None
        converted, calibrated = (graph.program, graph.calibrated) if graph else (None, {})
        job.progress("Running the model in PyTorch")
        expected = comparing.in_pytorch(None if recipe.already_quantized else recipe.export(), converted, fed.arguments)
        del graph, converted
        labels = None if recipe.untrained else recipe.labels or recipe.default_labels()
        outcome, outputs, host = comparing.against_the_program(
            *expected, build.folder, report, arrays, labels, job.progress
        )
        clipped = clipping.findings(arrays, calibrated or clipping.ranges_in(host.program), recipe.input_names)
        outcome = dataclasses.replace(outcome, findings=(*clipped, *_located(outcome, job, fed, target, report, host)))
        (folder / "labels.json").write_bytes(msgspec.json.encode(labels))
        np.savez(folder / "outputs.npz", *outputs)
        (folder / "outcome.json").write_bytes(msgspec.json.encode(outcome))
        if unchecked(outcome.findings):
            cache.do_not_keep(folder)

    folder, hit = job.product(keys.key("run", report.provenance.key, fed.digest, recipe.labels, recipe.untrained), make)
    outcome = msgspec.json.decode((folder / "outcome.json").read_bytes(), type=Outcome)
    labels = msgspec.json.decode((folder / "labels.json").read_bytes())
    with np.load(folder / "outputs.npz") as saved:
        return Run(
            report, fed.description, outcome, hit, fed.picture, arrays, tuple(saved.values()), labels and tuple(labels)
        )


def _located(
    outcome: Outcome, job: Job, fed: inputs.Input, target: Target, report: Report, host: Host
) -> tuple[Finding, ...]:
    """The run's findings, with the place where a disagreement starts."""
    from ..accuracy import locating, verdict

    if not any(finding.id == verdict.DISAGREES for finding in outcome.findings):
        return outcome.findings
    model, module = job.converted(target).program, None
    if any(finding.id == interfaces.ID for finding in report.findings or ()):
        said = "Mend the interface-mismatch first: it is the likely cause."
    elif source := locating.first_module(model, fed.arguments, target, job.progress):
        module = source.module
        said = f"The first module to differ is {source.where}: the model agrees up to there. Write it another way."
    elif number := locating.first_region(model, fed.arguments, [region.results for region in host.regions.values()]):
        said = f"The first region to differ is region {number}. `delegation-lab commands` lists its modules."
    else:
        said = "No module or region could be found to differ by itself. Try another target, or an FVP or a board."
    return tuple(
        dataclasses.replace(found, message=f"{found.message} {said}", module=module)
        if found.id == verdict.DISAGREES
        else found
        for found in outcome.findings
    )


def _run_file(path: StrPath, given: Any, cpu_mhz: float | None, progress: Progress) -> Run:
    progress("Checking the program")
    loaded = files.load(path)
    loaded.require_its_constants()
    fed = inputs.for_program(judging.ports(loaded.methods[0], "input"), given)
    inspection = inspect(loaded, cpu_mhz)
    progress("Running the program on this computer")
    with lowered.of_file(loaded.methods[0]) as program:
        outputs = program(fed.arrays)
    top = top5(outputs, indices_as_labels(outputs))
    outcome = Outcome(
        vs_fp32=None,
        vs_int8=None,
        int8_vs_fp32=None,
        top5={"lowered": top} if top else {},
        stood_in=tuple(program.host.stood_in),
        findings=(*clipping.findings(fed.arrays, clipping.ranges_in(loaded.methods[0])), *program.host.findings),
        nudged_cosine=None,
    )
    return Run(inspection, fed.description, outcome, False, fed.picture, fed.arrays, tuple(outputs))


def _outputs_file(given: StrPath, sources: Sequence[Any]) -> Path:
    """Checked before the slow work."""
    path = Path(given).expanduser()
    if path.suffix.lower() != ".npz" or path.is_dir():
        raise LabError(f"--save-outputs writes an .npz file, and `{path}` is not one. Name a file that ends in .npz.")
    if is_one_of(path, [Path(source).expanduser() for source in sources if isinstance(source, str | os.PathLike)]):
        raise LabError(f"`{path}` is read by this run, and would be lost. Give --save-outputs another name.")
    output_root(path.parent)
    return path


def _save(outputs: Sequence[np.ndarray], path: Path) -> None:
    data, named = io.BytesIO(), {f"output_{number}": array for number, array in enumerate(outputs)}
    np.savez(data, allow_pickle=False, **named)
    write_atomically(path, data.getvalue())
