"""Pieces of sentences that messages, lessons and views all need.

A finding or an error is worded where it is found, and a lesson's own sentences are in that lesson. Every other
sentence about a result is in `views`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar

from .results.causes import Cause

if TYPE_CHECKING:
    from .results.program import CpuOp
    from .results.report import Report

T = TypeVar("T")
CAUSES = {
    Cause.NO_LOWERING: ("No NPU lowering", "the Arm backend has no translation of this operator for this NPU."),
    Cause.NOT_ON_THIS_FAMILY: ("Not on this family", "an Ethos-U55 or U65 cannot do it at any size. A U85 may."),
    Cause.NEVER_QUANTIZED: (
        "Never quantized",
        "it was left in floating point, and an Ethos-U computes in integers only.",
    ),
    Cause.OTHER_BACKEND: (
        "Quantized for another backend",
        "the Arm backend takes only what its own quantizer has marked. Give the float model, or quantize it with "
        "EthosUQuantizer.",
    ),
    Cause.OUTSIDE_LIMITS: ("Outside this target's limits", "the NPU cannot do it with these sizes or settings."),
    Cause.DATA_TYPE: (
        "A type that this NPU lacks",
        "it takes or gives tensors, such as indices or booleans, of a type that the NPU cannot use here.",
    ),
    Cause.NOT_WORTH_A_REGION: ("Not worth a region", "it only reshapes or copies, with no NPU work beside it."),
    Cause.CONTROL_FLOW: ("Control flow", "it moves to the NPU only if every branch does."),
    Cause.NEVER_OFFERED: ("Never offered to the NPU", "the compiler added it, or left it beside other CPU work."),
    Cause.UNKNOWN: ("Turned down", "for a reason that this tool does not know. See the partitioner's own words."),
}
GAPS = {
    "no-source": "without its source, there is nothing to compare the program's numbers with",
    "uncalibrated": "the program was built with no calibration data, so this says nothing of other inputs",
    "not-checked": "something was not checked, as the finding `not-checked` says",
    "stood-in": "PyTorch stood in for a CPU step, so ExecuTorch's own kernel was not checked",
}


def some_of(names: list[str], limit: int = 4) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) <= limit:
        return ", ".join(distinct)
    return f"{distinct[0]} and {len(distinct) - 1} more"


def counted(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def as_spelt(given: T, choices: Iterable[str]) -> T | str:
    """The choice that `given` names in any letter case, or `given` itself."""
    return next((choice for choice in choices if isinstance(given, str) and choice.lower() == given.lower()), given)


def percent(error: float | None) -> str:
    """A relative error, for a reader."""
    if error is None or not math.isfinite(error):
        return "not finite"
    return f"{error:,.0%}" if error >= 1 else f"{error:.1%}" if error >= 0.01 else f"{error:.2%}"


def two_digits(estimate: float) -> str:
    """As in 0.057, 5.0 and 1,200. An estimate of time supports no more."""
    rounded = float(f"{estimate:.2g}")
    decimals = max(0, 1 - math.floor(math.log10(abs(rounded)))) if rounded else 0
    return f"{rounded:,.{decimals}f}"


def total_time(report: Report) -> str:
    """As in `5.7 ms`, or `at least 5.7 ms`."""
    if report.total_ms is None:
        return "not measured"
    time = f"{two_digits(report.total_ms)} ms"
    return f"at least {time}" if report.unpriced_ops else time


def time_and_range(report: Report) -> str:
    """As in `5.7 ms (3.2 to 9.6)`."""
    if report.total_ms_range is None:
        return total_time(report)
    return "{} ({} to {})".format(total_time(report), *map(two_digits, report.total_ms_range))


def cause_in_words(cause: Cause) -> str:
    return ": ".join(CAUSES[cause])


def cpu_ops_by_module(ops: Iterable[CpuOp]) -> str:
    """As in `aten.exp.out, aten.tanh.out in act (Mish)`."""
    by_module: dict[str, list[str]] = {}
    for op in ops:
        by_module.setdefault(op.module, []).append(op.op)
    parts = [f"{some_of(names, 8)} in {module}" for module, names in by_module.items()]
    return "; ".join(parts[:4]) + (f"; and more in {len(parts) - 4} other modules" if len(parts) > 4 else "")


def firmware_buffers(report: Report) -> str:
    """What the firmware has to set aside."""
    fast = "an unknown amount" if report.fast_scratch_bytes is None else f"{report.fast_scratch_bytes:,}"
    return (
        f"{report.scratch_bytes:,} bytes of NPU scratch, {fast} of fast scratch, {report.planned_bytes:,} of the "
        "runtime's tensors"
    )


def kernel_list(report: Report) -> str:
    return ", ".join(f"`{kernel.op}` ({kernel.library or 'missing'})" for kernel in report.kernels) or "none"
