"""Copying a model so that each layer holds its weights as plain numbers.

`weight_norm`, `spectral_norm` and pruning work a layer's weights out again before every call. In inference the result
never changes, so the copy keeps only that.
"""

from __future__ import annotations

import copy
from contextlib import suppress

from torch import Tensor, nn
from torch.nn.utils import parametrize, prune
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm


def copy_of(module: nn.Module) -> nn.Module:
    """On the CPU, and in evaluation mode."""
    attributes = (value for layer in module.modules() for value in vars(layer).values())
    # deepcopy refuses a tensor that was computed from a parameter, so it is handed ready copies of those.
    computed = {id(x): x.detach().clone() for x in attributes if isinstance(x, Tensor) and not x.is_leaf}
    module = copy.deepcopy(module, computed).cpu()
    with suppress(NotImplementedError):  # an exported module has its mode fixed already
        module.eval()
    for layer in list(module.modules()):
        _remove_hooks(layer)
        _remove_parametrizations(layer)
    return module


def _remove_hooks(layer: nn.Module) -> None:
    for hook in reversed(list(layer._forward_pre_hooks.values())):
        if isinstance(hook, prune.BasePruningMethod):
            prune.remove(layer, hook._tensor_name)
        elif isinstance(hook, WeightNorm):
            nn.utils.remove_weight_norm(layer, hook.name)
        elif isinstance(hook, SpectralNorm):
            nn.utils.remove_spectral_norm(layer, hook.name)


def _remove_parametrizations(layer: nn.Module) -> None:
    if parametrize.is_parametrized(layer):
        # Removing one changes the layer's class, which the copy shares with the user's own layer.
        shared = type(layer)
        layer.__class__ = type(shared.__name__, shared.__bases__, dict(vars(shared)))
        for name in list(layer.parametrizations):  # type: ignore[arg-type]
            parametrize.remove_parametrizations(layer, name)
