"""Lab 4's hints. Each names a mistake only if the student's numbers are what that mistake would give."""

from __future__ import annotations

import numpy as np


def for_numbers(x: np.ndarray, y: np.ndarray, wanted: np.ndarray, wrong: np.ndarray) -> str:
    """Each array has a row for each channel. The first `x` that is tried has one lit channel, and zeros elsewhere."""
    has_one_lit_channel, lit = not x.all(), wanted != 0
    if not y.any():
        return "Every output is 0. If you multiply by `1 / 5`: in C that divides two integers, and is 0. Write `0.2f`."
    if any(_close(y, sums) for sums in _never_reset(wanted)):
        return "Each output holds the ones before it too. Set the sum back to 0 for each output."
    if _close(5 * y, np.round(5 * y)) and not _close(5 * wanted, np.round(5 * wanted)):
        return "Your sums are all whole numbers, so the fractions are being dropped. Make the sum a `float`."
    if np.array_equal(y != 0, lit) and _close(y[lit] / wanted[lit], (y[lit] / wanted[lit])[0]):
        return "The right values are added, and scaled wrongly. Divide their sum by 5."
    if y.all() and _close(y - wanted, (y - wanted)[0, 0]):
        return "Every output is off by the same amount. Start each sum at 0."
    is_one_value = _close(y[y != 0], y[y != 0][0])  # a wrong window puts one lit value in the wrong places
    if has_one_lit_channel and is_one_value and not y.all() and not np.array_equal(y != 0, lit):
        return "The window is wrong. It is channels c-2 to c+2 of one pixel, and channel c is at `c * pixels + p`."
    if not has_one_lit_channel and len(x) > 6 and not wrong[3:-3].any():
        return (
            "Only the channels at the ends are wrong: the padding. What lies beyond counts as 0, and you divide by 5."
        )
    if len(x) <= 6 and not has_one_lit_channel:
        return "It is right for many channels, and wrong for so few. Here one window can reach past both ends."
    return "This is no mistake that the checker knows. Work that one output out by hand, and follow your code for it."


def for_speed(instructions_per_output: float, uses_double: bool) -> str:
    if uses_double:
        return "Your code computes in `double`, for which this core has no hardware. Use `float`, and `0.2f` for `0.2`."
    return (
        f"Five loads, four additions, a product and a store are 11 instructions, and you take "
        f"{instructions_per_output:.0f} for each output. The rest is your innermost loop's own work: its tests and its "
        "addresses. Which of that is the same for every pixel, or matters only at the ends?"
    )


def _never_reset(wanted: np.ndarray) -> list[np.ndarray]:
    """For a sum that is set to 0 once, or once in each outer loop, with the loops in either order."""
    by_channel, by_pixel = wanted.cumsum().reshape(wanted.shape), wanted.T.cumsum().reshape(wanted.T.shape).T
    return [by_channel, by_pixel, wanted.cumsum(0), wanted.cumsum(1)]


def _close(a: np.ndarray, b: np.ndarray) -> bool:
    return bool(np.allclose(a, b, rtol=1e-4, atol=1e-4))
