"""Whole operations, with named fields. They mean the same on every family.

A *feature map* is a tensor of height, width and depth (channels). An operation reads one or two, computes in wide
integers, and hands the result to its `Output`, which scales it back down to a few bits and stores it.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Literal, NamedTuple

import numpy as np

from .stream import Chip

# The memories that an address can be in. Arm calls these regions, a word that this course keeps for something else.
CONSTANTS, SCRATCH, FAST_SCRATCH, TABLES = 0, 1, 2, -1
TABLES_BYTES = 2048  # the only one of them that is inside the NPU
BRICK = 16  # channels


def memory_name(memory: int) -> str:
    names = {CONSTANTS: "constants", SCRATCH: "scratch", FAST_SCRATCH: "fast scratch", TABLES: "tables"}
    return names.get(memory, f"memory {memory}")


class Shape(NamedTuple):
    height: int
    width: int
    depth: int

    def __str__(self) -> str:
        return "×".join(map(str, self))


class Pair(NamedTuple):
    y: int
    x: int


class Span(NamedTuple):
    memory: int
    address: int
    length: int


@dataclass(frozen=True)
class Tiles:
    """A feature map in memory, as up to four rectangles. With two, a small buffer can hold rows that wrap round."""

    memory: int
    addresses: tuple[int, ...]  # top left, top right, bottom left, bottom right
    left_width: int
    top_heights: tuple[int, int]  # on the left, and on the right
    strides: Pair  # in bytes, to the next row and to the next pixel
    brick_stride: int | None  # to the next 16 channels; None if all of a pixel's channels lie side by side


@dataclass(frozen=True)
class Chain:
    """A feature map that goes straight from one operation to the next, inside a U85."""

    buffer: int


@dataclass(frozen=True)
class Scalar:
    """One value, which is part of the command."""

    value: int


@dataclass(frozen=True)
class FeatureMap:
    shape: Shape
    dtype: np.dtype
    zero_point: int
    place: Tiles | Chain | Scalar


class Rounding(Enum):
    NEAREST = "to the nearest, and a half upwards"
    SYMMETRIC = "to the nearest, and a half away from zero"
    DOUBLE = "twice, as TensorFlow Lite does"
    DOUBLE_UPWARDS = "twice, with each half upwards"
    TO_ZERO = "towards zero"
    DOWN = "downwards"


@dataclass(frozen=True)
class Scaling:
    """An NPU has no fractions. It multiplies by an integer and shifts right: by 3 and by 2 bits, for 0.75."""

    multiplier: int = 1
    shift: int = 0
    rounding: Rounding = Rounding.NEAREST
    earlier_by: int = 0  # for double rounding: the first of the two is at bit 31 less this


@dataclass(frozen=True)
class ChannelRecords:
    """Ten bytes for each output channel: its bias, its multiplier and its shift."""

    spans: tuple[Span, ...]  # with two, the channels alternate between them
    bias_bytes: int
    multiplier_bytes: int


@dataclass(frozen=True)
class Table:
    """Any function of one value, such as a sigmoid, as a look-up table inside the NPU."""

    address: int
    index_type: np.dtype


@dataclass(frozen=True)
class Output:
    """The last stage of every operation, with its steps in order."""

    shape: Shape  # as it is computed
    block: Shape  # how much of it the NPU computes at a time
    channels: ChannelRecords | None  # if given, their multipliers and shifts replace those of `scaling`
    scaling: Scaling
    clamp: tuple[int, int] | None  # this is all that a ReLU is
    table: Table | None
    reversed_axis: int | None
    axes: tuple[int, ...]  # their order when stored; anything but (0, 1, 2) is a transpose
    stored: FeatureMap

    @property
    def transposed(self) -> bool:
        return self.axes != (0, 1, 2)


@dataclass(frozen=True)
class Window:
    """The part of the input that one output pixel is made from."""

    size: Pair  # in taps
    stride: Pair
    dilation: Pair
    before: Pair  # the padding at the top and on the left
    after: Pair
    upscale: Literal["nearest", "zeros"] | None  # how the input is doubled in size first

    @property
    def reach(self) -> Pair:
        return Pair(*((taps - 1) * gap + 1 for taps, gap in zip(self.size, self.dilation, strict=True)))

    def covers(self, output: Shape) -> Pair:
        """The rows and columns that it passes over, without the padding. No register holds the input's size."""
        axes = zip(output[:2], self.stride, self.reach, self.before, self.after, strict=True)
        return Pair(*((n - 1) * stride + reach - before - after for n, stride, reach, before, after in axes))


