"""Inputs that lie far outside the range that a program was calibrated for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..pte import judging
from ..pte.program import Program, Slot
from ..results.findings import Finding
from ..results.program import Port

MARGIN = 0.5  # of the range's width. Fresh data always goes a little beyond the samples.
Ranges = Mapping[int, tuple[float, float]]  # by the input's place among the tensors


def findings(inputs: Sequence[np.ndarray], ranges: Ranges, names: Sequence[str] = ()) -> Iterator[Finding]:
    for index, (least, greatest) in ranges.items():
        given, margin = inputs[index], MARGIN * (greatest - least)
        if given.size and (given.min() < least - margin or given.max() > greatest + margin):
            name = f"`{names[index]}`" if index < len(names) else str(index + 1)
            yield Finding(
                "outside-calibration",
                "warning",
                f"Input {name} runs from {given.min():.4g} to {given.max():.4g}, but was calibrated for {least:.4g} to "
                f"{greatest:.4g}. What lies beyond is clipped. Prepare it as the calibration data was prepared, or "
                "calibrate on inputs like this one.",
            )


def ranges_in(program: Program) -> Ranges:
    """For a program whose calibration data is not known: the values that each input's integers can stand for."""
    tensors = [index for index in program.inputs if isinstance(program.values[index], Slot)]
    ports = dict(enumerate(judging.ports(program, "input")))
    for call in program.calls:
        if ".quantize_per_tensor" in call.op and call.args[0] in tensors:
            scale, zero_point, stored = (program.values[call.args[at]] for at in (1, 2, -1))
            if isinstance(scale, float) and stored.dtype:
                ports[tensors.index(call.args[0])] = Port(stored.dtype, (), (), scale, zero_point)
    return {index: _range(port) for index, port in ports.items() if port.scale}


def _range(port: Port) -> tuple[float, float]:
    limits = np.iinfo(port.dtype)
    least, greatest = port.real(np.array([limits.min, limits.max])).tolist()
    return least, greatest
