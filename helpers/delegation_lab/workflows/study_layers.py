"""Measuring where quantization loses accuracy, and trying 16 bits there before they are suggested."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Unpack

import msgspec
import numpy as np

from ..core.errors import LabError, MachineError
from ..core.options import BuildOptions
from ..core.process import importing
from ..core.progress import Progress, task
from ..core.request import Keywords
from ..core.results.agreement import compare
from ..core.results.study import LayerStudy, WiderTrial
from ..core.targets import Target
from ..models.recipe import Model
from . import gates, inputs, keys
from .job import Job

WORTHWHILE_DB = 3.0  # half the noise
NEARLY_AS_BAD_DB = 10.0
MAX_FLAGS = 12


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
        converted = job.converted(target).program
        with importing():
            from ..accuracy import comparing, layer_study
        job.progress("Quantizing one module at a time")
        fp32 = comparing.forward(recipe.export().module(check_guards=False), fed.arguments) if job.calibrates else None
        study = layer_study.study("", converted, fed.arguments, fp32)
        if fp32 and study.worst and job.options.activations != "int16":
            now = comparing.forward(converted.module(check_guards=False), fed.arguments)
            study = dataclasses.replace(study, trials=tuple(_trials(study, job, fed, target, now, fp32)))
        (folder / "layers.json").write_bytes(msgspec.json.encode(study))

    folder, hit = job.product(keys.key("layers", job.converted_key(target), fed.digest), make)
    study = msgspec.json.decode((folder / "layers.json").read_bytes(), type=LayerStudy)
    return dataclasses.replace(study, subject=recipe.name), hit


def _trials(
    study: LayerStudy, job: Job, fed: inputs.Input, target: Target, now: list[np.ndarray], fp32: list[np.ndarray]
) -> Iterator[WiderTrial]:
    """Ever more of the model at 16 bits, until that helps. Each is kept in the cache for whoever follows the advice."""
    from ..accuracy.comparing import forward
    from ..accuracy.layer_study import sqnr

    for options in dict.fromkeys(_wider(study, job.options)):
        job.progress("Trying 16-bit activations")
        try:
            with job.on(job.recipe, options) as wider:
                then = forward(wider.converted(target).program.module(check_guards=False), fed.arguments)
        except MachineError:
            raise
        except LabError:
            continue
        gain = sqnr(then, fp32) - sqnr(now, fp32)
        cosines = compare(now, fp32).cosine, compare(then, fp32).cosine
        yield WiderTrial(options.int16_modules, round(gain, 2), *cosines, helps=gain >= WORTHWHILE_DB)
        if gain >= WORTHWHILE_DB:
            return


def _wider(study: LayerStudy, options: BuildOptions) -> Iterator[BuildOptions]:
    """A tensor keeps its 16 bits only if all that makes it, and all that reads it, take 16 bits too."""
    assert study.worst
    nearly_as_bad = [error for error in study.layer_errors if error.alone_db <= study.worst.alone_db + NEARLY_AS_BAD_DB]
    for chosen in ([study.worst], nearly_as_bad):
        names = {name for error in chosen for name in (error.module, *error.makers, *error.readers)}
        names = {name for name in names if not name.startswith("(")}
        if names and "forward" not in names and len(names) <= MAX_FLAGS:
            yield dataclasses.replace(options, int16_modules=tuple(sorted(names | set(options.int16_modules))))
    yield dataclasses.replace(options, activations="int16", int16_modules=())
