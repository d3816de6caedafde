"""Running a build on this computer. The result is cached, as the build is."""

from __future__ import annotations

import hashlib
import io
import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from . import cache, keys, pipeline
from .agreement import Outcome, Run
from .errors import LabError
from .files import StrPath, existing_file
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
        result = with_recipe(model, lambda recipe: _run(recipe, input, chip, fp32, root, use_cache, step))
        step.done(f"{result.report.name}, run on the host", result.cached, result.report.provenance.notes)
    return result


def _run(recipe: Recipe, given: Any, target: Target, fp32: bool, root: Path, use_cache: bool, step: Progress) -> Run:
    description, inputs, picture = _input(recipe, given)
    arrays, digest = _as_arrays(inputs)

    def make(folder: Path) -> None:
        step("Loading the model")
        recipe.fetch()
        samples, program = None if fp32 else recipe.calibration.load(), recipe.export()
        with importing():
            from .toolchain import checking
        labels = None if recipe.untrained else recipe.labels or recipe.default_labels()
        outcome, outputs = checking.run_three_ways(program, samples, target, build, inputs, labels, step)
        np.savez(folder / "outputs.npz", *outputs)
        (folder / "outcome.json").write_bytes(msgspec.json.encode(outcome))

    with pipeline.built(recipe, target, fp32, use_cache, step) as (build, report):
        report = pipeline.publish(build, report, root)
        key = keys.key("run", report.provenance.key, digest, recipe.labels, recipe.untrained)
        with cache.entry(key, make, step, use_cache) as (folder, hit), np.load(folder / "outputs.npz") as saved:
            outcome = msgspec.json.decode((folder / "outcome.json").read_bytes(), type=Outcome)
            return Run(report, description, outcome, hit, picture, arrays, tuple(saved.values()))


def _input(recipe: Recipe, given: Any) -> tuple[str, tuple[Any, ...], bytes | None]:
    """A description, the arguments, and the picture if there is one."""
    if given is None and recipe.example_inputs is not None:
        return "the example inputs", recipe.example_inputs, None
    if given is not None and not isinstance(given, str | os.PathLike):
        with importing():
            from .models import exporting, own_inputs
        example = recipe.example_inputs
        if example is None and recipe.preprocessing:
            example = exporting.as_inputs(np.zeros(recipe.preprocessing.shape, np.float32))
        return "your input", own_inputs.matching(given, example or (), "The input"), None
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
