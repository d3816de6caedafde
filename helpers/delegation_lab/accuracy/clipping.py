"""Inputs that lie far outside the range that a program was calibrated for, or fill hardly any of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..core.results.findings import Finding
from ..core.results.program import Port
from ..pte import judging
from ..pte.program import Program, Slot

MARGIN = 0.5  # of the range's width. Fresh data always goes a little beyond the samples.
FAINT = 1 / 32  # of the range's width: eight steps of INT8
Ranges = Mapping[int, tuple[float, float]]  # by the input's place among the tensors
_REMEDY = "Prepare it as the calibration data was prepared, or calibrate on inputs like this one."


def findings(inputs: Sequence[np.ndarray], ranges: Ranges, names: Sequence[str] = ()) -> Iterator[Finding]:
    for index, (least, greatest) in ranges.items():
        given, margin = inputs[index], MARGIN * (greatest - least)
        if given.size and (given.min() < least - margin or given.max() > greatest + margin):
            message = f"{_described(inputs, ranges, names, index)} What lies beyond is clipped. {_REMEDY}"
            yield Finding("outside-calibration", "warning", message)


def unlike_calibration(inputs: Sequence[np.ndarray], ranges: Ranges, names: Sequence[str]) -> str | None:
    """How an input is unlike the calibration data, and what to do. None if they are alike."""
    if clipped := next(findings(inputs, ranges, names), None):
        return clipped.message
    for index, (least, greatest) in ranges.items():
        if inputs[index].size > 1 and 0 < np.ptp(inputs[index]) < FAINT * (greatest - least):
            return f"{_described(inputs, ranges, names, index)} So few integers are left to describe it. {_REMEDY}"
    return None


def _described(inputs: Sequence[np.ndarray], ranges: Ranges, names: Sequence[str], index: int) -> str:
    name = f"`{names[index]}`" if index < len(names) else str(index + 1)
    given, (least, greatest) = inputs[index], ranges[index]
    return (
        f"Input {name} runs from {given.min():.4g} to {given.max():.4g}, but was calibrated for {least:.4g} to "
        f"{greatest:.4g}."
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
