"""Measuring where quantization loses accuracy."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any, Unpack

import msgspec

from ..core.errors import LabError
from ..core.process import importing
from ..core.progress import Progress, task
from ..core.request import Keywords
from ..core.results.study import LayerStudy
from ..core.targets import Target
from ..models.recipe import Model
from . import gates, inputs, keys
from .job import Job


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

    def make(folder: Path) -> None:
        converted, arguments = job.converted(target).program, inputs.one_call(recipe, fed)
        with importing():
            from ..accuracy import comparing, layer_study
        job.progress("Quantizing one module at a time")
        fp32 = comparing.forward(recipe.export().module(check_guards=False), arguments) if job.calibrates else None
        study = layer_study.study("", converted, arguments, fp32)
        (folder / "layers.json").write_bytes(msgspec.json.encode(study))

    folder, hit = job.product(keys.key("layers", job.converted_key(target), fed.digest), make)
    study = msgspec.json.decode((folder / "layers.json").read_bytes(), type=LayerStudy)
    return dataclasses.replace(study, subject=recipe.name), hit
