"""Correcting Vela's estimate for a convolution that writes its output transposed. Spoilers for lesson 4.

A convolution reads its weights once for each block of its output's height and width. Vela chooses the block for the
shape that is computed, but its estimator counts blocks on the shape that is stored:

    computed as 7×7×1280, in blocks of 7×8:   ceil(7 / 7) * ceil(7 / 8)    =   1 read
    stored as 1280×7×7:                       ceil(1280 / 7) * ceil(7 / 8) = 183 reads

docs/estimates.md has the evidence, and what the correction leaves.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

from ..ethos_u.counting import spatial_blocks
from ..ethos_u.operations import Convolution, Operation, Shape, Weights
from .debug_database import LayerNotes


def corrected_cycles(cycles: int, notes: LayerNotes, operations: Mapping[int, Operation]) -> int:
    """`cycles` are Vela's for one layer. `operations` are the region's, by their offsets."""
    first = operations.get(notes.commands[0]) if notes.commands else None
    if not (isinstance(first, Convolution) and isinstance(first.weights, Weights) and first.output.transposed):
        return cycles
    stored, block = notes.estimated_shape, first.output.block
    computed = Shape(*(stored[first.output.axes.index(axis)] for axis in range(3)))
    overcount = spatial_blocks(stored, block) / spatial_blocks(computed, block)
    if overcount <= 1:
        return cycles
    # The input is also read again for each block along the channels, unless every channel keeps to itself.
    passes = 1 if first.depthwise else math.ceil(computed.depth / block.depth) / math.ceil(stored.depth / block.depth)
    reading_the_input = notes.input_cycles * min(passes / overcount, 1)
    return min(cycles, round(max(cycles / overcount, notes.fixed_cycles, reading_the_input)))
