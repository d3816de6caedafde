"""What `tune` tried, and what it chose."""

from __future__ import annotations

import itertools
import math
import shlex
from typing import Any

from ..core.errors import LabError
from ..core.keywords import for_the_reader
from ..core.results.tuning import Trial, Tuning
from ..core.words import counted, percent, two_digits
from . import markup
from .labels import TIME_METHOD
from .markup import COLOURS, Piece, View

_MOST_NAMES = 4


def tuning(result: Tuning) -> View:
    """Each build that was tried, as a table and as a chart of score against time."""
    if not isinstance(result, Tuning):
        raise LabError("Give the result of lab.tune. If that is None, did the cell that makes it fail?")
    rows = [_row(number, trial, result) for number, trial in enumerate(result.tried, 1)]
    body = markup.title(f"Tuning {result.model} for {result.target}") + markup.callout(conclusion(result))
    body += markup.table(rows, 1) + _chart(result)
    screened = [
        {
            "Flags": _flags(one.flags),
            "Score": result.measure.roughly(one.score),
            "Relative error": percent(one.relative_error),
        }
        for one in result.screened
    ]
    if screened:
        body += markup.folded("What was scored in PyTorch first", markup.table(screened), in_a_terminal=True)
    fresh = (
        f"The choice was made on these {counted(result.samples, 'sample')} of {result.data}, so the score may be too "
        "high. For a score to report, run `evaluate` with the same flags on a fresh set."
    )
    return View(body + markup.paragraph(fresh) + markup.note(TIME_METHOD), rows)


def conclusion(result: Tuning) -> str:
    measure, best = result.measure, result.best
    against = (
        f"FP32's is {measure.roughly(result.fp32_score)}" if result.has_labels else "FP32's results are the labels"
    )
    if best is None or best.score is None:
        if any(trial.keeps_the_score for trial in result.tried):
            return "No build passes. Some keep the score, but fail for the reasons in the table."
        return (
            f"No build keeps the {measure.name} within {result.max_accuracy_drop:g} points ({against}). Check the "
            "calibration data, accept more loss with --max-accuracy-drop, or train with quantization (QAT). The JSON "
            "has every build's flags in full."
        )
    figures = (
        f"Its {measure.name} is {measure.roughly(best.score)} ({against}), in {two_digits(best.total_ms or 0)} ms."
    )
    if not best.flags:
        return f"The model needs no cure. {figures}"
    if (slowdown := (best.total_ms or 0) / (result.tried[0].total_ms or math.inf)) >= 1.5:
        figures += f" That is {two_digits(slowdown)} times as long as with no cure."
    return f"The quickest build that keeps the score has `{shlex.join(best.flags)}`. {figures}"


def _flags(flags: list[str]) -> str:
    """A flag that comes many times is shown once, with its count."""
    shown, counts = list(flags), ""
    for flag in ("--int16-module", "--cpu-module"):
        if (count := flags.count(flag)) > _MOST_NAMES:
            shown = [word for before, word in itertools.pairwise(["", *shown]) if flag not in (before, word)]
            counts += f" {flag} for {count} modules"
    return for_the_reader(shlex.join(shown) + counts).strip() or "none"


def _row(number: int, trial: Trial, result: Tuning) -> dict[str, Any]:
    return {
        "Build": number,
        "Score": None if trial.score is None else result.measure.roughly(trial.score),
        "Time (ms)": None if trial.total_ms is None else two_digits(trial.total_ms),
        "Result": "the best" if trial is result.best else "; ".join(trial.failures) or "passes",
        "Flags": _flags(trial.flags),
        "SRAM (KiB)": trial.sram_total_kib,
    }


def _chart(result: Tuning) -> Piece:
    from .bar_chart import INK, as_svg, plot  # matplotlib is slow to load

    points = {n: trial for n, trial in enumerate(result.tried, 1) if trial.total_ms and trial.score is not None}
    if len(points) < 2:
        return markup.EMPTY
    with plot("estimated time (ms)", result.measure.name) as axes:
        axes.axhline(result.fp32_score, color=INK, linestyle=":", label="FP32")
        for passes, label, marker, colour in ((True, "passes", "o", "npu"), (False, "fails", "X", "model")):
            if group := [(t.total_ms, t.score) for t in points.values() if passes == (not t.failures)]:
                axes.plot(*zip(*group, strict=True), marker, markersize=9, color=COLOURS[colour], label=label)
        for number, trial in points.items():
            axes.annotate(str(number), (trial.total_ms or 0, trial.score or 0), (7, -11), textcoords="offset points")
        axes.set_xlim(0, 1.15 * max(trial.total_ms or 0 for trial in points.values()))
        axes.margins(y=0.15)
        title = (
            f"Build {next(n for n, t in points.items() if t is result.best)} is the quickest that passes"
            if result.best
            else "No build passes"
        )
        return Piece(as_svg(axes, title, f"Scatter chart of score against time. {title}. The table has the data.", 3))
