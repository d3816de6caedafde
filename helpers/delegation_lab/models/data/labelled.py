"""A labelled set, whose samples are read one at a time so that its size does not matter."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ...core.results.program import Port
from ...core.results.provenance import ImageSteps
from .image_inputs import ImageInput


@dataclass(frozen=True)
class Takes:
    """What a model has to be fed."""

    ports: Sequence[Port]
    names: Sequence[str]  # of the inputs, where they are known
    image: ImageInput | None  # None if it takes no image


@dataclass(frozen=True)
class LabelledSample:
    index: int
    name: str
    arrays: tuple[np.ndarray, ...] = ()
    picture: Image.Image | None = None  # for an image file: what the model sees of it
    damage: str | None = None  # why it cannot be used


@dataclass(frozen=True)
class LabelledSet:
    description: str
    labels: np.ndarray  # one for each sample: its class, or with `class_names` its place among those
    class_names: tuple[str, ...]  # empty if the labels are the model's own indices
    read: Callable[[], Iterator[LabelledSample]]
    one_hot_width: int | None = None
    notes: tuple[str, ...] = ()
    preprocessing: ImageSteps | None = None  # if the samples are images, and not tensors that are ready


def filling_the_batch(arrays: Sequence[np.ndarray], ports: Sequence[Port]) -> list[np.ndarray]:
    """A model that was exported for a batch of several gets the one sample in each place."""
    if len(arrays) != len(ports):
        return list(arrays)
    return [
        np.broadcast_to(array, port.shape) if array.shape == port.shape[1:] and port.shape[:1] != (1,) else array
        for array, port in zip(arrays, ports, strict=True)
    ]
