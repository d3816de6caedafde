"""The tensors that a user gives: example inputs, calibration samples and inputs to run, each checked early."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only, tree_structure

from ...core.errors import LabError
from .. import exporting
from ..data.calibration import Sample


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
            + (" For sequences, say which input is the state, with --state." if len(tree_leaves(example)) > 1 else "")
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


def names(module: nn.Module, inputs: Sample, keywords: bool) -> tuple[str, ...]:
    """forward()'s name for each input, if each is one tensor and has one."""
    if keywords:
        first = names(module, inputs[:-1], False)
        found = (*first, *(name for name, x in inputs[-1].items() if isinstance(x, torch.Tensor)))
        return found if len(found) == len(exporting.tensors(inputs)) else ()
    parameters = inspect.signature(module.forward).parameters.values()
    found = tuple(p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))[: len(inputs)]
    return found if len(found) == len(inputs) and all(isinstance(x, torch.Tensor) for x in inputs) else ()


def with_tensors(example: Sample, arrays: Sequence[np.ndarray]) -> Sample:
    """The example's arguments, with these in place of its tensors."""
    given = iter(exporting.as_inputs(list(arrays)))
    return tree_map_only(torch.Tensor, lambda _: next(given), example)
