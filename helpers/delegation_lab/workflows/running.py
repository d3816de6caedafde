"""Running a build on this computer. The result is cached, as the build is."""

from __future__ import annotations

import hashlib
import io
import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ..models import photos
from ..models.images import open_image
from ..models.recipe import Model, Recipe
from ..results.run import Outcome, Run
from ..settings.options import BuildOptions
from ..settings.targets import Target, as_target
from ..support.errors import LabError
from ..support.files import StrPath, existing_file
from ..support.progress import Progress, task
from ..support.quiet import importing
from . import keys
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
) -> Run:
    """Build `model`, run the lowered program on the host, and compare it with FP32 and INT8.

    `input` is an image file, a sample photo ("cat", "coffee", "rocket"), or tensors. The default is
    the cat, or your own model's example inputs.
    """
    chip, options, root = as_target(target), BuildOptions.from_keywords(fp32=fp32), output_root(out)
    with task(progress) as step:
        result = with_job(model, options, use_cache, step, lambda job: _run(job, input, chip, root))
        step.done(f"{result.report.name}, run on the host", result.cached, result.report.provenance.notes)
    return result


def _run(job: Job, given: Any, target: Target, root: Path) -> Run:
    recipe = job.recipe
    description, inputs, picture = _input(recipe, given)
    arrays, digest = _as_arrays(inputs)
    build = job.built(target)
    report = publish(build, root)

    def make(folder: Path) -> None:
        job.progress("Loading the model")
        recipe.fetch()
        with importing():
            from ..runners import checking
        converted = job.converted(target).program if job.options.quantized else None
        job.progress("Running the model in PyTorch")
        expected = checking.in_pytorch(recipe.export(), converted, inputs)
        del converted
        labels = None if recipe.untrained else recipe.labels or recipe.default_labels()
        outcome, outputs = checking.against_the_program(*expected, build.folder, report, arrays, labels, job.progress)
        (folder / "labels.json").write_bytes(msgspec.json.encode(labels))
        np.savez(folder / "outputs.npz", *outputs)
        (folder / "outcome.json").write_bytes(msgspec.json.encode(outcome))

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
            from ..models import exporting, own_inputs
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
