"""Lesson 6's digit classifier as a lazy recipe. digits.py has its data and its training."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.data_options import DataOptions
from ...core.errors import LabError
from ...core.files import file_digest
from ...core.places import package_file
from ...core.process import importing
from ..data.calibration import Calibration, Sample
from ..data.image_inputs import ImageInput
from ..data.images import Preprocessing
from ..recipe import Recipe

if TYPE_CHECKING:
    from torch.export import ExportedProgram

CALIBRATION_IMAGES = 100


def data_file() -> Path:
    return package_file("sklearn", "datasets/data/digits.csv.gz")


class DigitReader:
    def _recipe(self, channels_last: bool = False) -> Recipe:
        digest = file_digest(data_file())

        def export() -> ExportedProgram:
            network = _trained()
            from .. import exporting

            return exporting.export(network, _calibration()[0], channels_last)

        return Recipe(
            name="Digit classifier",
            identity=["digits", digest],
            weights="trained on the spot",
            untrained=False,
            calibration=Calibration(f"{CALIBRATION_IMAGES} real images", digest, _calibration),
            image=ImageInput.of(Preprocessing((1, 1, 8, 8), resize=8, mean=(0.0,), std=(1 / 16,))),
            export=export,
        )

    def _with_data(self, options: DataOptions) -> DigitReader:
        raise LabError("The digit classifier has its own preprocessing and classes. Leave those keywords out.")

    @staticmethod
    def held_out() -> tuple[Any, Any]:
        return _digits().load(data_file())[1]


def _digits() -> Any:
    with importing():
        from . import digits
    return digits


def _calibration() -> list[Sample]:
    (images, _), _ = _digits().load(data_file())
    return [(image[None],) for image in images[:CALIBRATION_IMAGES]]


@functools.cache
def _trained() -> Any:
    return _digits().train(*_digits().load(data_file())[0])
