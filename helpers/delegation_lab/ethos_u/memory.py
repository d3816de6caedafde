"""The NPU's memories, as arrays of bytes. Every access is checked against their ends."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .errors import Impossible
from .operations import (
    BRICK,
    CONSTANTS,
    TABLES,
    TABLES_BYTES,
    Chain,
    Computation,
    Convolution,
    FeatureMap,
    Operation,
    Rows,
    Scalar,
    Span,
    Table,
    Tiles,
    Transfer,
    Weights,
    inputs_of,
    memory_name,
)

_BYTE = np.dtype(np.uint8)
_JUNK = 0x5A  # a device's memory does not start as zeros either, and nothing may count on that


@dataclass(frozen=True)
class Grid:
    """Values at regular steps in one memory."""

    memory: int
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype = _BYTE

    @functools.cached_property
    def extent(self) -> Span:
        """From its lowest byte to its highest."""
        reaches = [(count - 1) * stride for count, stride in zip(self.shape, self.strides, strict=True)]
        first = self.address + sum(reach for reach in reaches if reach < 0)
        return Span(self.memory, first, sum(map(abs, reaches)) + self.dtype.itemsize)


Part = tuple[tuple[slice, ...], Grid]  # which rows, columns and channels of a feature map, and where they lie


@functools.lru_cache(maxsize=4096)  # every input goes through the same feature maps
def grids(values: FeatureMap) -> tuple[Part, ...]:
    """Each part of a feature map that is in memory."""
    return tuple(_parts(values))


def _parts(values: FeatureMap) -> Iterator[Part]:
    if not isinstance(tiles := values.place, Tiles):
        return
    (height, width, depth), size = values.shape, values.dtype.itemsize
    for tile, address in enumerate(tiles.addresses):
        is_lower, is_right = divmod(tile, 2)
        top, left = min(tiles.top_heights[is_right], height), min(tiles.left_width, width)
        rows = slice(top, height) if is_lower else slice(0, top)
        columns = slice(left, width) if is_right else slice(0, left)
        pixels = rows.stop - rows.start, columns.stop - columns.start
        if 0 in pixels:
            continue
        bricks, brick_stride = (0, 0) if tiles.brick_stride is None else (depth // BRICK, tiles.brick_stride)
        if bricks:
            shape, strides = (*pixels, bricks, BRICK), (*tiles.strides, brick_stride, size)
            yield (rows, columns, slice(0, bricks * BRICK)), Grid(tiles.memory, address, shape, strides, values.dtype)
        if rest := depth - bricks * BRICK:
            start, steps = address + bricks * brick_stride, (*tiles.strides, size)
            yield (rows, columns, slice(-rest, None)), Grid(tiles.memory, start, (*pixels, rest), steps, values.dtype)


def transfer_grids(transfer: Transfer) -> tuple[Grid, Grid, Grid | None]:
    """Its source, its destination and its indices. The end that has indices includes every row that they may choose."""

    def end(rows: Rows, is_indexed: bool) -> Grid:
        count = indices.largest + 1 if indices and is_indexed else transfer.rows
        shape = transfer.planes, count, transfer.row_bytes
        return Grid(rows.memory, rows.address, shape, (rows.plane_stride, rows.row_stride, 1))

    if (indices := transfer.indices) is None:
        return end(transfer.source, False), end(transfer.destination, False), None
    at, shape = indices.rows, (transfer.planes, transfer.rows)
    numbers = Grid(at.memory, at.address, shape, (at.plane_stride, at.row_stride), np.dtype("<u4"))
    return end(transfer.source, indices.of_source), end(transfer.destination, not indices.of_source), numbers


def weights_and_scales(operation: Computation) -> list[Span]:
    spans = list(operation.output.channels.spans) if operation.output.channels else []
    if isinstance(operation, Convolution) and isinstance(operation.weights, Weights):
        spans += operation.weights.streams
    return [span for span in spans if span.length]


def table_span(table: Table, result_type: np.dtype) -> Span:
    if table.index_type.itemsize > 2:
        raise Impossible("it looks 32-bit values up in a table")
    length = 256 * result_type.itemsize if table.index_type.itemsize == 1 else TABLES_BYTES
    return Span(TABLES, table.address, length)


def touched(operation: Operation) -> list[Span]:
    """All that an operation reads or writes."""
    if isinstance(operation, Transfer):
        return [grid.extent for grid in transfer_grids(operation) if grid and operation.length]
    if not isinstance(operation, Computation):
        return []
    maps = [*inputs_of(operation), operation.output.stored]
    return [grid.extent for values in maps for _, grid in grids(values)] + weights_and_scales(operation)


class Memory:
    def __init__(self, constants: bytes, sizes: Mapping[int, int]) -> None:
        """`sizes` are those of the scratch memories."""
        self._arrays = {memory: np.full(size, _JUNK, np.uint8) for memory, size in sizes.items()}
        self._arrays[TABLES] = np.full(TABLES_BYTES, _JUNK, np.uint8)
        self._arrays[CONSTANTS] = np.frombuffer(constants, np.uint8).copy()  # Vela's commands may write here too
        self._chained: dict[int, np.ndarray] = {}

    def bytes_at(self, span: Span, writing: bool = False) -> np.ndarray:
        if span.length == 0:
            return np.empty(0, np.uint8)
        self.check(span, writing)
        return self._arrays[span.memory][span.address : span.address + span.length]

    def streams(self, spans: Sequence[Span]) -> tuple[bytes, ...]:
        """A copy of the weights or the scales that are there now."""
        return tuple(self.bytes_at(span).tobytes() for span in spans)

    def view(self, grid: Grid, writing: bool = False) -> np.ndarray:
        self.check(grid.extent, writing)
        return np.ndarray(grid.shape, grid.dtype, self._arrays[grid.memory], grid.address, grid.strides)

    def read(self, values: FeatureMap) -> np.ndarray:
        """With its zero point taken off, so that 0 stands for 0.0."""
        if isinstance(values.place, Scalar):
            stored = np.full(values.shape, np.array(values.place.value).astype(values.dtype))
        elif isinstance(values.place, Chain):
            stored = self._from_chain(values.place, values.shape)
        else:
            stored = self.as_stored(values)
        return stored.astype(np.int64) - values.zero_point

    def as_stored(self, values: FeatureMap) -> np.ndarray:
        stored = np.empty(values.shape, values.dtype)
        for part, grid in grids(values):
            stored[part] = self.view(grid).reshape(*grid.shape[:2], -1)
        return stored

    def write(self, values: FeatureMap, stored: np.ndarray) -> None:
        if isinstance(values.place, Chain):
            self._chained[values.place.buffer] = stored
        for part, grid in grids(values):
            self.view(grid, writing=True)[...] = stored[part].reshape(grid.shape)

    def _from_chain(self, chain: Chain, shape: tuple[int, ...]) -> np.ndarray:
        stored = self._chained.get(chain.buffer)
        if stored is None or stored.shape != shape:
            raise Impossible(f"no operation before it has handed on {math.prod(shape):,} values in that shape")
        return stored

    def check(self, span: Span, writing: bool = False) -> None:
        size = len(self._arrays.get(span.memory, ()))
        if span.address < 0 or span.address + span.length > size:
            name, verb = memory_name(span.memory), "writes" if writing else "reads"
            place = f"bytes {span.address:,} to {span.address + span.length:,}"
            raise Impossible(f"it {verb} {place} of the {name}, outside its {size:,} bytes")
