"""The tensors that a user gives: example inputs, calibration samples and inputs to run, each checked early."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only, tree_structure

from ...core.errors import LabError
from .. import exporting
from ..data import calibration, tensor_files
from ..data.calibration import Sample
from ..limits import check_size


class WithKeywords(NamedTuple):
    """The example inputs of an exported program."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]


def describe(inputs: Sample) -> str:
    shapes = (f"{str(t.dtype)[6:]} {'×'.join(map(str, t.shape))}" for t in exporting.tensors(inputs))
    return ", ".join(shapes) or "no tensor"


def matching(sample: Any, example: Sample, what: str) -> Sample:
    """`sample` as arguments with the example's shapes and types. A batch axis of 1 may be left out."""

    def fit(value: Any, like: Any) -> Any:
        if isinstance(value, torch.Tensor) and isinstance(like, torch.Tensor):
            value = value.unsqueeze(0) if (1, *value.shape) == tuple(like.shape) else value
            return value.to(like.dtype) if value.is_floating_point() and like.is_floating_point() else value
        return value

    inputs = exporting.as_inputs(sample)
    if example and isinstance(named := example[-1], dict) and inputs:
        if isinstance(inputs[-1], dict) and inputs[-1].keys() == named.keys():
            inputs = (*inputs[:-1], {name: inputs[-1][name] for name in named})
        elif tree_structure(inputs) == tree_structure((0,) * len(exporting.tensors(example))):  # its tensors, in order
            given = iter(inputs)
            inputs = tree_map_only(torch.Tensor, lambda _: next(given), example)
    if tree_structure(inputs) == tree_structure(example):
        inputs = tree_map(fit, inputs, example)
    if describe(inputs) != describe(example) or tree_structure(inputs) != tree_structure(example):
        raise LabError(
            f"{what} is {describe(inputs)}, but the model takes {describe(example)}. Give one tensor for "
            "each input, shaped like the example inputs, and no labels."
        )
    for value, fixed in zip(tree_leaves(inputs), tree_leaves(example), strict=True):
        if not isinstance(fixed, torch.Tensor) and value != fixed:
            raise LabError(f"{what} has {value!r} where export fixed {fixed!r}. To let it vary, make it a tensor.")
    _check_finite(inputs, what)
    return inputs


def example(module: nn.Module, example_inputs: Any) -> tuple[Sample, bool]:
    """The inputs, checked, and whether the last is a dict of keywords."""
    mixed = isinstance(example_inputs, WithKeywords)
    inputs = exporting.as_inputs((*example_inputs.args, example_inputs.kwargs) if mixed else example_inputs)
    if not (given := exporting.tensors(inputs)):
        raise LabError("The example inputs hold no tensor. Give, for instance, (torch.randn(1, 3, 32, 32),).")
    check_float32(given, "An example input", "Convert it with .float(), or .astype('float32') in NumPy.")
    _check_finite(inputs, "The example input")
    # A dict is one argument, unless its keys are forward()'s own parameters.
    names = list(inspect.signature(module.forward).parameters)
    if not mixed and len(inputs) == 1 and isinstance(inputs[0], dict) and inputs[0].keys() <= set(names):
        return ({name: inputs[0][name] for name in names if name in inputs[0]},), True
    return inputs, mixed


def check_float32(values: Iterable[torch.Tensor], what: str, remedy: str) -> None:
    for value in values:
        if value.is_floating_point() and value.dtype != torch.float32:
            raise LabError(f"{what} is {value.dtype}, but the toolchain starts from float32. {remedy}")


def _check_finite(inputs: Sample, what: str) -> None:
    if not all(tensor.isfinite().all() for tensor in exporting.tensors(inputs)):
        raise LabError(f"{what} holds NaN or infinity, which has no INT8 range. Replace those values.")


def from_data(data: Any, example: Sample, num_calib: int | None) -> list[Sample]:
    if (
        isinstance(data, torch.Tensor | np.ndarray)
        and data.shape == exporting.tensors(example)[0].shape
        or isinstance(data, Mapping)
    ):
        data = [data]
    try:
        given = itertools.islice(iter(data), num_calib or calibration.MAX_COUNT + 1)
    except TypeError as error:
        raise LabError("The calibration data must be a folder of images, or a list of tensors.") from error
    return _counted([matching(sample, example, f"Calibration sample {n}") for n, sample in enumerate(given, 1)])


def from_folder(folder: Path, example: Sample, input_names: Sequence[str], num_calib: int | None) -> list[Sample]:
    """Each file holds one sample: a tensor, a tuple of them, or an array for each input by its name."""
    samples = []
    for path in calibration.sample_folder(
        folder, num_calib or calibration.MAX_COUNT + 1, tensor_files.FILE_TYPES, "sample"
    ):
        loaded = tensor_files.load(path, "calibration sample")
        if isinstance(loaded, dict):
            names = input_names or tensor_files.numbered(len(exporting.tensors(example)))
            loaded = [loaded[key] for key in tensor_files.keys_by_input(path, list(loaded), names)[0]]
        samples.append(matching(loaded, example, f"The calibration sample `{path}`"))
        check_size(len(samples) * sum(x.nbytes for x in exporting.tensors(example)), f"The samples in `{folder}`")
    return _counted(samples)


def _counted(samples: list[Sample]) -> list[Sample]:
    if not 1 <= len(samples) <= calibration.MAX_COUNT:
        raise LabError(
            f"The calibration data has {'too many' if samples else 'no'} samples. Give from 1 to "
            f"{calibration.MAX_COUNT}, or set num_calib to take the first few."
        )
    return samples


def names(module: nn.Module, inputs: Sample, keywords: bool) -> tuple[str, ...]:
    """forward()'s name for each input, if each is one tensor and has one."""
    if keywords:
        first = names(module, inputs[:-1], False)
        found = (*first, *(name for name, x in inputs[-1].items() if isinstance(x, torch.Tensor)))
        return found if len(found) == len(exporting.tensors(inputs)) else ()
    parameters = inspect.signature(module.forward).parameters.values()
    found = tuple(p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))[: len(inputs)]
    return found if len(found) == len(inputs) and all(isinstance(x, torch.Tensor) for x in inputs) else ()


def read_file(path: Path, input_names: Sequence[str], inputs: int) -> tuple[Any, tuple[str, ...]]:
    """The samples, and any note on how they were read."""
    loaded = tensor_files.load(path, "calibration file")
    if not isinstance(loaded, dict):
        return loaded, ()
    # There is one array for each input, with the samples along its first axis.
    keys, notes = tensor_files.keys_by_input(path, list(loaded), input_names or tensor_files.numbered(inputs))
    columns = [loaded[key] for key in keys]
    if len({np.shape(column)[:1] for column in columns}) > 1 or not np.ndim(columns[0]):
        raise LabError(f"The arrays in `{path}` differ in length. Give each the same samples, along its first axis.")
    return columns[0] if inputs == 1 else list(zip(*columns, strict=True)), notes


def with_tensors(example: Sample, arrays: Sequence[np.ndarray]) -> Sample:
    """The example's arguments, with these in place of its tensors."""
    given = iter(exporting.as_inputs(list(arrays)))
    return tree_map_only(torch.Tensor, lambda _: next(given), example)
