"""Running a region's operations, one after another, on its own memory."""

from __future__ import annotations

import bisect
import math
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from . import arithmetic, weights
from .copies import is_plain_copy
from .decoding import Decoded
from .errors import DamagedStream, Impossible, IndexOutOfRange, UnknownOperation
from .memory import Memory, table_span, touched, transfer_grids
from .operations import (
    FAST_SCRATCH,
    SCRATCH,
    Accumulator,
    Branch,
    ChannelRecords,
    Computation,
    Convolution,
    Elementwise,
    FeatureMap,
    Operation,
    Output,
    Pooling,
    Span,
    Transfer,
    Unknown,
    Weights,
    inputs_of,
)

MAX_MEMORY_BYTES = 1_000_000_000
MAX_VALUES = 100_000_000  # in one feature map, padding included
MAX_LOOPS = 10_000


def bytes_needed(operations: Sequence[Operation], memory: int) -> int:
    """How far into one memory the operations reach. Nothing else in a program gives the fast scratch's size."""
    spans = (span for operation in operations for span in touched(operation) if span.memory == memory)
    return max((span.address + span.length for span in spans), default=0)


def memory_sizes(decoded: Decoded, scratch_bytes: int, tensors: Sequence[Span]) -> dict[int, int]:
    """The bytes in each scratch memory. `tensors` are the region's inputs and outputs."""
    sizes = {SCRATCH: scratch_bytes, FAST_SCRATCH: bytes_needed(decoded.operations, FAST_SCRATCH)}
    for span in tensors:
        if span.memory > FAST_SCRATCH:  # Vela can be told to give the inputs and outputs memories of their own
            sizes[span.memory] = max(sizes.get(span.memory, 0), span.address + span.length)
    # With no room at all, the first command that goes there is the one that the error names.
    return {memory: size if 0 <= size <= MAX_MEMORY_BYTES else 0 for memory, size in sizes.items()}


