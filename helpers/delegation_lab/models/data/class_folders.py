"""A labelled set as a folder with a folder for each class, of images or of tensors."""

from __future__ import annotations

import dataclasses
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ...core.errors import LabError
from ...core.files import is_hidden, walk
from ...core.words import counted
from . import tensor_files
from .images import EXTENSIONS, open_image
from .labelled import LabelledSample, LabelledSet, Takes, filling_the_batch


def read(root: Path, takes: Takes) -> LabelledSet:
    folders = sorted(path.name for path in root.iterdir() if path.is_dir() and not is_hidden(path.name))
    files = {name: _files_in(root, name) for name in folders}
    suffixes = _suffixes(root, [file for found in files.values() for file in found], takes)
    preprocessing = takes.image.preprocessing() if takes.image and suffixes == EXTENSIONS else None
    samples = {name: [file for file in found if file.lower().endswith(suffixes)] for name, found in files.items()}
    classes = [name for name in folders if samples[name]]
    # The classes take turns, so that an interrupted evaluation has met them all.
    turns = itertools.zip_longest(*([(file, label) for file in samples[name]] for label, name in enumerate(classes)))
    names, labels = zip(*(pair for turn in turns for pair in turn if pair), strict=True)

    def one(index: int) -> LabelledSample:
        path, sample = root / names[index], LabelledSample(index, _as_text(names[index]))
        try:
            if preprocessing:
                crop = preprocessing.crop(open_image(path))
                return dataclasses.replace(sample, arrays=(preprocessing.array(crop),), picture=crop)
            arrays = filling_the_batch(tensor_files.as_arrays(tensor_files.load(path, "sample")), takes.ports)
            return dataclasses.replace(sample, arrays=tensor_files.fitted(arrays, takes.ports, f"`{path}`"))
        except LabError as error:
            return dataclasses.replace(sample, damage=_as_text(str(error)))

    def each() -> Iterator[LabelledSample]:
        return map(one, range(len(names)))

    if all(sample.damage for sample in each()):
        raise LabError(f"No sample in `{root}` can be used. {one(0).damage}")
    loose = sum(path.is_file() and not is_hidden(path.name) for path in root.iterdir())
    strays = loose + sum(map(len, files.values())) - len(names)
    notes = [f"Skipped, as not being samples in a class's folder: {counted(strays, 'file')}."] if strays else []
    if empty := [_as_text(name) for name in folders if name not in classes]:
        notes.append(f"These folders hold no samples, and were not taken for classes: {', '.join(empty)}.")
    description = _as_text(f"{root.resolve().name}/")
    class_names = tuple(map(_as_text, classes))
    steps = preprocessing.steps if preprocessing else None
    return LabelledSet(description, np.array(labels), class_names, each, notes=tuple(notes), preprocessing=steps)


def _as_text(name: str) -> str:
    """A file's name need not be valid Unicode."""
    return os.fsencode(name).decode(errors="replace")


def _files_in(root: Path, name: str) -> list[str]:
    def refuse(error: OSError) -> None:
        raise LabError(f"The folder `{error.filename}` cannot be read: {error.strerror}. Check its permissions.")

    return sorted(file.relative_to(root).as_posix() for files in walk(root / name, refuse, root) for file in files)


def _suffixes(root: Path, files: list[str], takes: Takes) -> tuple[str, ...]:
    has_images = any(file.lower().endswith(EXTENSIONS) for file in files)
    has_arrays = any(file.lower().endswith(tensor_files.FILE_TYPES) for file in files)
    if has_images and takes.image and (takes.image.stated or not has_arrays):
        return EXTENSIONS
    if has_arrays:
        return tensor_files.FILE_TYPES
    if has_images:
        raise LabError(
            f"`{root}` holds images, but the model takes {'; '.join(map(str, takes.ports))}, which is not one image of "
            "real values. Prepare the samples yourself, and give them as an .npz file."
        )
    raise LabError(
        f"`{root}` holds no folder of images or .npy files. Put each class's samples in a folder of its own, as in "
        f"`{root.name}/cat/1.jpg`."
    )
