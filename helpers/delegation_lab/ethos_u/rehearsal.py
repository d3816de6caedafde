"""Going through a region's operations with no input and no arithmetic, to find those that cannot be right.

Every address must lie in its memory, and every layer's weights and scales must be those of its shape. Only the DMA's
copies are really made, because they bring the weights to the place where an operation reads them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from . import weights
from .decoding import Decoded
from .errors import Impossible
from .execution import MAX_MEMORY_BYTES, memory_sizes
from .memory import Memory, grids, table_span, transfer_grids
from .operations import (
    Branch,
    Computation,
    Convolution,
    Operation,
    Pooling,
    Span,
    Transfer,
    Unknown,
    Weights,
    inputs_of,
)


@dataclass(frozen=True)
class Fault:
    operation: Operation | None  # None if the fault is in the place of an input or an output
    problem: Impossible


class Rehearsal:
    def __init__(
        self,
        decoded: Decoded,
        constants: bytes,
        scratch_bytes: int,
        tensors: Sequence[Span],
        decoder: weights.StandardFormat,
    ) -> None:
        """`tensors` are the region's inputs and outputs."""
        self._decoded, self._tensors, self._decoder = decoded, tensors, decoder
        self._memory = Memory(constants, memory_sizes(decoded, scratch_bytes, tensors))
        self._seen_weights: set[object] = set()  # a layer that is computed in stripes uses the same for each

    def faults(self) -> Iterator[Fault]:
        """In order, up to the first unknown operation. Its effect is unknown too, so the rest cannot be judged."""
        for operation in self._decoded.operations:
            if isinstance(operation, Unknown):
                break
            try:
                self._check(operation)
            except Impossible as problem:
                yield Fault(operation, problem)
        for span in self._tensors:
            try:
                self._memory.bytes_at(span)
            except Impossible as problem:
                yield Fault(None, Impossible(f"in passing a tensor in or out, {problem}"))

    def _check(self, operation: Operation) -> None:
        if isinstance(operation, Transfer) and operation.length:
            self._transfer(operation)
        elif isinstance(operation, Computation):
            self._check_inputs(operation)
            self._check_output(operation)
        elif isinstance(operation, Branch) and operation.target > self._decoded.end:
            raise Impossible("it branches out of the stream")

    def _transfer(self, transfer: Transfer) -> None:
        if transfer.length > MAX_MEMORY_BYTES:  # with a stride of zero, its addresses alone would let it through
            raise Impossible(f"it copies {transfer.length:,} bytes, which is more than any of its memories holds")
        source_grid, destination_grid, index_grid = transfer_grids(transfer)
        source, destination = self._memory.view(source_grid), self._memory.view(destination_grid, writing=True)
        if index_grid:  # the indices may come from the input, so only their place can be checked
            self._memory.check(index_grid.extent)
        else:
            destination[...] = source

    def _check_inputs(self, operation: Computation) -> None:
        for values in inputs_of(operation):
            for _, grid in grids(values):
                self._memory.check(grid.extent)
        if isinstance(operation, Convolution) and isinstance(packed := operation.weights, Weights):
            streams = self._memory.streams(packed.streams)
            if (key := (streams, packed.fast_format, packed.layout)) not in self._seen_weights:
                self._seen_weights.add(key)
                weights.unpacked(streams, packed.fast_format, packed.layout, self._decoder)

    def _check_output(self, operation: Computation) -> None:
        if isinstance(operation, Convolution | Pooling) and operation.accumulator.keep:
            return  # it gives no output yet
        output = operation.output
        if output.channels:
            weights.channels(self._memory.streams(output.channels.spans), output.channels, output.shape.depth)
        if output.table:
            self._memory.check(table_span(output.table, output.stored.dtype))
        for _, grid in grids(output.stored):
            self._memory.check(grid.extent, writing=True)
