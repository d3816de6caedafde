"""The calibration data of the user's own model: images, tensors, or for a model with state, sequences."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves

from ...core import state
from ...core.errors import LabError
from ...core.process import stage
from .. import exporting
from ..data import calibration, tensor_files
from ..data.calibration import Calibration, Sample
from ..data.images import EXTENSIONS
from ..data.labelled import Takes
from ..data.tensor_files import SampleFolder
from ..limits import check_size
from . import own_inputs

Given = Path | SampleFolder | list[Sample] | None  # a Path is a file of tensors, or a folder of images
MAX_FRAMES = 200_000
EXAMPLE_FRAMES = 8  # with no data, the example's frame is repeated


def kept(data: Any, example: Sample, takes_images: bool, num_calib: int | None) -> Given:
    """Samples are copied now. Files are read for each build, so that an edit counts."""
    if data is None or isinstance(data, SampleFolder):
        return data
    if not isinstance(data, str | os.PathLike):
        return _listed(data, example, num_calib)
    path = Path(data).expanduser().absolute()
    has_images = takes_images and calibration.holds(path, EXTENSIONS)
    return SampleFolder(path) if calibration.holds(path, tensor_files.FILE_TYPES) and not has_images else path


def of_model(
    given: Given, example: Sample, takes: Takes, program: ExportedProgram, num_calib: int | None
) -> Calibration:
    if isinstance(given, Path) and not tensor_files.is_tensor_file(given):
        if takes.image is None:
            raise LabError(
                f"Images cannot calibrate this model, which takes {own_inputs.describe(example)} and not one "
                "float32 N×3×H×W or N×1×H×W image. Give calibration tensors instead."
            )
        return calibration.from_folder(given, takes.image.preprocessing(), num_calib)
    if given is None:
        frames = [np.stack([array] * EXAMPLE_FRAMES) for array in state.data_inputs(takes.links, takes.example)]
        sequences = [takes.prepared(frames, "The example")] if takes.links else []
        return Calibration(
            "none: the example inputs stand in",
            ["example", exporting.tensor_digest(tree_leaves(example))],
            lambda: _frames(sequences, example, takes, program) if takes.links else [example],
            is_missing=True,
            sequences=sequences,
        )
    named, notes = _named_samples(given, example, takes, num_calib)
    if not 1 <= len(named) <= calibration.MAX_COUNT:
        raise LabError(
            f"The calibration data has {'too many' if named else 'no'} samples. Give from 1 to "
            f"{calibration.MAX_COUNT}, or set num_calib to take the first few."
        )
    notes = calibration.shortfall(len(named), num_calib, "samples") + notes
    if not takes.links:
        samples = [own_inputs.matching(sample, example, name) for name, sample in named.items()]
        digest = exporting.tensor_digest(tree_leaves(samples))
        return Calibration(f"{len(samples)} samples of your own", digest, lambda: samples, notes, len(samples))
    sequences = [takes.prepared(tensor_files.as_arrays(sample), name) for name, sample in named.items()]
    if (count := sum(len(state.data_inputs(takes.links, one)[0]) for one in sequences)) > MAX_FRAMES:
        raise LabError(f"The calibration data has {count:,} frames, and the limit is {MAX_FRAMES:,}. Use --num-calib.")
    return Calibration(
        f"{len(sequences)} sequences of your own, with {count:,} frames",
        exporting.tensor_digest(tree_leaves(exporting.as_inputs(sequences))),
        lambda: _frames(sequences, example, takes, program),
        notes,
        count,
        sequences=sequences,
    )


def _frames(sequences: list[Any], example: Sample, takes: Takes, program: ExportedProgram) -> Iterator[Sample]:
    """The inputs of each call, with the states that the float model gives."""
    module = program.module(check_guards=False)

    def call(arrays: state.Arrays) -> state.Arrays:
        with stage("Running the model", "Check that it runs on these sequences."), torch.no_grad():
            return tensor_files.as_arrays(
                exporting.tensors(exporting.call(module, own_inputs.with_tensors(example, arrays)))
            )

    for sequence in sequences:
        for arrays, _ in state.each_call(call, takes.links, sequence):
            yield own_inputs.with_tensors(example, arrays)


def _named_samples(
    given: Given, example: Sample, takes: Takes, count: int | None
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Each sample, by what a message calls it; and any note on how they were read."""
    notes: tuple[str, ...] = ()
    if isinstance(given, SampleFolder):
        files = calibration.sample_folder(
            given.path, count or calibration.MAX_COUNT + 1, tensor_files.FILE_TYPES, "sample"
        )
        check_size(sum(file.stat().st_size for file in files if file.is_file()), f"The samples in `{given.path}`")
        return {
            f"The calibration sample `{file}`": tensor_files.sample_in(file, takes.data_names) for file in files
        }, ()
    if isinstance(given, Path):
        data, notes = _read_file(given, takes.data_names)
        given = _listed(data, example, count)
    return {f"Calibration sample {number}": sample for number, sample in enumerate(given or (), 1)}, notes


def _listed(data: Any, example: Sample, count: int | None) -> list[Sample]:
    is_one_tensor = isinstance(data, torch.Tensor | np.ndarray) and data.shape == exporting.tensors(example)[0].shape
    try:
        samples = iter([data] if is_one_tensor or isinstance(data, Mapping) else data)
    except TypeError as error:
        raise LabError("The calibration data must be a folder of images, or a list of tensors.") from error
    return list(map(exporting.as_inputs, itertools.islice(samples, count or calibration.MAX_COUNT + 1)))


def _read_file(path: Path, names: list[str]) -> tuple[Any, tuple[str, ...]]:
    loaded = tensor_files.load(path, "calibration file")
    if not isinstance(loaded, dict):
        return loaded, ()
    # There is one array for each input, with the samples along its first axis.
    keys, notes = tensor_files.keys_by_input(path, list(loaded), names)
    columns = [loaded[key] for key in keys]
    if len({np.shape(column)[:1] for column in columns}) > 1 or not np.ndim(columns[0]):
        raise LabError(f"The arrays in `{path}` differ in length. Give each the same samples, along its first axis.")
    return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True)), notes
