"""A labelled set as an array for each input and one of labels, with the samples along the first axis."""

from __future__ import annotations

import dataclasses
import math
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from ...core.errors import LabError
from ...core.files import existing_file
from ...core.process import stage
from ..limits import check_size
from . import tensor_files
from .labelled import LabelledSample, LabelledSet, Takes

_SAVE_IT = "Save it again with numpy.savez(FILE, x=samples, labels=labels), from arrays of plain numbers."


class StoredArray:
    """An array in an .npz file. `numpy.load` would read all of it at once, so this reads a row at a time."""

    def __init__(self, path: Path, member: str) -> None:
        self.path, self.member = path, member
        with zipfile.ZipFile(path) as archive, archive.open(member) as file:
            self.shape, self.by_columns, self.dtype = _header(file)
        if self.dtype.hasobject:
            raise LabError(f"`{member}` in `{path}` holds Python objects. {_SAVE_IT}")

    def whole(self) -> np.ndarray:
        check_size(math.prod(self.shape) * self.dtype.itemsize, f"`{self.member}`, which has to be read whole")
        with stage(f"Reading `{self.path}`", _SAVE_IT), np.load(self.path) as arrays:
            return arrays[self.member]

    def __iter__(self) -> Iterator[np.ndarray]:
        if self.by_columns:  # as numpy saves a transposed array: no row lies in one piece
            yield from self.whole()
            return
        size = math.prod(self.shape[1:]) * self.dtype.itemsize
        check_size(size, f"One sample of `{self.member}`")
        with zipfile.ZipFile(self.path) as archive, archive.open(self.member) as file:
            _header(file)
            for _ in range(self.shape[0]):
                with stage(f"Reading `{self.path}`", _SAVE_IT):
                    row = np.frombuffer(file.read(size), self.dtype).reshape(self.shape[1:])
                yield row


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    npy = np.lib.format
    return npy.read_array_header_1_0(file) if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0(file)


def from_npz(given: Path, takes: Takes) -> LabelledSet:
    path = existing_file(given, "labelled set")
    with stage(f"Reading `{path}`", _SAVE_IT), zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
        arrays = {name.removesuffix(".npy"): StoredArray(path, name) for name in members}
    return from_arrays(arrays, takes, path)


def from_arrays(arrays: Mapping[str, Any], takes: Takes, path: Path) -> LabelledSet:
    """`path` names the set in messages."""
    label_keys = [key for key in arrays if key.lower() == "labels"][:1]
    others = [key for key in arrays if key not in label_keys]
    if not others or (not label_keys and len(others) != len(takes.data_names)):  # a spare array may be the labels
        raise LabError(
            f"`{path}` holds {', '.join(arrays) or 'nothing'}, and needs an array for each input. Any labels must be "
            f"named `labels`. {_SAVE_IT}"
        )
    keys, notes = tensor_files.keys_by_input(path, others, takes.data_names)
    lengths = {key: arrays[key].shape[0] if arrays[key].shape else 0 for key in (*keys, *label_keys)}
    if len(set(lengths.values())) > 1 or not (count := lengths[keys[0]]):
        counts = ", ".join(f"{count:,} in `{key}`" for key, count in lengths.items())
        raise LabError(f"`{path}` needs the same samples in each array, along the first axis, but it has {counts}.")

    def rows() -> Iterator[list[np.ndarray]]:
        return (list(map(np.asarray, row)) for row in zip(*(arrays[key] for key in keys), strict=True))

    def each() -> Iterator[LabelledSample]:
        for index, row in enumerate(rows()):
            sample = LabelledSample(index, f"sample {index}")
            try:
                sample = dataclasses.replace(sample, arrays=takes.prepared(row, f"Sample {index}"))
            except LabError as error:
                sample = dataclasses.replace(sample, damage=str(error))
            yield sample

    takes.prepared(list(map(np.zeros_like, next(rows()))), f"Each sample of `{path}`")
    labels, names = _labels(arrays[label_keys[0]], path) if label_keys else (np.empty((count, 0)), ())
    return LabelledSet(path.name, labels, names, each, arrays[keys[0]].shape[1] if takes.links else None, notes)


def _labels(stored: StoredArray | np.ndarray, path: Path) -> tuple[np.ndarray, tuple[str, ...]]:
    """Numbers stay as they are. Names become places in a sorted list of them."""
    given = stored.whole() if isinstance(stored, StoredArray) else stored
    if given.dtype.kind == "S":
        with stage(f"Reading the labels in `{path}`", "Save them as text, or as bytes in UTF-8."):
            given = np.strings.decode(given, "utf-8")
    if given.dtype.kind == "U":
        names, places = np.unique(given, return_inverse=True)
        return places.reshape(given.shape), tuple(names.tolist())
    if given.dtype.kind not in "biuf" or not given.size or not np.isfinite(given).all():
        raise LabError(f"The labels in `{path}` are not all names or finite numbers. {_SAVE_IT}")
    return given, ()
