"""Quantize one trained model several times, changing only the calibration data."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.utils._pytree import tree_map_only

from ..core.errors import LabError
from ..core.options import BuildOptions
from ..core.process import release_memory
from ..core.progress import Progress
from ..core.results.agreement import compare, cosine
from ..core.results.study import CalibrationTrial, Study
from ..core.targets import Target
from ..core.words import counted
from ..models import exporting
from ..models.builtin import digits
from ..models.data import calibration, photos
from ..models.data.calibration import Sample
from ..models.data.images import Preprocessing, open_image
from ..models.exporting import as_inputs
from ..models.recipe import Recipe
from ..toolchain.quantize import quantize
from .comparing import forward


def on_digits(data: Path, progress: Progress) -> Study:
    progress("Training a small classifier")
    (images, labels), (test_images, test_labels) = digits.load(data)
    network, real = digits.train(images, labels), [(image[None],) for image in images[:100]]

    def accuracy(module: Any) -> float:
        guesses = [forward(module, (image[None],))[0].argmax() for image in test_images]
        return float(np.mean(np.array(guesses) == test_labels.numpy()))

    ways = {
        "noise": ("100 samples of torch.randn noise", _noise((1, 1, 8, 8), 100)),
        "one": ("1 real image", real[:1]),
        "many": ("100 real images", real),
    }
    trials = _trials(lambda: exporting.export(network, real[0]), ways, accuracy, progress)
    measure = f"accuracy on {digits.HELD_OUT} held-out digits"
    return Study("a digit classifier", measure, accuracy(network), trials)


def on_photos(recipe: Recipe, preprocessing: Preprocessing, progress: Progress) -> Study:
    crops = (preprocessing.crop(open_image(photo.path)) for photo in photos.HELD_OUT.values())
    tests = [(preprocessing.array(crop),) for crop in crops]
    program = recipe.export()
    expected = [forward(program.module(), test)[0] for test in tests]

    def similarity(module: Any) -> float:
        return min(cosine(forward(module, test)[0], fp32) for test, fp32 in zip(tests, expected, strict=True))

    count = calibration.DEFAULT_COUNT
    ways = {
        "noise": (f"{count} samples of torch.randn noise", _noise(preprocessing.shape, count)),
        "one": ("1 photo crop", calibration.from_photos(preprocessing, 1).load()),
        "many": (f"{count} photo crops", calibration.from_photos(preprocessing, count).load()),
    }
    measure = f"lowest cosine against FP32 on {len(tests)} held-out photos"
    return Study(recipe.name, measure, 1.0, _trials(lambda: program, ways, similarity, progress), recipe.untrained)


def on_samples(recipe: Recipe, progress: Progress) -> Study:
    """For any model: the last quarter of its own calibration samples are kept apart to test on."""
    samples, program = [as_inputs(sample) for sample in recipe.calibration.load()], recipe.export()
    if len(samples) < 4:
        raise LabError(
            f"A study needs samples to calibrate on and others to test on, and {recipe.name} has {len(samples)}. "
            "Give 4 or more real ones, with `calibration=`."
        )
    held_out = min(len(samples) // 4, 8)
    real, tests = samples[:-held_out], samples[-held_out:]
    expected = [forward(program.module(), test) for test in tests]

    def similarity(module: Any) -> float:
        cosines = [compare(forward(module, test), fp32).cosine for test, fp32 in zip(tests, expected, strict=True)]
        if None in cosines:
            raise LabError(f"{recipe.name} has no floating-point output to compare. Have it return its scores too.")
        return min(cosine for cosine in cosines if cosine is not None)

    generator = torch.Generator().manual_seed(0)

    def random(x: torch.Tensor) -> torch.Tensor:
        return torch.randn(x.shape, generator=generator) if x.is_floating_point() else x

    ways = {
        "noise": (f"{len(real)} samples of torch.randn noise", (tree_map_only(torch.Tensor, random, x) for x in real)),
        "one": ("1 sample", real[:1]),
        "many": (f"{len(real)} samples", real),
    }
    measure = f"lowest cosine against FP32 on {counted(held_out, 'held-out sample')}"
    return Study(recipe.name, measure, 1.0, _trials(lambda: program, ways, similarity, progress), recipe.untrained)


def _noise(shape: tuple[int, ...], count: int) -> Iterable[Sample]:
    generator = torch.Generator().manual_seed(0)
    return ((torch.randn(shape, generator=generator),) for _ in range(count))


def _trials(
    export: Callable[[], ExportedProgram],
    ways: dict[str, tuple[str, Any]],
    score: Callable[[Any], float],
    progress: Progress,
) -> dict[str, CalibrationTrial]:
    trials = {}
    for name, (description, samples) in ways.items():
        progress(f"Calibrating on {description}")
        trials[name] = CalibrationTrial(
            description, score(quantize(export(), samples, Target(), BuildOptions()).module)
        )
        release_memory()
    return trials
