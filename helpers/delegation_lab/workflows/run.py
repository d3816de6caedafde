"""Running a build on this computer. The result is cached, as the build is."""

from __future__ import annotations

import dataclasses
import hashlib
import io
import os
from pathlib import Path
from typing import Any, Unpack

import msgspec
import numpy as np

from ..models.data import photos
from ..models.data.images import open_image
from ..models.recipe import Model, Recipe
from ..results.findings import unchecked
from ..results.run import Outcome, Run
from ..results.study import LayerStudy
from ..settings.request import Keywords
from ..settings.targets import Target
from ..support.errors import LabError
from ..support.files import StrPath, existing_file
from ..support.progress import Progress, task
from ..support.quiet import importing
from . import cache, gating, keys
from .artifacts import output_root, publish
from .job import Job, with_job


def run(
    model: Model,
    input: Any = None,
    target: Target | str | None = None,
    *,
    fp32: bool = False,
    out: StrPath | None = None,
    use_cache: bool = True,
    progress: Progress | None = None,
    layers: bool = False,
    **keywords: Unpack[Keywords],
) -> Run:
    """Build `model`, run the lowered program on the host, and compare it with FP32 and INT8.

    `input` is an image file, a sample photo ("cat", "coffee", "rocket"), or tensors. The default is
    the cat, or your own model's example inputs. `layers` adds the quantization error by module.
    """
    request = gating.requested(keywords, fp32)
    chip, root = request.target(target), output_root(out)

    def work(job: Job) -> Run:
        study = _layers(job, input, chip)[0] if layers else None
        return dataclasses.replace(run_job(job, input, chip, root), layers=study)

    with task(progress) as step:
        result = with_job(model, request, use_cache, step, work)
        checks = gating.checked(request, [result])
        step.done(
            f"{result.report.name}, run on the host", result.cached, (*result.report.provenance.notes, *checks.notes)
        )
    gating.enforce(checks, result)
    return result


def study_layers(
    model: Model,
    input: Any = None,
    target: Target | str | None = None,
    *,
    progress: Progress | None = None,
    **keywords: Unpack[Keywords],
) -> LayerStudy:
    """Where quantization loses accuracy on `input`, by module. Nothing is lowered."""
    request = gating.requested(keywords)
    chip = request.target(target)
    with task(progress) as step:
        study, cached = with_job(model, request, True, step, lambda job: _layers(job, input, chip))
        step.done(f"Study of the layers of {study.subject}", cached)
    return study


def _layers(job: Job, given: Any, target: Target) -> tuple[LayerStudy, bool]:
    if not job.options.quantized:
        raise LabError("--layers measures what quantization loses, and --fp32 quantizes nothing. Leave one out.")
    recipe, (_, inputs, _) = job.recipe, _input(job.recipe, given)

    def make(folder: Path) -> None:
        converted = job.converted(target).program
        with importing():
            from ..accuracy import comparing, layer_study
        job.progress("Quantizing one module at a time")
        fp32 = comparing.forward(recipe.export().module(check_guards=False), inputs) if job.calibrates else None
        (folder / "layers.json").write_bytes(msgspec.json.encode(layer_study.study("", converted, inputs, fp32)))

    folder, hit = job.product(keys.key("layers", job.converted_key(target), _as_arrays(inputs)[1]), make)
    study = msgspec.json.decode((folder / "layers.json").read_bytes(), type=LayerStudy)
    return dataclasses.replace(study, subject=recipe.name), hit


def run_job(job: Job, given: Any, target: Target, root: Path) -> Run:
    recipe = job.recipe
    description, inputs, picture = _input(recipe, given)
    arrays, digest = _as_arrays(inputs)
    build = job.built(target)
    report = publish(build, root)

    def make(folder: Path) -> None:
        job.progress("Loading the model")
        recipe.fetch()
        with importing():
            from ..accuracy import comparing
        converted = job.converted(target).program if job.options.quantized else None
        job.progress("Running the model in PyTorch")
        expected = comparing.in_pytorch(None if recipe.already_quantized else recipe.export(), converted, inputs)
        del converted
        labels = None if recipe.untrained else recipe.labels or recipe.default_labels()
        outcome, outputs = comparing.against_the_program(*expected, build.folder, report, arrays, labels, job.progress)
        (folder / "labels.json").write_bytes(msgspec.json.encode(labels))
        np.savez(folder / "outputs.npz", *outputs)
        (folder / "outcome.json").write_bytes(msgspec.json.encode(outcome))
        if unchecked(outcome.findings):
            cache.do_not_keep(folder)

    folder, hit = job.product(keys.key("run", report.provenance.key, digest, recipe.labels, recipe.untrained), make)
    outcome = msgspec.json.decode((folder / "outcome.json").read_bytes(), type=Outcome)
    labels = msgspec.json.decode((folder / "labels.json").read_bytes())
    with np.load(folder / "outputs.npz") as saved:
        return Run(report, description, outcome, hit, picture, arrays, tuple(saved.values()), labels and tuple(labels))


def _input(recipe: Recipe, given: Any) -> tuple[str, tuple[Any, ...], bytes | None]:
    """A description, the arguments, and the picture if there is one."""
    if given is None and recipe.example_inputs is not None:
        return "the example inputs", recipe.example_inputs, None
    if given is not None and not isinstance(given, str | os.PathLike):
        with importing():
            from ..models import exporting
            from ..models.own import own_inputs
        example = recipe.example_inputs
        if example is None and recipe.preprocessing:
            example = exporting.as_inputs(np.zeros(recipe.preprocessing.shape, np.float32))
        return "your input", own_inputs.matching(given, example or (), "The input"), None
    if recipe.preprocessing is None:
        raise LabError(f"{recipe.name} does not take one image. Leave the image out, or give tensors.")
    name = os.fspath(given or "cat")
    if photo := photos.HELD_OUT.get(name.lower()):
        path, description = photo.path, f"the {name} photo ({photo.credit})"
    else:
        path, description = existing_file(name, "image"), Path(name).name
    crop, picture = recipe.preprocessing.crop(open_image(path)), io.BytesIO()
    crop.save(picture, "JPEG", quality=85)
    return description, (recipe.preprocessing.array(crop),), picture.getvalue()


def _as_arrays(inputs: tuple[Any, ...]) -> tuple[tuple[np.ndarray, ...], str]:
    """The input tensors as arrays, and their digest. A photo's array needs no torch."""
    if not isinstance(inputs[0], np.ndarray):
        from ..models.exporting import tensors

        inputs = tuple(tensor.numpy() for tensor in tensors(inputs))
    return inputs, hashlib.sha256(b"".join(array.tobytes() for array in inputs)).hexdigest()
