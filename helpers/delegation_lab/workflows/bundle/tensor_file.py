"""An input or an output of a program, as the bytes that a device sees."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.results.program import Port

FRAMES = "frames"  # for a model with state: the folder whose files hold every call's tensor, one after another


@dataclass(frozen=True)
class TensorFile:
    """A raw tensor, as the runner reads and writes one: little-endian, in the order that the program keeps it."""

    file: str
    dtype: str
    shape: tuple[int, ...]
    dim_order: tuple[int, ...] | None = None  # None in an older bundle, which is row-major
    scale: float | None = None  # for a quantized one
    zero_point: int | None = None

    @property
    def order(self) -> tuple[int, ...]:
        return self.dim_order or tuple(range(len(self.shape)))

    @property
    def port(self) -> Port:
        return Port(self.dtype, self.shape, self.order, self.scale, self.zero_point)

    def encode(self, array: np.ndarray) -> bytes:
        stored = self.port.stored(np.asarray(array))
        return stored.astype(stored.dtype.newbyteorder("<")).transpose(self.order).tobytes()

    def read(self, path: Path) -> np.ndarray:
        """With an axis in front, for the calls that the file holds."""
        stored = np.fromfile(path, np.dtype(self.dtype).newbyteorder("<"))
        calls = stored.reshape(
            [max(1, stored.size // max(1, math.prod(self.shape))), *(self.shape[a] for a in self.order)]
        )
        return self.port.real(calls.transpose(0, *(np.argsort(self.order) + 1)))