class Npu:
    """One region, ready for any number of inputs. Each layer's weights are decoded once, on first use."""

    def __init__(
        self, decoded: Decoded, constants: bytes, scratch_bytes: int, inputs: Sequence[Span], outputs: Sequence[Span]
    ) -> None:
        self.decoded, self.constants, self.inputs, self.outputs = decoded, constants, inputs, outputs
        if scratch_bytes > MAX_MEMORY_BYTES:
            problem = f"they ask for {scratch_bytes:,} bytes of scratch, over the limit of {MAX_MEMORY_BYTES:,}"
            raise DamagedStream(decoded.region, None, problem)
        self._sizes = memory_sizes(decoded, scratch_bytes, [*inputs, *outputs])
        self._unpacked: dict[object, np.ndarray] = {}
        self._channels: dict[object, weights.Channels] = {}
        self._decoder = weights.StandardFormat()
        for operation in decoded.operations:
            if isinstance(operation, Unknown):
                raise UnknownOperation(decoded.region, operation.offset, operation.what)
            try:
                _check_size(operation, len(constants) + sum(self._sizes.values()))
            except Impossible as error:
                raise DamagedStream(decoded.region, operation.offset, error) from error
        self._copies = {operation.offset for operation in decoded.operations if is_plain_copy(operation)}

    def run(self, inputs: Sequence[bytes]) -> list[bytes]:
        """As the driver does: copy the inputs into the scratch, start the NPU, and copy the outputs out."""
        self._memory = Memory(self.constants, self._sizes)
        self._sums: np.ndarray | None = None
        self._last_result = np.zeros(1)
        try:
            for span, data in zip(self.inputs, inputs, strict=True):
                self._memory.bytes_at(span, writing=True)[:] = np.frombuffer(data, np.uint8)
            with closing(self._decoder):
                self._run_operations()
            return [self._memory.bytes_at(span).tobytes() for span in self.outputs]
        except Impossible as error:
            raise DamagedStream(self.decoded.region, None, f"in passing a tensor in or out, {error}") from error
        finally:
            del self._memory

    def _run_operations(self) -> None:
        operations, at, loops = self.decoded.operations, 0, 0
        while at < len(operations):
            operation = operations[at]
            at += 1
            try:
                if isinstance(operation, Transfer):
                    self._transfer(operation)
                elif isinstance(operation, Computation):
                    self._compute(operation)
                elif isinstance(operation, Branch) and (not operation.conditional or self._last_result.any()):
                    loops += 1
                    if operation.target > self.decoded.end or loops > MAX_LOOPS:
                        raise Impossible(f"it branches out of the stream, or more than {MAX_LOOPS:,} times")
                    at = bisect.bisect_left(operations, operation.target, key=lambda other: other.offset)
            except Impossible as error:
                raise DamagedStream(self.decoded.region, operation.offset, error) from error

    def _compute(self, operation: Computation) -> None:
        read, output = self._memory.read, operation.output
        if isinstance(operation, Convolution):
            self._accumulate(self._convolve(operation), operation.accumulator, output)
        elif isinstance(operation, Pooling) and operation.input and operation.offset in self._copies:
            self._sums, self._last_result = None, self._memory.as_stored(operation.input)
            self._memory.write(output.stored, self._last_result)
        elif isinstance(operation, Pooling):
            if operation.input is None:
                sums = np.zeros(output.shape, np.int64)
            else:
                sums = arithmetic.pooled(read(operation.input), operation.mode, operation.window, output.shape)
            self._accumulate(sums, operation.accumulator, output)
        elif isinstance(operation, Elementwise):
            operands = [arithmetic.scaled(read(operand.values), operand.scaling) for operand in operation.operands]
            self._finish(arithmetic.elementwise(operation.kind, operands, output.scaling.rounding), output)
        else:
            values = read(operation.input)
            self._finish(
                arithmetic.resized(values, operation.mode, operation.down, operation.across, output.shape), output
            )

    def _convolve(self, operation: Convolution) -> np.ndarray:
        if isinstance(operation.weights, FeatureMap):
            factors = self._memory.read(operation.weights)[0, :, None, None, :]
        else:
            factors = self._weights(operation.weights)
        convolve = arithmetic.convolved_depthwise if operation.depthwise else arithmetic.convolved
        return convolve(self._memory.read(operation.input), factors, operation.window, operation.output.shape)

    def _accumulate(self, sums: np.ndarray, accumulator: Accumulator, output: Output) -> None:
        if isinstance(accumulator.start, FeatureMap):
            sums = sums + self._memory.read(accumulator.start)
        elif accumulator.start == "kept":
            if self._sums is None or self._sums.shape != sums.shape:
                raise Impossible("it adds to sums that no operation before it has kept")
            sums = sums + self._sums
        self._sums = sums
        if not accumulator.keep:
            self._finish(sums, output)

    def _finish(self, values: np.ndarray, output: Output) -> None:
        """The output stage: bias, scale, zero point, clamp, table, and store."""
        scaling, stored = output.scaling, output.stored
        if values.shape != output.shape:
            values = np.broadcast_to(values, output.shape)
        if output.channels:
            each = self._channel_records(output.channels, output.shape.depth)
            products = (values + each.bias) * each.multiplier
            values = arithmetic.shifted_right(products, each.shift, scaling.rounding, scaling.earlier_by)
        else:
            values = arithmetic.scaled(values, scaling)
        values = values + stored.zero_point
        if output.clamp:
            lowest, highest = output.clamp
            values = np.minimum(np.maximum(values, lowest), highest)
        if table := output.table:
            entries = self._memory.bytes_at(table_span(table, stored.dtype))
            values = arithmetic.looked_up(values, entries, table.index_type, stored.dtype)
        if output.reversed_axis is not None:
            values = np.flip(values, output.reversed_axis)
        self._last_result = values.astype(stored.dtype).transpose(output.axes)
        self._memory.write(stored, self._last_result)

    def _transfer(self, transfer: Transfer) -> None:
        if not transfer.length:
            return
        source_grid, destination_grid, index_grid = transfer_grids(transfer)
        source, destination = self._memory.view(source_grid), self._memory.view(destination_grid, writing=True)
        if not (transfer.indices and index_grid):
            destination[...] = source
            return
        planes, rows = np.arange(transfer.planes)[:, None], self._memory.view(index_grid)
        if rows.max() > transfer.indices.largest:
            raise IndexOutOfRange(self.decoded.region, transfer.offset, int(rows.max()), transfer.indices.largest)
        if transfer.indices.of_source:
            destination[...] = source[planes, rows]
        else:
            destination[planes, rows] = source

    def _weights(self, found: Weights) -> np.ndarray:
        # Known by their bytes, and not by their address: layer after layer passes through the same buffer.
        streams = self._memory.streams(found.streams)
        key = streams, found.fast_format, found.layout
        if key not in self._unpacked:
            self._unpacked[key] = weights.unpacked(streams, found.fast_format, found.layout, self._decoder)
        return self._unpacked[key]

    def _channel_records(self, records: ChannelRecords, count: int) -> weights.Channels:
        streams = self._memory.streams(records.spans)
        key = streams, records.bias_bytes, count
        if key not in self._channels:
            self._channels[key] = weights.channels(streams, records, count)
        return self._channels[key]


def _check_size(operation: Operation, memory_bytes: int) -> None:
    """With a stride of zero any shape fits in memory, so the addresses alone would let a vast one through."""
    shapes: list[Sequence[int]] = []
    if isinstance(operation, Transfer):
        shapes = [(operation.planes, operation.rows, operation.row_bytes)]
    elif isinstance(operation, Computation):
        shapes = [operation.output.shape, *(values.shape for values in inputs_of(operation))]
    for shape in shapes:
        if math.prod(shape) > min(memory_bytes, MAX_MEMORY_BYTES if isinstance(operation, Transfer) else MAX_VALUES):
            raise Impossible(f"its shape of {'×'.join(map(str, shape))} is larger than its memory, or than the limit")
    if isinstance(operation, Convolution | Pooling) and operation.input:
        window, (height, width, depth) = operation.window, operation.input.shape
        padded = (height + window.before.y + window.after.y) * (width + window.before.x + window.after.x) * depth
        if padded > MAX_VALUES:
            raise Impossible(f"with its padding it has {padded:,} values, over the limit of {MAX_VALUES:,}")
