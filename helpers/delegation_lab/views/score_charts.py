"""The pictures of an evaluation: a ROC curve, predicted against true, and the drift along a sequence."""

from __future__ import annotations

from typing import Any

from ..core.results.evaluation import WAYS, Evaluation
from ..core.words import percent
from . import markup
from .bar_chart import INK, as_svg, plot
from .markup import COLOURS, Piece

_LINES: dict[str, dict[str, Any]] = {
    "fp32": {"color": COLOURS["bookkeeping"], "linewidth": 4},
    "converted": {"color": COLOURS["boundary"], "linestyle": "--"},
    "lowered": {"color": COLOURS["npu"]},
}
_MARKERS = {"fp32": "o", "lowered": "x"}


def of_metric(result: Evaluation) -> Piece:
    curves, score = result.scores.curves, result.measure.roughly(result.scores.score["lowered"])
    shown = {way: points for way, points in curves.items() if way in _MARKERS}
    if result.metric == "auc":
        title, columns = f"The area under the lowered program's ROC curve is {score}", ("False alarms", "Found")
        with plot("share of negative samples that raise an alarm", "share of positive samples found") as axes:
            axes.plot([0, 1], [0, 1], ":", color=INK, label="chance")
            for way, points in shown.items():
                axes.plot(*zip(*points, strict=True), label=WAYS[way], **_LINES[way])
            chart = as_svg(axes, title, f"Line chart. {title}.", 3)
    else:
        title, columns = f"The lowered program is off by {score}, on average", ("True", "Predicted")
        with plot("true value" if result.scores.has_labels else "FP32's value", "predicted value") as axes:
            for way, points in shown.items():
                axes.plot(*zip(*points, strict=True), _MARKERS[way], ms=4, color=_LINES[way]["color"], label=WAYS[way])
            middle = curves["lowered"][0][0]
            axes.axline((middle, middle), slope=1, linestyle=":", color=INK, label="exact")
            chart = as_svg(axes, title, f"Scatter chart of predicted against true. {title}.", 3)
    rows = [dict(zip(columns, point, strict=True)) for point in curves["lowered"]]
    return Piece(chart) + markup.folded("The lowered program's points, as a table", markup.table(rows, 4))


def drift(result: Evaluation) -> Piece:
    errors = result.scores.drift["lowered"]
    worst = max(range(len(errors)), key=lambda frame: float("inf") if errors[frame] is None else errors[frame] or 0)
    first = WAYS[next(iter(result.scores.score))]
    title = f"The drift from {first} is {percent(errors[-1])} at the last frame, and at most {percent(errors[worst])}"
    with plot("frame", "relative error (%)") as axes:
        for way, found in result.scores.drift.items():
            axes.plot(
                [float("nan") if error is None else 100 * error for error in found], label=WAYS[way], **_LINES[way]
            )
        axes.set_ylim(bottom=0)
        chart = as_svg(axes, title, f"Line chart. {title}.")
    frames = range(0, len(errors), max(1, len(errors) // 100))
    rows = [{"Frame": frame, "Relative error": percent(errors[frame])} for frame in frames]
    return Piece(chart, f"{title}.") + markup.folded("The same data as a table", markup.table(rows))
