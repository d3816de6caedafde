"""Calibration data: the sample inputs from which the quantizer learns each tensor's range."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.errors import LabError
from ...core.files import StrPath, existing_file, file_digest
from . import photos
from .images import Preprocessing, open_image, sample_folder

DEFAULT_COUNT = 32
MAX_COUNT = 2000
Sample = tuple[Any, ...]  # one argument for each input of the model


@dataclass(frozen=True)
class Calibration:
    description: str
    identity: object  # JSON data that changes whenever the samples do
    load: Callable[[], Iterable[Sample]]  # raises at once on bad data, then yields one sample at a time
    notes: tuple[str, ...] = ()
    own_tensors: int = 0  # how many samples the user gave as tensors
    is_missing: bool = False  # the example inputs stand in for it


def checked_count(count: int | None) -> int:
    if count is None:
        return DEFAULT_COUNT
    if not isinstance(count, int) or not 1 <= count <= MAX_COUNT:
        raise LabError(
            f"The number of calibration samples is {count!r}. Give a whole number from 1 to {MAX_COUNT}; "
            "100 is usually plenty."
        )
    return count


def shortfall(found: int, asked: int | None, what: str) -> tuple[str, ...]:
    if asked is None or found >= asked:
        return ()
    return (f"Only {found} of the {asked} calibration {what} asked for were found; all were used.",)


def from_photos(preprocessing: Preprocessing, count: int | None) -> Calibration:
    paths, number = [photo.path for photo in photos.FOR_CALIBRATION.values()], checked_count(count)

    def load() -> Iterable[Sample]:
        rng, images = random.Random(0), itertools.cycle([open_image(path) for path in paths])
        return ((preprocessing.array(preprocessing.random_crop(next(images), rng)),) for _ in range(number))

    identity = ["photos", [file_digest(path) for path in paths], number, repr(preprocessing)]
    return Calibration(f"{number} seeded crops of the sample photos", identity, load)


def from_folder(folder: StrPath, preprocessing: Preprocessing, count: int | None) -> Calibration:
    root = Path(folder).expanduser()
    paths = {path: file_digest(existing_file(path, "image")) for path in sample_folder(root, checked_count(count))}

    def load() -> Iterable[Sample]:
        crops = [preprocessing.crop(open_image(*file)) for file in paths.items()]
        return ((preprocessing.array(crop),) for crop in crops)

    return Calibration(
        f"{len(paths)} images from {root.resolve().name}/",
        ["folder", list(paths.values()), repr(preprocessing)],
        load,
        shortfall(len(paths), count, "images"),
    )
