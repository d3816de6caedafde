"""The user's own model. It is exported afresh for every build, and keyed on what the export holds."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_leaves

from ..support.errors import LabError
from ..support.files import existing_file
from . import calibration, exporting, own_inputs
from .calibration import Calibration, Sample
from .images import Preprocessing
from .recipe import Recipe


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
            exported=program,
            labels=self.labels,
            example_inputs=self.inputs,
        )

    def _calibration(self) -> Calibration:
        if isinstance(self.calibration, str | os.PathLike):
            if self.preprocessing is None:
                raise LabError(
                    f"Images cannot calibrate {self.name}, which takes {own_inputs.describe(self.inputs)} and not one "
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
    own_inputs.check_float32(module.parameters(), "A weight of the model", "Give model.float() instead.")
    inputs = exporting.as_inputs(example_inputs)
    own_inputs.check_example(module, inputs)
    calibration.checked_count(num_calib)
    if isinstance(data, str | os.PathLike) and Path(data).suffix.lower() in own_inputs.FILE_TYPES:
        data = own_inputs.read_file(existing_file(data, "calibration file"), len(inputs))
    if data is not None and not isinstance(data, str | os.PathLike):
        data = own_inputs.from_data(data, inputs, num_calib)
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
