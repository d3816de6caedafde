"""Calibration data: the sample inputs from which the quantizer learns each tensor's range."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.errors import LabError
from ...core.files import StrPath, existing_file, file_digest, walk
from ...core.state import Arrays
from . import photos
from .images import EXTENSIONS, Preprocessing, open_image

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
    sequences: Sequence[Arrays] = ()  # for a model with state: what the samples are the frames of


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
    images = sample_folder(root, checked_count(count), EXTENSIONS, "image")
    paths = {path: file_digest(existing_file(path, "image")) for path in images}

    def load() -> Iterable[Sample]:
        crops = [preprocessing.crop(open_image(*file)) for file in paths.items()]
        return ((preprocessing.array(crop),) for crop in crops)

    return Calibration(
        f"{len(paths)} images from {root.resolve().name}/",
        ["folder", list(paths.values()), repr(preprocessing)],
        load,
        shortfall(len(paths), count, "images"),
    )


def holds(folder: Path, suffixes: tuple[str, ...]) -> bool:
    return any(file.name.lower().endswith(suffixes) for files in walk(folder) for file in files)


def sample_folder(folder: Path, count: int, suffixes: tuple[str, ...], kind: str) -> list[Path]:
    """Up to `count` files, taking each subfolder in turn, and the same ones every time."""
    if not folder.is_dir():
        problem = "is a file" if folder.exists() else "does not exist"
        raise LabError(f"The {kind} folder `{folder}` {problem}. Give a folder of {kind}s.")
    groups = [[file for file in files if file.name.lower().endswith(suffixes)] for files in walk(folder)]
    if not (groups := [group for group in groups if group]):
        raise LabError(
            f"The folder `{folder}` and its subfolders hold no {kind}s. Add files that end in one of: "
            f"{', '.join(suffixes)}."
        )
    rng = random.Random(0)
    rng.shuffle(groups)
    for group in groups:
        rng.shuffle(group)
    in_turn = (path for turn in itertools.zip_longest(*groups) for path in turn if path is not None)
    return list(itertools.islice(in_turn, count))
