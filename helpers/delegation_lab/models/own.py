"""The user's own model. It is exported afresh for every build, and keyed on what the export holds."""

from __future__ import annotations

import inspect
import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils._pytree import tree_leaves, tree_structure

from ..errors import LabError
from ..files import existing_file
from ..quiet import stage
from . import calibration, exporting
from .calibration import Calibration, Sample
from .images import Preprocessing
from .limits import check_size
from .recipe import Recipe

_TENSOR_FILES = (".npy", ".npz", ".pt", ".pth")


@dataclass(frozen=True, repr=False)
class OwnModel:
    module: nn.Module
    inputs: Sample
    name: str
    calibration: Any  # None, a folder of images, or a list of samples
    num_calib: int | None
    preprocessing: Preprocessing | None
    labels: tuple[str, ...] | None
    untrained: bool

    def __repr__(self) -> str:
        return f"<Model {self.name}>"

    def _recipe(self) -> Recipe:
        data = self._calibration()
        program = exporting.export(exporting.for_inference(self.module), self.inputs)
        return Recipe(
            name=self.name,
            identity=exporting.fingerprint(program),
            weights="your own (untrained)" if self.untrained else "your own",
            untrained=self.untrained,
            calibration=data,
            preprocessing=self.preprocessing,
            export=lambda: program,
            labels=self.labels,
            example_inputs=self.inputs,
        )

    def _calibration(self) -> Calibration:
        if isinstance(self.calibration, str | os.PathLike):
            if self.preprocessing is None:
                raise LabError(
                    f"Images cannot calibrate {self.name}, which takes {describe(self.inputs)} and not one "
                    "float32 N×3×H×W or N×1×H×W image. Give calibration tensors instead."
                )
            return calibration.from_folder(self.calibration, self.preprocessing, self.num_calib)
        samples = self.calibration or [self.inputs]
        return Calibration(
            f"{len(samples)} samples of your own" if self.calibration else "the example inputs",
            exporting.tensor_digest(tree_leaves(samples)),
            lambda: samples,
            calibration.shortfall(len(samples), self.num_calib, "samples"),
        )


def own_model(
    module: nn.Module,
    example_inputs: Any,
    name: str | None,
    data: Any,
    num_calib: int | None,
    mean: Sequence[float] | None,
    std: Sequence[float] | None,
    labels: Sequence[str] | None,
    untrained: bool,
) -> OwnModel:
    if not isinstance(module, nn.Module):
        hint = "Call the class to make one." if isinstance(module, type) else "Give your network itself."
        raise LabError(f"Expected an nn.Module object, but got {type(module).__name__}. {hint}")
    if isinstance(module, torch.jit.ScriptModule):
        raise LabError("torch.export cannot read TorchScript. Give the nn.Module that was scripted or traced.")
    _check_float32(module.parameters(), "A weight of the model", "Give model.float() instead.")
    inputs = exporting.as_inputs(example_inputs)
    _check_example(module, inputs)
    calibration.checked_count(num_calib)
    if isinstance(data, str | os.PathLike) and Path(data).suffix.lower() in _TENSOR_FILES:
        data = _read_tensors(existing_file(data, "calibration file"), len(inputs))
    if data is not None and not isinstance(data, str | os.PathLike):
        data = _samples(data, inputs, num_calib)
    return OwnModel(
        module,
        inputs,
        name or type(module).__name__,
        data,
        num_calib,
        _image_preprocessing(inputs, mean, std),
        None if labels is None else tuple(map(str, labels)),
        untrained,
    )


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
    if len(inputs) == len(example):
        inputs = tuple(map(fit, inputs, example))
    if describe(inputs) != describe(example) or tree_structure(inputs) != tree_structure(example):
        raise LabError(
            f"{what} is {describe(inputs)}, but the model takes {describe(example)}. Give one tensor for "
            "each input, shaped like the example inputs, and no labels."
        )
    for given, fixed in zip(tree_leaves(inputs), tree_leaves(example), strict=True):
        if not isinstance(fixed, torch.Tensor) and given != fixed:
            raise LabError(f"{what} has {given!r} where export fixed {fixed!r}. To let it vary, make it a tensor.")
    _check_finite(inputs, what)
    return inputs


