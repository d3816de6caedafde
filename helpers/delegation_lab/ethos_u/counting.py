"""How much the operations read from the constants, counted without running them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .memory import transfer_grids, weights_and_scales
from .operations import CONSTANTS, TABLES, Computation, Operation, Shape, Span, Tiles, Transfer, Unknown


def spatial_blocks(shape: Shape, block: Shape) -> int:
    """The NPU computes its output a block at a time. Blocks that lie one behind another, along the channels, each
    use a different part of the weights. Blocks that lie side by side use the same part, and each reads it again."""
    return math.ceil(shape.height / block.height) * math.ceil(shape.width / block.width)


def constant_bytes_read(operations: Sequence[Operation]) -> int | None:
    """Of weights, scales and tables. None if an operation is unknown, and so cannot be counted."""
    if any(isinstance(operation, Unknown) for operation in operations):
        return None
    return sum(map(_read_by, operations))


def _read_by(operation: Operation) -> int:
    """Weights that a DMA has brought nearer count once, for the DMA."""
    if isinstance(operation, Transfer):
        return operation.length if operation.source.memory == CONSTANTS else 0
    if not isinstance(operation, Computation):
        return 0
    each_time = sum(span.length for span in weights_and_scales(operation) if span.memory == CONSTANTS)
    return spatial_blocks(operation.output.shape, operation.output.block) * each_time


def writes_to_constants(operation: Operation) -> bool:
    if isinstance(operation, Transfer):
        return operation.destination.memory == CONSTANTS
    place = operation.output.stored.place if isinstance(operation, Computation) else None
    return isinstance(place, Tiles) and place.memory == CONSTANTS


def fetched_for(transfer: Transfer, later: Sequence[Operation]) -> Computation | None:
    """The first operation to use what a DMA brings, if that is its weights, its scales or its table."""
    brought = transfer_grids(transfer)[1].extent
    for operation in later:
        if not isinstance(operation, Computation):
            continue
        read = weights_and_scales(operation)
        if table := operation.output.table:
            read.append(Span(TABLES, table.address, 1))
        if any(_overlap(brought, span) for span in read):
            return operation
    return None


def _overlap(a: Span, b: Span) -> bool:
    return a.memory == b.memory and a.address < b.address + b.length and b.address < a.address + a.length
