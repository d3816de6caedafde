"""The user's own model. It is exported afresh for every build, and keyed on what the export holds."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves

from ...core import state
from ...core.data_options import DataOptions
from ...core.errors import LabError
from ...core.results.findings import Finding
from ...core.results.program import Port
from ...core.results.run import are_scores
from .. import buffers, concerns, exporting
from ..data import calibration, image_inputs, tensor_files
from ..data import labels as label_forms
from ..data.calibration import Sample
from ..data.image_inputs import ImageInput
from ..data.labelled import Takes
from ..data.labels import Labels
from ..recipe import Recipe
from . import own_calibration, own_inputs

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
    calibration: own_calibration.Given
    num_calib: int | None
    image: ImageInput | None  # None if it takes no image
    labels: Labels | None
    untrained: bool
    findings: tuple[Finding, ...]
    keywords: bool  # the last of `inputs` is a dict of them
    files: tuple[Path, ...] = ()  # that were read to load it
    links: state.Links = ()
    input_names: tuple[str, ...] = ()  # if they are not those of forward()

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
        program = exporting.export(exporting.for_inference(self.module), self.inputs, channels_last, self.keywords)
        if buffers.has_state(program):
            return self._with_buffers_as_inputs(program)._recipe(channels_last)
        example = tensor_files.as_arrays(self.inputs)
        ports, names = [Port(array.dtype.name, array.shape, ()) for array in example], self.input_names or self._names()
        state.check(self.links, ports, exporting.output_ports(program))
        self._check_labels(program)
        takes = Takes(ports, names, None if self.links else self.image, self.links, example)
        return Recipe(
            name=self.name,
            identity=exporting.fingerprint(program),
            weights="your own (untrained)" if self.untrained else "your own",
            untrained=self.untrained,
            calibration=own_calibration.of_model(self.calibration, self.inputs, takes, program, self.num_calib),
            image=takes.image,
            export=lambda: program,
            module=None
            if isinstance(self.module, torch.fx.GraphModule)
            else lambda: exporting.for_inference(self.module),
            keywords=self.keywords,
            input_names=names,
            links=self.links,
            findings=() if channels_last else self.findings,
            files=tuple(path for path in (*self.files, self.calibration) if isinstance(path, Path)),
            already_quantized=exporting.is_quantized(program),
            labels=self.labels,
            example_inputs=self.inputs,
            example_digest=exporting.tensor_digest(tree_leaves(self.inputs)),
        )

    def _with_buffers_as_inputs(self, program: ExportedProgram) -> OwnModel:
        module, starts = buffers.made_explicit(program)
        inputs, outputs = len(exporting.tensors(self.inputs)), len(exporting.output_ports(program))
        return dataclasses.replace(
            self,
            module=module,
            inputs=(*tree_leaves(self.inputs), *starts.values()),
            input_names=(*(self._names() or tensor_files.numbered(inputs)), *starts),
            keywords=False,
            links=(*self.links, *((inputs + n, outputs + n) for n in range(len(starts)))),
        )

    def _with_data(self, options: DataOptions) -> OwnModel:
        labels = self.labels if options.labels is None else label_forms.from_any(options.labels)
        image = image_inputs.with_options(self.image, options)
        return dataclasses.replace(self, image=image, labels=labels, links=options.state or self.links)

    def _names(self) -> tuple[str, ...]:
        return own_inputs.names(self.module, self.inputs, self.keywords)

    def _check_labels(self, program: ExportedProgram) -> None:
        outputs, count = exporting.output_ports(program), len(self.labels.names) if self.labels else 0
        if count and not any(are_scores(y.shape, count) or _is_one_answer(y, count) for y in outputs):
            raise LabError(
                f"There are {count} labels, but {self.name} returns {', '.join(map(str, outputs))}. Give one label "
                "for each class score, or leave --labels out."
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
    image = _image_input(inputs)
    return OwnModel(
        module=module,
        inputs=inputs,
        name=name or type(module).__name__,
        calibration=own_calibration.kept(data, inputs, image is not None, num_calib),
        num_calib=num_calib,
        image=image,
        labels=None,
        untrained=untrained,
        findings=tuple(concerns.changed_layout(example_inputs)),
        keywords=keywords,
    )._with_data(options)


def _check_module(module: nn.Module) -> None:
    if not isinstance(module, nn.Module):
        hint = "Call the class to make one." if isinstance(module, type) else "Give your network itself."
        if module is None:
            hint = "Did the cell that makes your network fail?"
        raise LabError(f"Expected an nn.Module object, but got {type(module).__name__}. {hint}")
    if isinstance(module, torch.jit.ScriptModule):
        raise LabError("torch.export cannot read TorchScript. Give the nn.Module that was scripted or traced.")
    own_inputs.check_float32(module.parameters(), "A weight of the model", "Give model.float() instead.")


def _is_one_answer(output: Port, classes: int) -> bool:
    """The index of a class, or one score for the second of two."""
    return math.prod(output.shape) == 1 and (classes == 2 or not output.dtype.startswith("float"))


def _image_input(inputs: Sample) -> ImageInput | None:
    image, *others = tree_leaves(inputs)
    is_image = isinstance(image, torch.Tensor) and image.ndim == 4 and image.shape[1] in (1, 3)
    return ImageInput(tuple(image.shape)) if is_image and not others and image.dtype == torch.float32 else None