def _check_example(module: nn.Module, inputs: Sample) -> None:
    if not (given := exporting.tensors(inputs)):
        raise LabError("The example inputs hold no tensor. Give, for instance, (torch.randn(1, 3, 32, 32),).")
    _check_float32(given, "An example input", "Convert it with .float(), or .astype('float32') in NumPy.")
    _check_finite(inputs, "The example input")
    # A dict is one argument. One whose keys are forward()'s own arguments was meant as keywords.
    if len(inputs) == 1 and isinstance(inputs[0], dict):
        names = list(inspect.signature(module.forward).parameters)
        if inputs[0].keys() <= set(names):
            raise LabError(
                f"The example inputs are keywords ({', '.join(inputs[0])}). Give them as a tuple instead, in "
                "the order that forward() takes them."
            )


def _check_float32(values: Iterable[torch.Tensor], what: str, remedy: str) -> None:
    for value in values:
        if value.is_floating_point() and value.dtype != torch.float32:
            raise LabError(f"{what} is {value.dtype}, but the toolchain starts from float32. {remedy}")


def _check_finite(inputs: Sample, what: str) -> None:
    if not all(tensor.isfinite().all() for tensor in exporting.tensors(inputs)):
        raise LabError(f"{what} holds NaN or infinity, which has no INT8 range. Replace those values.")


def _samples(data: Any, example: Sample, num_calib: int | None) -> list[Sample]:
    if isinstance(data, torch.Tensor | np.ndarray) and data.shape == exporting.tensors(example)[0].shape:
        data = [data]
    try:
        given = itertools.islice(iter(data), num_calib or calibration.MAX_COUNT + 1)
    except TypeError as error:
        raise LabError("The calibration data must be a folder of images, or a list of tensors.") from error
    samples = [matching(sample, example, f"Calibration sample {n}") for n, sample in enumerate(given, 1)]
    if not 1 <= len(samples) <= calibration.MAX_COUNT:
        raise LabError(
            f"The calibration data has {'too many' if samples else 'no'} samples. Give from 1 to "
            f"{calibration.MAX_COUNT}, or set num_calib to take the first few."
        )
    return samples


def _read_tensors(path: Path, inputs: int) -> Any:
    check_size(path.stat().st_size, "The calibration file")
    with stage(f"Reading `{path}`", "Save the samples with numpy.save, numpy.savez or torch.save."):
        if path.suffix.lower() in (".pt", ".pth"):
            return torch.load(path, map_location="cpu", weights_only=True)
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:  # one array for each input, with the samples along its first axis
            arrays = [loaded[name] for name in loaded.files]
        return arrays[0] if len(arrays) == inputs == 1 else list(zip(*arrays, strict=True))


def _image_preprocessing(
    inputs: Sample, mean: Sequence[float] | None, std: Sequence[float] | None
) -> Preprocessing | None:
    image = inputs[0]
    is_image = isinstance(image, torch.Tensor) and image.ndim == 4 and image.shape[1] in (1, 3)
    if len(inputs) != 1 or not is_image or image.dtype != torch.float32:
        return None
    channels, imagenet = image.shape[1], Preprocessing()
    mean = (imagenet.mean if channels == 3 else (0.0,)) if mean is None else tuple(map(float, mean))
    std = (imagenet.std if channels == 3 else (1.0,)) if std is None else tuple(map(float, std))
    if len(mean) != channels or len(std) != channels or min(std) <= 0:
        raise LabError(f"`mean` and `std` need {channels} values each, with every `std` above zero.")
    return Preprocessing(tuple(image.shape), max(image.shape[2:]) * 256 // 224, tuple(mean), tuple(std))
