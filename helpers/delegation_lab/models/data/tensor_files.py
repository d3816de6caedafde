"""Tensors in .npy, .npz and .pt files, and matching them to a model's inputs. Only a .pt needs torch."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import LabError
from ...core.files import existing_file
from ...core.process import importing, stage
from ...core.results.program import Port
from ..limits import check_file

FILE_TYPES = (".npy", ".npz", ".pt", ".pth")


@dataclass(frozen=True)
class SampleFolder:
    """A folder with a file of tensors for each sample. Any images in it are passed over."""

    path: Path


def is_tensor_file(given: object) -> bool:
    return isinstance(given, str | os.PathLike) and os.fspath(given).lower().endswith(FILE_TYPES)


def load(path: Path, what: str) -> Any:
    """An array, or a list or a dict of them."""
    check_file(existing_file(path, what), f"The {what}")
    with stage(f"Reading `{path}`", "Save the tensors with numpy.save, numpy.savez or torch.save."):
        if path.suffix.lower() in (".pt", ".pth"):
            with importing():
                import torch
            return torch.load(path, map_location="cpu", weights_only=True)
        if isinstance(loaded := np.load(path, allow_pickle=False), np.ndarray):
            return loaded
        with loaded:
            return dict(loaded)


def sample_in(path: Path, names: Sequence[str]) -> list[np.ndarray]:
    """A file with one sample: a tensor, a tuple of them, or an array for each input by its name."""
    loaded = load(path, "sample")
    if isinstance(loaded, dict):
        loaded = [loaded[key] for key in keys_by_input(path, list(loaded), names)[0]]
    return as_arrays(loaded)


def keys_by_input(path: Path, keys: Sequence[Any], names: Sequence[str]) -> tuple[list[Any], tuple[str, ...]]:
    """Which of a file's arrays is each input: by name, or else by order. And any note on how they were matched."""
    spelt = {str(key).lower(): key for key in keys}
    chosen = {name: name if name in keys else spelt.get(name.lower()) for name in names}
    spare, unnamed = [key for key in keys if key not in chosen.values()], [n for n in names if chosen[n] is None]
    if unnamed and len(spare) > len(unnamed):
        spare = [key for key in spare if key != spelt.get("labels")]  # a labelled set serves for calibration too
    notes = []
    if unnamed and len(unnamed) != len(spare):
        raise LabError(
            f"`{path}` holds the arrays {', '.join(map(str, keys))}, but the model takes {', '.join(names)}. Save "
            "one array for each input, under that input's name."
        )
    if unnamed:
        chosen |= dict(zip(unnamed, spare, strict=True))
        pairs = ", ".join(f"`{chosen[name]}` for `{name}`" for name in unnamed)
        if len(names) > 1:
            notes.append(f"Arrays in {path.name} that have no input's name were matched by order: {pairs}.")
    elif spare:
        left_out = ", ".join(map(str, spare))
        notes.append(f"These arrays in {path.name} have no input's name, and were left out: {left_out}.")
    return list(chosen.values()), tuple(notes)


def numbered(count: int) -> tuple[str, ...]:
    """For inputs that have no names of their own."""
    return tuple(f"input_{number}" for number in range(count))


def as_arrays(given: Any) -> list[np.ndarray]:
    """Every tensor among some nested values, in order."""
    if isinstance(given, Mapping | list | tuple):
        items = given.values() if isinstance(given, Mapping) else given
        return [array for item in items for array in as_arrays(item)]
    if hasattr(given, "detach"):
        return [given.detach().cpu().numpy()]
    return [np.asarray(given)] if isinstance(given, np.ndarray | np.generic) else []


def fitted(arrays: Sequence[np.ndarray], ports: Sequence[Port], what: str) -> tuple[np.ndarray, ...]:
    """As real values, in the inputs' own shapes and types. A batch axis of 1 may be left out."""
    found = [_fitted(array, port) for array, port in zip(arrays, ports, strict=False)]
    if len(arrays) != len(ports) or any(array is None for array in found):
        given = "; ".join(str(Port(array.dtype.name, array.shape, ())) for array in arrays) or "no tensor"
        raise LabError(
            f"{what} holds {given}, but the program takes {'; '.join(map(str, ports))}. Give one tensor for each "
            "input, of that type and shape."
        )
    if not all(np.isfinite(array).all() for array in arrays):
        raise LabError(f"{what} holds NaN or infinity, which has no INT8 range. Replace those values.")
    return tuple(array for array in found if array is not None)


def _fitted(array: np.ndarray, port: Port) -> np.ndarray | None:
    if port.shape not in (array.shape, (1, *array.shape)):
        return None
    array, wanted = array.reshape(port.shape), np.dtype(port.dtype)
    if port.scale is not None and array.dtype.name == port.dtype:
        return port.real(array)
    if port.scale is not None or wanted.kind == "f":
        return array.astype(np.float32 if port.scale else wanted) if array.dtype.kind == "f" else None
    if array.dtype.kind not in ("b" if wanted.kind == "b" else "iu"):
        return None
    converted = array.astype(wanted)
    return converted if np.array_equal(converted, array) else None
