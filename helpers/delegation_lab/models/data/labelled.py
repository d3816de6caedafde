"""A labelled set, whose samples are read one at a time so that its size does not matter."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from ...core import state
from ...core.errors import LabError
from ...core.results.program import Port
from ...core.results.provenance import ImageSteps
from . import tensor_files
from .image_inputs import ImageInput


@dataclass(frozen=True)
class Takes:
    """What a model has to be fed."""

    ports: Sequence[Port]
    names: Sequence[str]  # of the inputs, where they are known
    image: ImageInput | None  # None if it takes no image
    links: state.Links = ()
    example: state.Arrays = ()  # the inputs from which each state takes its first value

    @property
    def data_names(self) -> list[str]:
        return state.data_inputs(self.links, self.names or tensor_files.numbered(len(self.ports)))

    def prepared(self, arrays: state.Arrays, what: str) -> tuple[np.ndarray, ...]:
        """One sample as the model's inputs. With links it is a sequence, and `arrays` leave the states out."""
        ports = state.data_inputs(self.links, self.ports)
        if not self.links:
            return tensor_files.fitted(_filling_the_batch(arrays, ports), ports, what)
        lengths = {array.shape[:1] for array in arrays}
        if (
            len(arrays) != len(ports)
            or len(lengths) > 1
            or lengths & {(), (0,)}
            or not all(map(_is_frames, arrays, ports))
        ):
            given = "; ".join(str(Port(array.dtype.name, array.shape, ())) for array in arrays) or "no tensor"
            raise LabError(
                f"{what} holds {given}. The model has state, so it takes a sequence: frames of "
                f"{'; '.join(map(str, ports))}, along a time axis in front. Leave the state itself out."
            )
        frames = (
            tensor_files.fitted(_filling_the_batch(frame, ports), ports, what) for frame in zip(*arrays, strict=True)
        )
        data = map(np.stack, zip(*frames, strict=True))
        return tuple(
            self.example[index] if index in dict(self.links) else next(data) for index in range(len(self.ports))
        )


def _is_frames(array: np.ndarray, port: Port) -> bool:
    return array.shape[1:] in (port.shape, port.shape[1:])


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
    labels: (
        np.ndarray
    )  # a row for each sample, as given; with `class_names`, places among those. It may have no columns.
    class_names: tuple[str, ...]  # empty if the labels are the model's own indices
    read: Callable[[], Iterator[LabelledSample]]
    frames: int | None = None  # of each sequence, if they are known to be equally long
    notes: tuple[str, ...] = ()
    preprocessing: ImageSteps | None = None  # if the samples are images, and not tensors that are ready

    @property
    def has_labels(self) -> bool:
        return self.labels.size > 0


def _filling_the_batch(arrays: Sequence[np.ndarray], ports: Sequence[Port]) -> list[np.ndarray]:
    """A model that was exported for a batch of several gets the one sample in each place."""
    if len(arrays) != len(ports):
        return list(arrays)
    return [
        np.broadcast_to(array, port.shape) if array.shape == port.shape[1:] and port.shape[:1] != (1,) else array
        for array, port in zip(arrays, ports, strict=True)
    ]
