"""A row of plain data for each operation. The fields are the keys of `delegation-lab commands --json`."""

from __future__ import annotations

from dataclasses import dataclass

from .memory import weights_and_scales
from .operations import (
    Computation,
    Convolution,
    Operation,
    Pair,
    Pooling,
    Shape,
    Transfer,
    Unknown,
    Weights,
    inputs_of,
    memory_name,
)


@dataclass(frozen=True)
class Place:
    memory: str
    address: int
    bytes: int

    def __str__(self) -> str:
        return f"{self.bytes:,} bytes at {self.address:#x} in the {self.memory}"


@dataclass(frozen=True, kw_only=True)
class Row:
    """Shapes are height, width and channels. A field that an operation does not have is None."""

    region: int
    offset: int  # of the command that starts it, in bytes
    kind: str
    module: str | None = None
    inputs: tuple[Shape, ...] = ()
    output: Shape | None = None  # as it is computed
    transposed_to: Shape | None = None  # as it is stored, if its axes are put in another order
    window: Pair | None = None
    stride: Pair | None = None
    block: Shape | None = None
    weights: Place | None = None
    scale_bytes: int | None = None  # a bias and a scale for each channel
    source: Place | None = None  # of a DMA
    destination: Place | None = None


def row(operation: Operation, region: int, module: str | None) -> Row:
    if isinstance(operation, Computation):
        return _of_computation(operation, region, module)
    if isinstance(operation, Transfer):
        ends = (operation.source, operation.destination)
        source, destination = (Place(memory_name(end.memory), end.address, operation.length) for end in ends)
        return Row(
            region=region,
            offset=operation.offset,
            kind=operation.kind,
            module=module,
            source=source,
            destination=destination,
        )
    kind = f"unknown: {operation.what}" if isinstance(operation, Unknown) else operation.kind
    return Row(region=region, offset=operation.offset, kind=kind, module=module)


def _of_computation(operation: Computation, region: int, module: str | None) -> Row:
    output, weights = operation.output, _weights(operation)
    window = operation.window if isinstance(operation, Convolution | Pooling) and operation.kind != "copy" else None
    scale_bytes = sum(span.length for span in weights_and_scales(operation)) - (weights.bytes if weights else 0)
    return Row(
        region=region,
        offset=operation.offset,
        kind=operation.kind,
        module=module,
        inputs=tuple(values.shape for values in inputs_of(operation)),
        output=output.shape,
        transposed_to=output.stored.shape if output.transposed else None,
        window=window.size if window else None,
        stride=window.stride if window else None,
        block=output.block,
        weights=weights,
        scale_bytes=scale_bytes or None,
    )


def _weights(operation: Computation) -> Place | None:
    if not (isinstance(operation, Convolution) and isinstance(operation.weights, Weights)):
        return None
    streams = operation.weights.streams
    return Place(memory_name(streams[0].memory), streams[0].address, sum(stream.length for stream in streams))
