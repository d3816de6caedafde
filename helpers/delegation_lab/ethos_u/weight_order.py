"""Which weight each value of a stream is.

Vela stores the weights in the order that the multipliers will want them, and pads them with zeros wherever a layer
does not fill the multipliers. No register describes that order: it is built into the NPU.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .operations import WeightLayout

NO_TAP = -1  # a place that is padding
_LARGEST_PART = 8  # a window that reaches further is taken in parts


@dataclass(frozen=True)
class Run:
    """Values that follow each other in a stream. Their six axes are, from the slowest:

    unit of input channels, micro-block of output channels, tap, group of input channels, output channel, input channel
    """

    outputs: np.ndarray  # micro-block, channel
    taps: np.ndarray  # positions in the window, counted row by row
    inputs: np.ndarray  # unit, group, channel

    @property
    def shape(self) -> tuple[int, ...]:
        (blocks, outputs), (units, groups, inputs) = self.outputs.shape, self.inputs.shape
        return units, blocks, len(self.taps), groups, outputs, inputs

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def index(self) -> tuple[np.ndarray, ...]:
        """The output channel, the tap and the input channel of each value."""
        return (
            self.outputs[None, :, None, None, :, None],
            self.taps[None, None, :, None, None, None],
            self.inputs[:, None, None, :, None, :],
        )


def runs(layout: WeightLayout, core: int) -> Iterator[Run]:
    """The stream of one core, from its start. Channels past the layer's last are padding."""
    return _of_u85(layout, core) if layout.chip.family == "u85" else _of_u55(layout, core)


def _of_u55(layout: WeightLayout, core: int) -> Iterator[Run]:
    kernel_first, wide = layout.traversal == "kernel-first", layout.input_bits == 16
    block = 16 if kernel_first or wide else 32
    unit, group = {"depthwise": (1, 1), "kernel-first": (8, 8), "depth-first": (block, 8)}[layout.traversal]
    taps_at_once = {"depthwise": 4, "kernel-first": 2 if wide else 4, "depth-first": 1}[layout.traversal]
    rows, columns = _parts(layout)
    parts = [[y * layout.size.x + x for y in ys for x in xs] for ys in rows for xs in columns]
    taps = [np.array(_filled_up(part, taps_at_once)) for part in parts]

    cores = layout.chip.cores  # they take alternate output channels
    count, block_depth = len(range(core, layout.outputs, cores)), max(len(range(core, layout.block_depth, cores)), 1)
    for first in range(0, count, block_depth):
        starts = np.arange(first, min(first + block_depth, count), layout.micro_depth)
        outputs = core + cores * (starts[:, None] + np.arange(layout.micro_depth))
        for inputs in _input_blocks(layout, block, unit, group):
            yield from (Run(outputs, part, inputs) for part in taps)


def _of_u85(layout: WeightLayout, core: int) -> Iterator[Run]:
    block, unit, taps_at_once = _u85_sizes(layout)
    group = min(unit, 16 if layout.sparse else 8)
    rows, columns = _parts(layout)
    taps = [_u85_taps(layout, ys, xs, taps_at_once) for xs in columns for ys in rows]
    input_blocks = _input_blocks(layout, block, unit, group)
    # Within a micro-block, the cores take four output channels each, in turn.
    lanes = np.array([lane for lane in range(layout.micro_depth) if lane // 4 % layout.chip.cores == core], int)
    for number, first in enumerate(range(0, layout.outputs, layout.block_depth)):
        starts = np.arange(first, min(first + layout.block_depth, layout.outputs), layout.micro_depth)
        # Every other block takes its inputs backwards, and so starts with those that the last one ended with.
        for inputs in reversed(input_blocks) if number % 2 else input_blocks:
            yield from (Run(starts[:, None] + lanes, part, inputs) for part in taps)


def turn_length(layout: WeightLayout) -> int:
    """The fast format has one stream for all the cores. They take this many values each, in turn."""
    _, unit, taps_at_once = _u85_sizes(layout)
    return layout.micro_depth * unit * taps_at_once // layout.chip.cores


def _u85_sizes(layout: WeightLayout) -> tuple[int, int, int]:
    """The input channels in a block and in a unit, and the taps that are taken at once."""
    wide = layout.input_bits == 16
    if layout.traversal == "depthwise":
        return 1, 1, 10
    if layout.traversal == "kernel-first":
        return 16, 8 if wide and not layout.sparse else 16, 10 if wide or layout.sparse else 5
    if layout.sparse:
        block = 64 if wide else 128
    else:
        block = 32 if layout.chip.macs <= 256 and layout.micro_depth == 16 else 64
    return block, block, 1


def _u85_taps(layout: WeightLayout, ys: range, xs: range, at_once: int) -> np.ndarray:
    """Taps that see the same pixels come together, and among them every other row runs backwards."""
    down, across = (1, 1) if layout.traversal == "depth-first" else layout.stride
    taps: list[int] = []
    for phase_y, phase_x in np.ndindex(down, across):
        for number, y in enumerate(ys[phase_y::down]):
            row = xs[phase_x::across]
            taps += [y * layout.size.x + x for x in (reversed(row) if number % 2 else row)]
    groups = np.array(_filled_up(taps, at_once)).reshape(-1, at_once)
    spare = 0
    if layout.traversal == "depthwise" and (layout.input_bits == 16 or layout.chip.macs > 256):
        spare = 2 if layout.chip.macs <= 512 else 6
    return np.pad(groups, [(0, 0), (0, spare)], constant_values=NO_TAP).ravel()


def _parts(layout: WeightLayout) -> list[list[range]]:
    """The window's rows, and then its columns, cut into parts."""
    return [
        [range(size)[first : first + _LARGEST_PART // gap] for first in range(0, size, _LARGEST_PART // gap)]
        for size, gap in zip(layout.size, layout.dilation, strict=True)
    ]


def _input_blocks(layout: WeightLayout, block: int, unit: int, group: int) -> list[np.ndarray]:
    blocks = []
    for first in range(0, layout.inputs, block):
        units = math.ceil(min(block, layout.inputs - first) / unit)
        blocks.append(first + np.arange(units * unit).reshape(units, unit // group, group))
    return blocks


def _filled_up(taps: list[int], multiple: int) -> list[int]:
    return taps + [NO_TAP] * (-len(taps) % multiple)
