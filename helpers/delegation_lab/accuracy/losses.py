"""Whether quantization has kept an output close to FP32's, and if not, why."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..core.results.agreement import relative_error
from ..core.results.findings import NOT_CHECKED, Finding
from ..core.words import percent
from . import parts

if TYPE_CHECKING:
    from .endings import Ending

LIMIT = 1 / 3  # as a relative error
IDS = POOR, COLLAPSED = "poor-quantization", "collapsed-output"
_ROUNDING = 0.02  # of an output's range: five steps of INT8


def findings(
    name: str, actual: np.ndarray, fp32: np.ndarray, ending: Ending, of_the_input: str | None
) -> list[Finding]:
    """`of_the_input` says how the input is unlike the calibration data, if it is."""
    if fp32.dtype.kind != "f":
        return _of_integers(name, actual, fp32, of_the_input)
    error = relative_error(actual, fp32)
    if error > LIMIT and not of_the_input and _is_too_near_zero(actual, fp32, ending):
        message = (
            f"{name} is almost zero on this input, at most {np.abs(fp32).max():.3g} in FP32, so a relative error says "
            "nothing about it. Run an input that gives a larger result."
        )
        return [Finding(NOT_CHECKED, "warning", message)]
    is_flat = fp32.size > 1 and np.ptp(actual) == 0 and np.ptp(fp32) > parts.VISIBLE * np.abs(fp32).max()
    if is_flat and (error > LIMIT or fp32.size >= parts.MANY_VALUES):
        problem = f"{name} has collapsed: every value is {actual.flat[0]:.3g}, where FP32 gives {_span(fp32)}."
        return [Finding(COLLAPSED, "error", f"{problem} {of_the_input or _cause(actual, fp32, ending)}")]
    if error > LIMIT:
        problem = f"{name} is far from FP32: the relative error is {percent(error)}, and the limit is a third."
        return [Finding(POOR, "error", f"{problem} {of_the_input or _cause(actual, fp32, ending)}")]
    for part in parts.of_output(fp32, ending):
        if (error := relative_error(part.of(actual), part.of(fp32))) > LIMIT:
            problem = (
                f"{name} has lost one of its parts: {part}, the relative error is {percent(error)}. The program gives "
                f"{_span(part.of(actual))} there, and FP32 {_span(part.of(fp32))}."
            )
            return [Finding(COLLAPSED, "error", f"{problem} {of_the_input or _cause_in_a_part(part, fp32)}")]
    return []


def _of_integers(name: str, actual: np.ndarray, fp32: np.ndarray, of_the_input: str | None) -> list[Finding]:
    """Indices of near ties may change places among themselves, as in a top five. That is not counted."""
    in_any_order = (np.sort(np.atleast_1d(values)) for values in (actual, fp32))
    if min(relative_error(actual, fp32), relative_error(*in_any_order)) <= LIMIT:
        return []
    problem = f"{name} is far from FP32: {np.count_nonzero(actual != fp32):,} of its {fp32.size:,} values differ."
    cause = of_the_input or (
        "The scores behind them are too close together for their scale. If they share a tensor with a large mask, "
        "keep that near their own range. Otherwise return the scores, and look at `run --layers`."
    )
    return [Finding(POOR, "error", f"{problem} {cause}")]


def _is_too_near_zero(actual: np.ndarray, fp32: np.ndarray, ending: Ending) -> bool:
    """A detector that sees nothing gives 0.001, and INT8 gives 0. That is 100% off, and nothing is wrong."""
    largest_error = float(np.abs(actual - fp32).max())
    if not fp32.any() and largest_error <= parts.VISIBLE:
        return True
    least, greatest = ending.limits or (0, 0)
    may_be_zero = fp32.size < parts.MANY_VALUES or ending.operator == "sigmoid" or not fp32.any()
    return may_be_zero and largest_error <= _ROUNDING * (greatest - least)


def _cause(actual: np.ndarray, fp32: np.ndarray, ending: Ending) -> str:
    if ending.operator in ("log_softmax", "log_sigmoid"):
        return (
            f"The model ends in `{ending.operator}`. Its probabilities are rounded before the log is taken, and the "
            f"small ones become zero. Return the logits, and leave `{ending.operator}` to the application."
        )
    if ending.limits and relative_error(fp32.clip(*ending.limits), fp32) > relative_error(actual, fp32) / 2:
        least, greatest = ending.limits
        is_above = fp32.max() - greatest > least - fp32.min()
        end, limit, reached = ("top", greatest, fp32.max()) if is_above else ("bottom", least, fp32.min())
        return (
            f"It is pinned at the {end} of its calibrated range, {limit:.3g}, where FP32 reaches {reached:.3g}. Add "
            "samples with results like this one to the calibration data."
        )
    return "`run --layers` shows which module loses most, and `tune` looks for a cure."


def _cause_in_a_part(part: parts.Part, fp32: np.ndarray) -> str:
    if 10 * np.abs(part.of(fp32)).max() > np.abs(fp32).max():
        return "Return that part as an output of its own, and see which module loses most with `run --layers`."
    return (
        "One tensor has one scale, so small values that share it with large ones, as scores do with pixel "
        "coordinates, are rounded away. Return them as separate outputs."
    )


def _span(values: np.ndarray) -> str:
    return f"{values.min():.3g}" if np.ptp(values) == 0 else f"{values.min():.3g} to {values.max():.3g}"
