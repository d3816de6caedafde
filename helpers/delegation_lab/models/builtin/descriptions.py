"""The built-in models, as lazy recipes: describing one imports no torch."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...core.data_options import DataOptions
from ...core.errors import LabError, unknown
from ...core.files import StrPath, existing_file, file_digest, read_unchanged
from ...core.process import importing
from ...core.words import as_spelt
from ..data import calibration, image_inputs
from ..data import labels as label_forms
from ..data.image_inputs import ImageInput
from ..data.images import Preprocessing
from ..data.labels import Labels
from ..limits import check_file
from ..recipe import Recipe
from . import operators
from .weights import PRETRAINED

if TYPE_CHECKING:
    from torch import nn
    from torch.export import ExportedProgram

TITLES = {"mobilenet_v2": "MobileNetV2", "resnet18": "ResNet-18"}
_CHANNELS = {"mobilenet_v2": 1280, "resnet18": 512}
_TRAINED = ("auto", "pretrained")
_WEIGHTS = (*_TRAINED, "seeded")
SEEDED = "seeded (untrained)"


@dataclass(frozen=True)
class ImageClassifier:
    architecture: str
    insert: str | nn.Module | None
    weights: StrPath
    images: StrPath | None
    num_calib: int | None
    preprocessing: Preprocessing = Preprocessing()
    labels: Labels | None = None
    spec_files: tuple[Path, ...] = ()  # a model_spec.json that described it, and its labels

    def __post_init__(self) -> None:
        calibration.checked_count(self.num_calib)
        for name, choices in (("weights", _WEIGHTS), ("insert", operators.NAMES)):
            object.__setattr__(self, name, as_spelt(getattr(self, name), choices))
        if isinstance(self.insert, str):
            operators.expression(self.insert)
        elif self.insert is not None and not hasattr(self.insert, "state_dict"):
            raise LabError(f"Cannot insert {self.insert!r}. Give an operator's name, or an nn.Module object.")
        if self.weights not in _WEIGHTS:
            if not Path(self.weights).suffix and not Path(self.weights).expanduser().exists():
                raise unknown("weights", self.weights, [*_WEIGHTS, "a file's path"])
            check_file(existing_file(self.weights, "weights file"), "The weights file")

    def __repr__(self) -> str:
        return f"<Model {self._name()}>"

    def _name(self) -> str:
        height, width = self.preprocessing.shape[2:]
        title = TITLES[self.architecture] + (f" at {height}×{width}" if (height, width) != (224, 224) else "")
        if self.insert is None:
            return title
        extra = self.insert if isinstance(self.insert, str) else type(self.insert).__name__
        return f"{title} + {'LRN' if extra == 'lrn' else extra}"

    def _recipe(self, channels_last: bool = False) -> Recipe:
        files = self.spec_files
        if self.weights == "seeded":
            weights, digest = SEEDED, "seeded"
        elif self.weights in _TRAINED:
            weights, digest = PRETRAINED[self.architecture].name, PRETRAINED[self.architecture].sha256
        else:
            file = existing_file(self.weights, "weights file")
            weights, digest = file.name, file_digest(file)
            files += (file,)
        return Recipe(
            name=self._name(),
            identity=[self.architecture, self._insert_identity(), digest, self.preprocessing.shape],
            weights=weights,
            untrained=self.weights == "seeded",
            calibration=(
                calibration.from_photos(self.preprocessing, self.num_calib)
                if self.images is None
                else calibration.from_folder(self.images, self.preprocessing, self.num_calib)
            ),
            image=ImageInput.of(self.preprocessing),
            export=lambda: self._export(digest, channels_last),
            module=lambda: self._network(digest),
            fetch=self._weights_file,
            labels=self.labels,
            files=files,
            default_labels=_imagenet_labels,
        )

    def _with_data(self, options: DataOptions) -> ImageClassifier:
        image = image_inputs.with_options(ImageInput.of(self.preprocessing), options)
        assert image
        labels = self.labels if options.labels is None else label_forms.from_any(options.labels)
        return dataclasses.replace(self, preprocessing=image.preprocessing(), labels=labels)

    def _weights_file(self) -> Path | None:
        if self.weights in _TRAINED:
            return PRETRAINED[self.architecture].fetch()
        return None if self.weights == "seeded" else Path(self.weights).expanduser()

    def _insert_identity(self) -> str | None:
        if self.insert is None or isinstance(self.insert, str):
            return self.insert
        from .. import exporting

        height, width = (-(-side // 32) for side in self.preprocessing.shape[2:])
        shape = (self.preprocessing.shape[0], _CHANNELS[self.architecture], height, width)
        features = exporting.as_inputs(np.random.default_rng(0).random(shape, np.float32))
        return exporting.fingerprint(exporting.export(exporting.for_inference(self.insert), features))

    def _export(self, digest: str, channels_last: bool) -> ExportedProgram:
        return _exported(self._network(digest), self.preprocessing, channels_last)

    def _network(self, digest: str) -> nn.Module:
        with importing():
            from .. import exporting
            from . import layers, networks
        if self.insert is None or isinstance(self.insert, str):
            code = operators.expression(self.insert) if self.insert else "nn.Identity()"
            with networks.seeded():
                extra = layers.from_expression(code, _CHANNELS[self.architecture])
        else:
            extra = exporting.for_inference(self.insert)
        file = self._weights_file()
        state = networks.read_state_dict(read_unchanged(file, digest), file) if file else None
        network = networks.classifier(self.architecture, state, extra, f"`{file}`")
        classes = len(list(network.parameters())[-1])  # the classifier's bias
        if self.labels is not None and len(self.labels.names) != classes:
            raise LabError(
                f"There are {len(self.labels.names)} labels, but the weights have {classes} classes. Give the "
                "labels that the model was trained with."
            )
        return network


def _exported(network: nn.Module, preprocessing: Preprocessing, channels_last: bool) -> ExportedProgram:
    from .. import exporting

    return exporting.export(network, exporting.as_inputs(np.zeros(preprocessing.shape, np.float32)), channels_last)


def _imagenet_labels() -> Labels:
    from . import networks

    return Labels(tuple(networks.imagenet_labels()), are_given=False)


@dataclass(frozen=True, repr=False)
class SmallNetwork:
    operator: str | None
    position: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "operator", as_spelt(self.operator, operators.NAMES))
        object.__setattr__(self, "position", as_spelt(self.position, operators.POSITIONS))
        if self.operator is not None:
            operators.expression(self.operator)
        if self.position not in operators.POSITIONS:
            raise unknown("position", self.position, operators.POSITIONS)

    def __repr__(self) -> str:
        return f"<Model {self._name()}>"

    def _name(self) -> str:
        return f"Small network + {self.operator}, {self.position}" if self.operator else "Small network"

    def _with_data(self, options: DataOptions) -> SmallNetwork:
        raise LabError("The small network has its own preprocessing, and no classes. Leave those keywords out.")

    def _recipe(self, channels_last: bool = False) -> Recipe:
        preprocessing = Preprocessing(shape=(1, 3, 16, 16), resize=16)

        def network() -> nn.Module:
            with importing():
                from . import networks
            return networks.small(self.operator and operators.expression(self.operator), self.position)

        return Recipe(
            name=self._name(),
            identity=["small", self.operator, self.position],
            weights=SEEDED,
            untrained=True,
            calibration=calibration.from_photos(preprocessing, None),
            image=ImageInput.of(preprocessing),
            export=lambda: _exported(network(), preprocessing, channels_last),
            module=network,
        )
