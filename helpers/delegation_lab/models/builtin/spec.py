"""Reading a model_spec.json: an architecture, its weights and labels, and its preprocessing."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Annotated

import msgspec

from ...core.errors import LabError, unknown
from ...core.files import StrPath, existing_file, read_json
from ..data import labels as label_forms
from ..data.images import Preprocessing
from .descriptions import ImageClassifier

_ARCHITECTURES = {"mobilenetv2": "mobilenet_v2", "resnet18": "resnet18"}
Side = Annotated[int, msgspec.Meta(ge=1, le=4096)]
Size = Side | Annotated[list[Side], msgspec.Meta(min_length=1, max_length=2)]


class _Preprocessing(msgspec.Struct):
    resize: Size
    center_crop: Size
    mean: tuple[float, float, float]
    std: tuple[float, float, float]


class _Input(msgspec.Struct):
    shape: tuple[Side, Side, Side, Side]
    preprocessing: _Preprocessing


class _Spec(msgspec.Struct):
    name: str
    weights: str
    input: _Input
    labels: str | None = None


def read_spec(path: StrPath, insert: str | None, images: StrPath | None, num_calib: int | None) -> ImageClassifier:
    file = existing_file(path, "model spec")
    try:
        spec = msgspec.convert(read_json(file, "model spec"), _Spec, strict=False)
    except msgspec.ValidationError as error:
        raise LabError(
            f"The model spec `{file}` is not valid: {error}. It needs `name`, `weights`, `input.shape`, and "
            "`input.preprocessing` with `resize`, `center_crop`, `mean` and `std`."
        ) from error
    architecture = _ARCHITECTURES.get(re.sub(r"[-_ ]", "", spec.name.lower()))
    if architecture is None:
        raise unknown(f"model name in `{file}`:", spec.name, _ARCHITECTURES)
    preprocessing = _preprocessing(spec.input, file)
    weights = existing_file(_beside(file, spec.weights), "weights file").absolute()
    labels = None if spec.labels is None else label_forms.from_file(_beside(file, spec.labels))
    files = tuple(_beside(file, name).absolute() for name in (file.name, spec.labels) if name)
    return ImageClassifier(architecture, insert, weights, images, num_calib, preprocessing, labels, files)


def _beside(spec: Path, name: str) -> Path:
    return spec.parent / Path(name.replace("\\", "/")).expanduser()


def _preprocessing(given: _Input, file: Path) -> Preprocessing:
    def pair(size: int | list[int]) -> tuple[int, int]:
        return (size, size) if isinstance(size, int) else (size[0], size[-1])

    steps = given.preprocessing
    crop, resize = pair(steps.center_crop), pair(steps.resize)
    problem = ""
    if given.shape[1:] != (3, *crop):
        problem = f"`input.shape` is {list(given.shape)}, but `center_crop` gives {[1, 3, *crop]}"
    elif resize[0] < crop[0] or resize[1] < crop[1]:
        problem = f"`resize` ({steps.resize}) is smaller than `center_crop` ({steps.center_crop})"
    elif min(steps.std) <= 0 or not all(map(math.isfinite, steps.mean + steps.std)):
        problem = "`mean` and `std` must be finite, and `std` above zero"
    if problem:
        raise LabError(f"In the model spec `{file}`, {problem}. Correct it to match how the model was trained.")
    exact = isinstance(steps.resize, list) and len(steps.resize) == 2
    return Preprocessing(given.shape, resize if exact else resize[0], steps.mean, steps.std)
