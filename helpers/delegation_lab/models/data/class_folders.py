"""A labelled set as a folder with a folder for each class, of images or of tensors. A flat folder has no labels."""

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
from .labelled import LabelledSample, LabelledSet, Takes


def read(root: Path, takes: Takes) -> LabelledSet:
    folders = sorted(path.name for path in root.iterdir() if path.is_dir() and not is_hidden(path.name))
    files = {name: _files_in(root, name) for name in folders}
    loose = sorted(path.name for path in root.iterdir() if path.is_file() and not is_hidden(path.name))
    nested = [file for found in files.values() for file in found]
    has_classes = any(file.lower().endswith(EXTENSIONS + tensor_files.FILE_TYPES) for file in nested)
    suffixes = _suffixes(root, nested if has_classes else loose, takes)
    preprocessing = takes.image.preprocessing() if takes.image and suffixes == EXTENSIONS else None
    samples = {name: [file for file in found if file.lower().endswith(suffixes)] for name, found in files.items()}
    classes = [name for name in folders if samples[name]]
    if has_classes:
        # The classes take turns, so that an interrupted evaluation has met them all.
        names = [file for turn in itertools.zip_longest(*samples.values()) for file in turn if file]
        places = {name: place for place, name in enumerate(classes)}
        labels = np.array([places[name.partition("/")[0]] for name in names])
    else:
        names = [file for file in loose if file.lower().endswith(suffixes)]
        labels = np.empty((len(names), 0))

    def one(index: int) -> LabelledSample:
        path, sample = root / names[index], LabelledSample(index, _as_text(names[index]))
        try:
            if preprocessing:
                crop = preprocessing.crop(open_image(path))
                return dataclasses.replace(sample, arrays=(preprocessing.array(crop),), picture=crop)
            arrays = tensor_files.sample_in(path, takes.data_names)
            return dataclasses.replace(sample, arrays=takes.prepared(arrays, f"`{path}`"))
        except LabError as error:
            return dataclasses.replace(sample, damage=_as_text(str(error)))

    def each() -> Iterator[LabelledSample]:
        return map(one, range(len(names)))

    if all(sample.damage for sample in each()):
        raise LabError(f"No sample in `{root}` can be used. {one(0).damage}")
    strays = len(loose) + len(nested) - len(names)
    notes = [f"Skipped, as not being samples of this set: {counted(strays, 'file')}."] if strays else []
    if empty := [_as_text(name) for name in folders if name not in classes]:
        notes.append(f"These folders hold no samples, and were not taken for classes: {', '.join(empty)}.")
    description = _as_text(f"{root.resolve().name}/")
    class_names = tuple(map(_as_text, classes))
    steps = preprocessing.steps if preprocessing else None
    return LabelledSet(description, labels, class_names, each, notes=tuple(notes), preprocessing=steps)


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
        f"`{root}` holds no images or .npy files. Put each class's samples in a folder of its own, as in "
        f"`{root.name}/cat/1.jpg`."
    )
