"""What quantization costs: by the choice of calibration data, and by module. The results are cached."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, Literal, Unpack

from ..core.errors import LabError
from ..core.files import file_digest
from ..core.process import importing
from ..core.progress import Progress, task
from ..core.request import Keywords
from ..core.results.study import LayerStudy, Study
from ..core.targets import Target
from ..models.builtin import digit_reader
from ..models.data import photos
from ..models.recipe import Model, Recipe, recipe_of
from . import cache, gates, inputs, keys
from .job import Job


def study_calibration(subject: Model | Literal["digits"], *, progress: Progress | None = None) -> Study:
    """Calibrate on noise, on one image and on many, and score each on data kept apart.

    `subject` is "digits" (accuracy on labelled data), or any model (cosine against FP32): on the
    samples that you gave it, or for an image model without them on the sample photos.
    """
    with task(progress) as step:
        study = _on_digits(step) if subject == "digits" else _on_model(recipe_of(subject), step)
        step.done(f"Calibration study of {study.subject}", study.cached)
    return study


def _on_digits(step: Progress) -> Study:
    data = digit_reader.data_file()

    def measure() -> Study:
        step("Loading ExecuTorch")
        with importing():
            from ..accuracy import calibration_study
        return calibration_study.on_digits(data, step)

    return _cached(file_digest(data), measure, step)


def _on_model(recipe: Recipe, step: Progress) -> Study:
    if recipe.already_quantized:
        raise LabError(f"{recipe.name} is already quantized, so there is nothing to calibrate. Give the float model.")
    preprocessing = recipe.image.preprocessing() if recipe.image and recipe.calibration.own_tensors < 4 else None

    def measure() -> Study:
        recipe.fetch()
        step("Loading ExecuTorch")
        with importing():
            from ..accuracy import calibration_study
        return (
            calibration_study.on_photos(recipe, preprocessing, step)
            if preprocessing
            else calibration_study.on_samples(recipe, step)
        )

    files = [file_digest(photo.path) for photo in (photos.FOR_CALIBRATION | photos.HELD_OUT).values()]
    return _cached(
        [recipe.name, recipe.identity, recipe.untrained, repr(preprocessing), files, recipe.calibration.identity],
        measure,
        step,
    )


def _cached(identity: object, measure: Callable[[], Study], step: Progress) -> Study:
    found, hit = cache.remembered(keys.key("study", identity), Study, measure, step)
    return dataclasses.replace(found, cached=hit)


def study_layers(
    model: Model,
    input: Any = None,
    target: Target | str | None = None,
    *,
    progress: Progress | None = None,
    **keywords: Unpack[Keywords],
) -> LayerStudy:
    """Where quantization loses accuracy on `input`, by module. Nothing is lowered."""
    request = gates.requested(keywords)
    chip = request.target(target)
    with task(progress) as step:
        with Job.of(model, request, True, step) as job:
            study, cached = layer_study(job, input, chip)
        step.done(f"Study of the layers of {study.subject}", cached)
    return study


def layer_study(job: Job, given: Any, target: Target) -> tuple[LayerStudy, bool]:
    """The study, and whether it came from the cache."""
    if not job.options.quantized:
        raise LabError("--layers measures what quantization loses, and --fp32 quantizes nothing. Leave one out.")
    recipe, fed = job.recipe, inputs.for_model(job.recipe, given)

    def measure() -> LayerStudy:
        converted, arguments = job.converted(target).program, inputs.one_call(recipe, fed)
        with importing():
            from ..accuracy import comparing, layer_study
        job.progress("Quantizing one module at a time")
        fp32 = comparing.forward(recipe.export().module(check_guards=False), arguments) if job.calibrates else None
        return layer_study.study("", converted, arguments, fp32)

    key = keys.key("layers", job.converted_key(target), fed.digest)
    study, hit = cache.remembered(key, LayerStudy, measure, job.progress, job.use_cache)
    return dataclasses.replace(study, subject=recipe.name), hit
