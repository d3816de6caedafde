"""A model that fails to export often just fails to run. Running it shows which layer and line are at fault."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_map_only

from ..core.errors import LabError, cause, of_the_machine
from . import sources

_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)
_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)


def in_running(module: nn.Module, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> LabError | None:
    """The error for a model that plain PyTorch cannot run on these inputs."""
    names = {layer: name for name, layer in module.named_modules()}
    entered: list[tuple[nn.Module, tuple[Any, ...]]] = []
    hooks = [layer.register_forward_pre_hook(lambda *call: entered.append(call)) for layer in names]
    hooks += [layer.register_forward_hook(lambda *_: entered.pop() and None) for layer in names]
    try:
        with torch.no_grad():
            module(*inputs, **keywords)
    except Exception as error:
        if of_the_machine(error):
            return None
        layer, given = entered[-1] if entered else (module, inputs)
        if _runs_as_a_batch(module, inputs, keywords):
            return LabError(
                "Export failed, because the example input has no batch axis. The model runs once it has one. Put an "
                "axis of 1 in front, as `x.unsqueeze(0)` does."
            )
        line = sources.line_of(error)
        place = f"`{names[layer] or 'forward'}` ({', '.join(filter(None, [type(layer).__name__, line]))})"
        shapes = [tuple(value.shape) for value in given if isinstance(value, torch.Tensor)]
        problem = _wrong_width(layer, shapes[0]) if shapes else None
        listed = " and ".join("×".join(map(str, shape)) or "a scalar" for shape in shapes) or "its inputs"
        problem = problem or f"was given {listed}, and raised {cause(error)}. Correct it, or the example inputs."
        return LabError(f"Export failed, because the model does not run. {place} {problem}")
    finally:
        for hook in hooks:
            hook.remove()
    return None


def _runs_as_a_batch(module: nn.Module, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    args, kwargs = tree_map_only(torch.Tensor, lambda x: x.unsqueeze(0), (inputs, keywords))
    try:
        with torch.no_grad():
            module(*args, **kwargs)
    except Exception:
        return False
    return True


def _wrong_width(layer: nn.Module, shape: tuple[int, ...]) -> str | None:
    kind = f"nn.{type(layer).__name__}"
    if isinstance(layer, nn.Linear) and len(shape) > 2 and shape[-1] != layer.in_features:
        whole = "×".join(map(str, shape))
        problem = f"takes {layer.in_features} features, along the last axis, but was given a tensor of {whole}."
        flatten = "Flatten it first, with `nn.Flatten()` or `x.flatten(1)`"
        if math.prod(shape[1:]) == layer.in_features:
            return f"{problem} {flatten}."
        if len(shape) > 3:
            return f"{problem} {flatten}, and make this `nn.Linear({math.prod(shape[1:])}, {layer.out_features})`."
    if isinstance(layer, nn.Linear) and shape and shape[-1] != layer.in_features:
        fixed = f"nn.Linear({shape[-1]}, {layer.out_features}{', bias=False' if layer.bias is None else ''})"
        return f"takes {layer.in_features} features, but was given {shape[-1]}. Change it to `{fixed}`."
    if isinstance(layer, _CONVOLUTIONS) and len(shape) == layer.weight.ndim and shape[1] != layer.in_channels:
        fixed = f"{kind}({shape[1]},{layer.extra_repr().partition(',')[2]})"
        return f"takes {layer.in_channels} channels, but was given {shape[1]}. Change it to `{fixed}`."
    if isinstance(layer, _BATCH_NORMS) and len(shape) > 1 and shape[1] != layer.num_features:
        return f"takes {layer.num_features} channels, but was given {shape[1]}. Change it to `{kind}({shape[1]})`."
    return None
