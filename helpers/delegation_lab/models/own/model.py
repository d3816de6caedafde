"""The user's own model. It is exported afresh for every build, and keyed on what the export holds."""

from __future__ import annotations

import dataclasses
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves

from ...core.data_options import DataOptions
from ...core.errors import LabError
from ...core.results.findings import Finding
from ...core.results.run import are_scores
from .. import concerns, exporting
from ..data import calibration, image_inputs, tensor_files
from ..data import labels as label_forms
from ..data.calibration import Calibration, Sample
from ..data.image_inputs import ImageInput
from ..data.images import EXTENSIONS
from ..data.labels import Labels
from ..data.tensor_files import SampleFolder
from ..recipe import Recipe
from . import own_inputs

_NOT_THE_NETWORK = (
    "`{name}` cannot be read or set here: this describes your network, and is not the network itself. To replace a "
    "layer, make `repaired = copy.deepcopy(model.module)`, type `repaired` for `model` in that line, and build "
    "`model.with_module(repaired)`."
)


@dataclass(repr=False)
class OwnModel:
    module: nn.Module
    inputs: Sample
    name: str
    calibration: Any  # None, a folder of images, a file of tensors, a SampleFolder, or a list of samples
    num_calib: int | None
    image: ImageInput | None  # None if it takes no image
    labels: Labels | None
    untrained: bool
    findings: tuple[Finding, ...]
    keywords: bool  # the last of `inputs` is a dict of them
    files: tuple[Path, ...] = ()  # that were read to load it

    def __repr__(self) -> str:
        return f"<Model {self.name}>"

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self) or name not in self.__dataclass_fields__:
            raise AttributeError(_NOT_THE_NETWORK.format(name=name))
        super().__setattr__(name, value)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            raise AttributeError(_NOT_THE_NETWORK.format(name=name))

    def with_module(self, module: nn.Module, *, name: str | None = None) -> OwnModel:
        """Another network in this one's place, with the same inputs, calibration data and labels."""
        _check_module(module)
        return dataclasses.replace(self, module=module, name=name or self.name)

    def _recipe(self, channels_last: bool = False) -> Recipe:
        data = self._calibration()
        program = exporting.export(exporting.for_inference(self.module), self.inputs, channels_last, self.keywords)
        self._check_labels(program)
        return Recipe(
            name=self.name,
            identity=exporting.fingerprint(program),
            weights="your own (untrained)" if self.untrained else "your own",
            untrained=self.untrained,
            calibration=data,
            image=self.image,
            export=lambda: program,
            module=None
            if isinstance(self.module, torch.fx.GraphModule)
            else lambda: exporting.for_inference(self.module),
            keywords=self.keywords,
            input_names=self._names(),
            findings=() if channels_last else self.findings,
            files=tuple(path for path in (*self.files, self.calibration) if isinstance(path, Path)),
            already_quantized=exporting.is_quantized(program),
            labels=self.labels,
            example_inputs=self.inputs,
            example_digest=exporting.tensor_digest(tree_leaves(self.inputs)),
        )

    def _with_data(self, options: DataOptions) -> OwnModel:
        labels = self.labels if options.labels is None else label_forms.from_any(options.labels)
        return dataclasses.replace(self, image=image_inputs.with_options(self.image, options), labels=labels)

    def _names(self) -> tuple[str, ...]:
        return own_inputs.names(self.module, self.inputs, self.keywords)

    def _check_labels(self, program: ExportedProgram) -> None:
        results = exporting.tensors([node.meta.get("val") for node in program.graph.output_node().all_input_nodes])
        if self.labels and not any(are_scores(y.shape, len(self.labels.names)) or _is_a_class(y) for y in results):
            raise LabError(
                f"There are {len(self.labels.names)} labels, but {self.name} returns "
                f"{own_inputs.describe(tuple(results))}. Give one label for each class score, or leave --labels out."
            )

    def _calibration(self) -> Calibration:
        """Files are read now, for each build, so an edit counts."""
        samples, notes = self.calibration, tuple[str, ...]()
        count = len(exporting.tensors(self.inputs)) if self.keywords else len(self.inputs)
        if isinstance(samples, SampleFolder):
            samples = own_inputs.from_folder(samples.path, self.inputs, self._names(), self.num_calib)
        elif tensor_files.is_tensor_file(samples):
            data, notes = own_inputs.read_file(samples, self._names(), count)
            samples = own_inputs.from_data(data, self.inputs, self.num_calib)
        elif isinstance(samples, Path):
            if self.image is None:
                raise LabError(
                    f"Images cannot calibrate {self.name}, which takes {own_inputs.describe(self.inputs)} and not one "
                    "float32 N×3×H×W or N×1×H×W image. Give calibration tensors instead."
                )
            return calibration.from_folder(samples, self.image.preprocessing(), self.num_calib)
        if samples is None:
            identity = ["example", exporting.tensor_digest(tree_leaves(self.inputs))]
            return Calibration("none: the example inputs stand in", identity, lambda: [self.inputs], is_missing=True)
        return Calibration(
            f"{len(samples)} samples of your own",
            exporting.tensor_digest(tree_leaves(samples)),
            lambda: samples,
            calibration.shortfall(len(samples), self.num_calib, "samples") + notes,
            len(samples),
        )


def own_model(
    module: nn.Module,
    example_inputs: Any,
    name: str | None,
    data: Any,
    num_calib: int | None,
    options: DataOptions,
    untrained: bool,
) -> OwnModel:
    _check_module(module)
    inputs, keywords = own_inputs.example(module, example_inputs)
    calibration.checked_count(num_calib)
    if isinstance(data, str | os.PathLike):
        data = Path(data).expanduser().absolute()
        if calibration.holds(data, tensor_files.FILE_TYPES) and not (
            _image_input(inputs) and calibration.holds(data, EXTENSIONS)
        ):
            data = SampleFolder(data)
    elif data is not None and not isinstance(data, SampleFolder):
        data = own_inputs.from_data(data, inputs, num_calib)
    model = OwnModel(
        module,
        inputs,
        name or type(module).__name__,
        data,
        num_calib,
        _image_input(inputs),
        None,
        untrained,
        tuple(concerns.changed_layout(example_inputs)),
        keywords,
    )._with_data(options)
    if tensor_files.is_tensor_file(data):
        model._calibration()  # so that a bad file is reported at once
    return model


def _check_module(module: nn.Module) -> None:
    if not isinstance(module, nn.Module):
        hint = "Call the class to make one." if isinstance(module, type) else "Give your network itself."
        if module is None:
            hint = "Did the cell that makes your network fail?"
        raise LabError(f"Expected an nn.Module object, but got {type(module).__name__}. {hint}")
    if isinstance(module, torch.jit.ScriptModule):
        raise LabError("torch.export cannot read TorchScript. Give the nn.Module that was scripted or traced.")
    own_inputs.check_float32(module.parameters(), "A weight of the model", "Give model.float() instead.")


def _is_a_class(output: torch.Tensor) -> bool:
    return output.numel() == 1 and not output.is_floating_point()


def _image_input(inputs: Sample) -> ImageInput | None:
    image, *others = tree_leaves(inputs)
    is_image = isinstance(image, torch.Tensor) and image.ndim == 4 and image.shape[1] in (1, 3)
    return ImageInput(tuple(image.shape)) if is_image and not others and image.dtype == torch.float32 else None