@dataclass(frozen=True)
class WeightLayout:
    """All that decides in which order the NPU wants a layer's weights."""

    chip: Chip
    outputs: int
    inputs: int  # 1 for a depthwise convolution
    size: Pair
    stride: Pair
    dilation: Pair
    traversal: Literal["depth-first", "kernel-first", "depthwise"]
    block_depth: int
    micro_depth: int  # the output channels of one step of the multipliers
    input_bits: int
    sparse: bool = False  # two of every four weights are zero


@dataclass(frozen=True)
class Weights:
    streams: tuple[Span, ...]  # compressed
    fast_format: bool
    layout: WeightLayout


@dataclass(frozen=True)
class Accumulator:
    """A U85 can add several operations up before it gives a result."""

    start: Literal["zero", "kept"] | FeatureMap = "zero"
    keep: bool = False  # give no output yet


@dataclass(frozen=True)
class Convolution:
    offset: int
    input: FeatureMap
    window: Window
    weights: Weights | FeatureMap  # with a feature map, it is a matrix product
    depthwise: bool
    accumulator: Accumulator
    output: Output

    @property
    def kind(self) -> str:
        if isinstance(self.weights, FeatureMap):
            return "matrix product"
        return "depthwise convolution" if self.depthwise else "convolution"


@dataclass(frozen=True)
class Pooling:
    """With a window of 1×1 only the output stage is left. So copies, transposes and rescales are pools too."""

    offset: int
    mode: str
    input: FeatureMap | None  # None if the data comes in through the accumulator
    window: Window
    accumulator: Accumulator
    output: Output

    @property
    def kind(self) -> str:
        if self.mode == "none" or (self.mode == "sum" and self.window.size == (1, 1)):
            return "copy"
        return f"{self.mode} pool" if self.mode in ("max", "min", "sum", "average") else self.mode


@dataclass(frozen=True)
class Operand:
    values: FeatureMap  # an axis of size 1 is repeated
    scaling: Scaling = Scaling()


@dataclass(frozen=True)
class Elementwise:
    offset: int
    kind: str
    operands: tuple[Operand, ...]
    output: Output


@dataclass(frozen=True)
class Sampling:
    """Along one axis, output n lies at (start + n * step) / unit in the input."""

    start: int
    step: int
    unit: int


@dataclass(frozen=True)
class Resize:
    offset: int
    mode: str
    input: FeatureMap
    down: Sampling
    across: Sampling
    output: Output

    @property
    def kind(self) -> str:
        return f"{self.mode} resize"


@dataclass(frozen=True)
class Rows:
    """One end of a transfer."""

    memory: int
    address: int
    plane_stride: int = 0
    row_stride: int = 0


@dataclass(frozen=True)
class Indices:
    """32-bit numbers that choose the rows at one end of a transfer."""

    rows: Rows
    largest: int
    of_source: bool


@dataclass(frozen=True)
class Transfer:
    """A copy by the DMA unit, which works beside the rest. Mostly it fetches weights before they are needed."""

    offset: int
    source: Rows
    destination: Rows
    planes: int
    rows: int
    row_bytes: int
    indices: Indices | None = None

    @property
    def length(self) -> int:
        return self.planes * self.rows * self.row_bytes

    @property
    def kind(self) -> str:
        if self.indices is None:
            return "DMA"
        return "gather" if self.indices.of_source else "scatter"


@dataclass(frozen=True)
class Branch:
    offset: int
    target: int  # an offset
    conditional: bool  # taken only if the last result was not zero
    kind = "branch"


@dataclass(frozen=True)
class Unknown:
    """It can be listed, and never run."""

    offset: int
    what: str
    kind = "unknown"


Computation = Convolution | Pooling | Elementwise | Resize
Operation = Computation | Transfer | Branch | Unknown


def inputs_of(operation: Computation) -> list[FeatureMap]:
    """Every feature map that it reads."""
    if isinstance(operation, Elementwise):
        return [operand.values for operand in operation.operands]
    found: list[object] = [operation.input]
    if isinstance(operation, Convolution):
        found.append(operation.weights)
    if isinstance(operation, Convolution | Pooling):
        found.append(operation.accumulator.start)
    return [one for one in found if isinstance(one, FeatureMap)]
