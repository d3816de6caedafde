"""Running a build on this computer, and measuring what calibration does. Both are cached."""

from __future__ import annotations

import dataclasses
import hashlib
import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from . import cache, keys, pipeline, places
from .agreement import Outcome, Run, Study
from .errors import LabError
from .files import StrPath, existing_file, file_digest
from .models import photos
from .models.images import open_image
from .models.recipe import Model, Recipe, with_recipe
from .progress import Progress, task
from .quiet import importing
from .targets import Target, as_target


def run(
    model: Model,
    input: Any = None,
    target: Target | str | None = None,
    *,
    fp32: bool = False,
    out: StrPath | None = None,
    use_cache: bool = True,
    progress: Progress | None = None,
) -> Run:
    """Build `model`, run the lowered program on the host, and compare it with FP32 and INT8.

    `input` is an image file, a sample photo ("cat", "coffee", "rocket"), or tensors. The default is
    the cat, or your own model's example inputs.
    """
    chip, root = as_target(target), pipeline.output_root(out)
    with task(progress) as step:

        def attempt(recipe: Recipe) -> Run:
            description, inputs, picture = _input(recipe, input)
            with pipeline.built(recipe, chip, fp32, use_cache, step) as (build, report):
                report = pipeline.publish(build, report, root)

                def make(folder: Path) -> None:
                    step("Loading the model")
                    recipe.fetch()
                    samples, program = None if fp32 else recipe.calibration.load(), recipe.export()
                    with importing():
                        from .toolchain import checking
                    labels = None if recipe.untrained else recipe.labels or recipe.default_labels()
                    outcome, outputs = checking.run_three_ways(program, samples, chip, build, inputs, labels, step)
                    np.savez(folder / "outputs.npz", *outputs)
                    (folder / "outcome.json").write_bytes(msgspec.json.encode(outcome))

                arrays, digest = _as_arrays(inputs)
                key = keys.key("run", report.provenance.key, digest, recipe.labels, recipe.untrained)
                with (
                    cache.entry(key, make, step, use_cache) as (folder, hit),
                    np.load(folder / "outputs.npz") as saved,
                ):
                    outcome = msgspec.json.decode((folder / "outcome.json").read_bytes(), type=Outcome)
                    return Run(report, description, outcome, hit, picture, arrays, tuple(saved.values()))

        result = with_recipe(model, attempt)
        step.done(f"{result.report.name}, run on the host", result.cached, result.report.provenance.notes)
    return result


def _input(recipe: Recipe, given: Any) -> tuple[str, tuple[Any, ...], bytes | None]:
    """A description, the arguments, and the picture if there is one."""
    if given is None and recipe.example_inputs is not None:
        return "the example inputs", recipe.example_inputs, None
    if given is not None and not isinstance(given, str | os.PathLike):
        with importing():
            from .models import exporting, own
        example = recipe.example_inputs
        if example is None and recipe.preprocessing:
            example = exporting.as_inputs(np.zeros(recipe.preprocessing.shape, np.float32))
        return "your input", own.matching(given, example or (), "The input"), None
    if recipe.preprocessing is None:
        raise LabError(f"{recipe.name} does not take one image. Leave the image out, or give tensors.")
    name = os.fspath(given or "cat")
    if photo := photos.HELD_OUT.get(name):
        path, description = photo.path, f"the {name} photo ({photo.credit})"
    else:
        path, description = existing_file(name, "image"), Path(name).name
    crop, picture = recipe.preprocessing.crop(open_image(path)), io.BytesIO()
    crop.save(picture, "JPEG", quality=85)
    return description, (recipe.preprocessing.array(crop),), picture.getvalue()


def _as_arrays(inputs: tuple[Any, ...]) -> tuple[tuple[np.ndarray, ...], str]:
    """The input tensors as arrays, and their digest. A photo's array needs no torch."""
    if not isinstance(inputs[0], np.ndarray):
        from .models.exporting import tensors

        inputs = tuple(tensor.numpy() for tensor in tensors(inputs))
    return inputs, hashlib.sha256(b"".join(array.tobytes() for array in inputs)).hexdigest()


def study_calibration(subject: Model | str, *, progress: Progress | None = None) -> Study:
    """Calibrate on noise, on one image and on many, and score each on data kept apart.

    `subject` is "digits" (accuracy on labelled data), or an image model (cosine on sample photos).
    """
    with task(progress) as step:

        def cached(identity: object, measure: Callable[[Any], Study], fetch: Callable[[], object]) -> Study:
            def make(folder: Path) -> None:
                fetch()
                step("Loading ExecuTorch")
                with importing():
                    from .toolchain import studies
                (folder / "study.json").write_bytes(msgspec.json.encode(measure(studies)))

            with cache.entry(keys.key("study", identity), make, step) as (folder, hit):
                found = msgspec.json.decode((folder / "study.json").read_bytes(), type=Study)
            return dataclasses.replace(found, cached=hit)

        def on_photos(recipe: Recipe) -> Study:
            if recipe.preprocessing is None:
                raise LabError(f"{recipe.name} does not take one image, so photos cannot test it.")
            files = [file_digest(p.path) for p in (photos.FOR_CALIBRATION | photos.HELD_OUT).values()]
            identity = [recipe.name, recipe.identity, recipe.untrained, repr(recipe.preprocessing), files]
            return cached(identity, lambda s: s.on_photos(recipe, recipe.preprocessing, step), recipe.fetch)

        if subject == "digits":
            data = places.package_file("sklearn", "datasets/data/digits.csv.gz")
            study = cached(file_digest(data), lambda s: s.on_digits(data, step), lambda: None)
        else:
            study = with_recipe(subject, on_photos)  # type: ignore[arg-type]
        step.done(f"Calibration study of {study.subject}", study.cached)
    return study
