"""Measuring what the choice of calibration data does to a model. The result is cached."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import msgspec

from ..core.errors import LabError
from ..core.files import file_digest
from ..core.process import importing
from ..core.progress import Progress, task
from ..core.results.study import Study
from ..models.builtin import digit_reader
from ..models.data import photos
from ..models.recipe import Model, Recipe, recipe_of
from . import cache, keys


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
    def make(folder: Path) -> None:
        (folder / "study.json").write_bytes(msgspec.json.encode(measure()))

    with cache.entry(keys.key("study", identity), make, step) as (folder, hit):
        found = msgspec.json.decode((folder / "study.json").read_bytes(), type=Study)
    return dataclasses.replace(found, cached=hit)
