"""Models to build: the built-in ones, a model_spec.json, and your own.

`calibration` is a folder of images, or for your own model also tensors. `num_calib` limits how many
samples are used.
"""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from ..core.data_options import DataOptions
from ..core.errors import LabError
from ..core.files import StrPath
from ..core.process import importing
from .builtin.descriptions import ImageClassifier, SmallNetwork
from .builtin.spec import read_spec
from .builtin.weights import PRETRAINED
from .data.images import Preprocessing
from .own import model_files
from .recipe import Model

if TYPE_CHECKING:
    from torch import nn

    from .own.model import OwnModel

__all__ = ["custom", "from_file", "from_spec", "mobilenet_v2", "resnet18", "small"]


def mobilenet_v2(
    *,
    lrn: bool = False,
    insert: str | nn.Module | None = None,
    weights: StrPath = "auto",
    calibration: StrPath | None = None,
    num_calib: int | None = None,
    size: int = 224,
) -> Model:
    """torchvision's MobileNetV2. `lrn`, or any layer as `insert`, goes after the feature extractor.

    `weights` is "pretrained" (which "auto" stands for), "seeded" (untrained), or a file.
    `size` is the image's width and height.
    """
    return _classifier("mobilenet_v2", _inserted(lrn, insert), weights, calibration, num_calib, size)


def resnet18(
    *,
    lrn: bool = False,
    insert: str | nn.Module | None = None,
    weights: StrPath = "auto",
    calibration: StrPath | None = None,
    num_calib: int | None = None,
    size: int = 224,
) -> Model:
    """torchvision's ResNet-18, with the same options as `mobilenet_v2`."""
    return _classifier("resnet18", _inserted(lrn, insert), weights, calibration, num_calib, size)


def small(operator: str | None = None, position: str = "middle") -> Model:
    """Two untrained convolutions, with an operator "first", in the "middle" or "last"."""
    return SmallNetwork(operator, position)


def from_spec(
    path: StrPath, *, lrn: bool = False, calibration: StrPath | None = None, num_calib: int | None = None
) -> Model:
    """The model that a model_spec.json describes."""
    return read_spec(path, "lrn" if lrn else None, calibration, num_calib)


def custom(
    module: nn.Module,
    example_inputs: Any,
    *,
    name: str | None = None,
    calibration: Any = None,
    num_calib: int | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    resize: int | None = None,
    preprocess: Literal["imagenet"] | None = None,
    labels: Sequence[str] | Mapping[Any, Any] | StrPath | None = None,
    untrained: bool = False,
) -> OwnModel:
    """Your own network. Without `calibration`, a build tells where it runs and how fast, but is not fit to ship.

    Before it can be given images, state how they are prepared: with `mean` and `std`, and perhaps `resize`; or with
    `preprocess`. `labels` names a classifier's outputs.
    """
    options = DataOptions.of({"mean": mean, "std": std, "resize": resize, "preprocess": preprocess, "labels": labels})
    with importing():
        from .own.model import own_model
    return own_model(module, example_inputs, name, calibration, num_calib, options, untrained)


def from_file(source: StrPath, **options: Any) -> OwnModel:
    """FILE.py:NAME or FILE.pt2, with the options of `custom`. The file is code, and is run."""
    loaded = model_files.load(os.fspath(source))
    model = custom(loaded.module, loaded.inputs, **{"name": loaded.name, **options})
    return dataclasses.replace(model, files=loaded.files)


def _inserted(lrn: bool, insert: str | nn.Module | None) -> str | nn.Module | None:
    if lrn and insert is not None:
        raise LabError("There is room for one extra layer. Give either lrn=True or insert=, not both.")
    return "lrn" if lrn else insert


def _classifier(
    architecture: str,
    insert: str | nn.Module | None,
    weights: StrPath,
    calibration: StrPath | None,
    num_calib: int | None,
    size: int,
) -> ImageClassifier:
    if not isinstance(size, int) or not 32 <= size <= 1024:
        raise LabError(f"`size` is {size!r}. Give the image's width in pixels, from 32 to 1024.")
    is_pretrained = str(weights).lower() in ("auto", "pretrained")
    interpolation = PRETRAINED[architecture].interpolation if is_pretrained else "bilinear"
    preprocessing = Preprocessing((1, 3, size, size), size * 256 // 224, interpolation=interpolation)
    return ImageClassifier(architecture, insert, weights, calibration, num_calib, preprocessing)
