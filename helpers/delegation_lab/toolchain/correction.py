"""Correcting two faults in Vela's estimator. Spoilers for lesson 4.

**On a U85: a convolution that writes its output transposed.**
A convolution reads its weights once for each block of its output's height and width. Vela chooses the block for the
shape that is computed, but its estimator counts blocks on the shape that is stored:

    computed as 7×7×1280, in blocks of 7×8:   ceil(7 / 7) * ceil(7 / 8)    =   1 read
    stored as 1280×7×7:                       ceil(1280 / 7) * ceil(7 / 8) = 183 reads

**On a large U55 or a U65: a layer with no look-up table.** Vela charges each of its output values as if it went
through a table, which is the NPU's slowest way to finish one.

docs/estimates.md has the evidence, and what the correction leaves.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

from ..ethos_u.counting import spatial_blocks
from ..ethos_u.operations import Computation, Convolution, Elementwise, Operation, Pooling, Shape, Weights
from .debug_database import LayerNotes

# What one output value takes, as a share of a table's time. These are Vela's own rates, for when it does use them.
_ON_A_U55_128 = {"window": 0.5, "max pool": 0.25, "multiply": 0.75, "add": 1, "32 bits": 1}
_ON_A_LARGER_ONE = {"window": 0.25, "max pool": 0.125, "multiply": 0.375, "add": 0.75, "32 bits": 1}
_SHARES = {"ethos-u55-128": _ON_A_U55_128} | dict.fromkeys(
    ("ethos-u55-256", "ethos-u65-256", "ethos-u65-512"), _ON_A_LARGER_ONE
)


def corrected_cycles(cycles: int, notes: LayerNotes, operations: Mapping[int, Operation], npu: str) -> int:
    """`cycles` are Vela's for one layer. `operations` are the region's, by their offsets."""
    own = (operations.get(offset) for offset in notes.commands)
    first = next((operation for operation in own if isinstance(operation, Computation)), None)
    if isinstance(first, Convolution) and isinstance(first.weights, Weights) and first.output.transposed:
        return _with_real_reads(cycles, notes, first)
    if first and npu in _SHARES and first.output.table is None and notes.output_cycles:
        finishing = notes.output_cycles * _SHARES[npu][_kind_of_output(first)]
        return min(cycles, round(max(finishing, notes.other_cycles)))
    return cycles


def _kind_of_output(operation: Computation) -> str:
    if isinstance(operation, Elementwise):
        if any(part.dtype.itemsize == 4 for part in (operation.output.stored, operation.operands[0].values)):
            return "32 bits"
        return {"add": "add", "subtract": "add", "multiply": "multiply"}.get(operation.kind, "window")
    if isinstance(operation, Pooling):
        return "max pool" if operation.mode == "max" else "window"
    return "multiply" if operation.input.dtype.itemsize == 2 else "window"  # 16 bits need wider sums


def _with_real_reads(cycles: int, notes: LayerNotes, first: Convolution) -> int:
    stored, block = notes.estimated_shape, first.output.block
    computed = Shape(*(stored[first.output.axes.index(axis)] for axis in range(3)))
    overcount = spatial_blocks(stored, block) / spatial_blocks(computed, block)
    if overcount <= 1:
        return cycles
    # The input is also read again for each block along the channels, unless every channel keeps to itself.
    passes = 1 if first.depthwise else math.ceil(computed.depth / block.depth) / math.ceil(stored.depth / block.depth)
    reading_the_input = notes.input_cycles * min(passes / overcount, 1)
    return min(cycles, round(max(cycles / overcount, notes.fixed_cycles, reading_the_input)))
