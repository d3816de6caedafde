"""An input or an output of a program, as the bytes that a device sees."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.results.program import Port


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
        stored = self.port.stored(array)
        return stored.astype(stored.dtype.newbyteorder("<")).transpose(self.order).tobytes()

    def read(self, path: Path) -> np.ndarray:
        stored = np.fromfile(path, np.dtype(self.dtype).newbyteorder("<"))
        return self.port.real(stored.reshape([self.shape[a] for a in self.order]).transpose(np.argsort(self.order)))
