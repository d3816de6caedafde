"""Bar charts, drawn by matplotlib as SVG whose text takes the page's own colour, light or dark."""

from __future__ import annotations

import io
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from . import markup
from .markup import COLOURS, View

WIDTH_INCHES = 4.4  # a phone shows about four fifths of this, and the text is then still 11 pixels high
LINE = 48  # characters
INK = "#010203"  # stands for the page's text colour
_THEME: dict[Any, Any] = {
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], INK),
    "svg.fonttype": "none",
    "font.size": 11,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
COMPUTE = {"color": COLOURS["npu"]}
MEMORY = {"facecolor": "#56b4e9", "edgecolor": COLOURS["npu"], "hatch": "///"}


class Chart:
    """Horizontal bars, the first on top. Each label lies above its bar, so the chart stays legible when narrow."""

    def __init__(self, labels: Sequence[str], unit: str) -> None:
        self.labels = labels
        wrapped = [textwrap.fill(label, LINE, max_lines=2, placeholder="…") for label in labels]
        row_inches = 0.72 if any("\n" in text for text in wrapped) else 0.5
        self.figure = Figure(figsize=(WIDTH_INCHES, 0.8 + row_inches * len(labels)), layout="constrained")
        self.bar_height = 0.21 / row_inches
        self.axes: Axes = self.figure.subplots()
        self.axes.set_yticks([])
        for row, text in enumerate(wrapped):
            label = self.axes.annotate(
                text, (0, row - self.bar_height / 2), (4, 1), textcoords="offset points", va="bottom"
            )
            label.set_in_layout(False)
        self.axes.set_ylim(len(labels) - 0.65, -0.8)
        self.axes.set_xlabel(textwrap.fill(unit, LINE))
        self.ends = [0.0] * len(labels)

    def stack(self, values: Sequence[float], name: str | None = None, **style: Any) -> None:
        if any(values):
            self.axes.barh(range(len(values)), values, self.bar_height, self.ends, label=name, linewidth=0, **style)
            self.ends = [end + value for end, value in zip(self.ends, values, strict=True)]

    def html(self, title: str, texts: Sequence[str], reach: float = 0) -> Markup:
        """Each row's text goes after its bar, and never before `reach`, where a line may be drawn."""
        for row, (end, text) in enumerate(zip(self.ends, texts, strict=True)):
            self.axes.annotate(text, (max(end, reach), row), (4, 0), textcoords="offset points", va="center")
        self.axes.set_xlim(0, max(*self.ends, reach, 1e-9) * (1.08 + 0.028 * max(map(len, texts))))
        alt = f"Bar chart. {title}. " + "; ".join(map(": ".join, zip(self.labels, texts, strict=True)))
        return as_svg(self.axes, title, alt)


def as_svg(axes: Axes, title: str, alt: str, columns: int = 2) -> Markup:
    figure, file = axes.figure, io.StringIO()
    assert isinstance(figure, Figure)
    if names := axes.get_legend_handles_labels()[1]:
        columns = max(1, min(columns, LINE // (max(map(len, names)) + 7)))
        figure.set_figheight(figure.get_figheight() + 0.1 + 0.23 * -(-len(names) // columns))
        figure.legend(loc="outside lower center", ncols=columns)
    figure.savefig(file, format="svg", transparent=True, metadata=dict.fromkeys(["Date", "Creator"]))
    body = file.getvalue().split("<svg", 1)[1].replace(INK, "currentColor")
    return markup.title(title).html + Markup('<svg role="img" aria-label="{}"').format(alt) + Markup(body)


@contextmanager
def plot(across: str, up: str) -> Iterator[Axes]:
    with matplotlib.rc_context(_THEME):
        yield Figure(figsize=(WIDTH_INCHES, 3), layout="constrained").add_subplot(
            xlabel=textwrap.fill(across, LINE - 6), ylabel=textwrap.fill(up, 30)
        )


@contextmanager
def drawing(labels: Sequence[str], unit: str) -> Iterator[Chart]:
    with matplotlib.rc_context(_THEME):
        yield Chart(labels, unit)


def with_data(html: Markup, frame: pd.DataFrame, decimals: int = 2) -> View:
    return View(html + markup.folded("The same data as a table", markup.frame_table(frame, decimals)), frame)


def scaled(values: Sequence[float], unit: str) -> tuple[float, str]:
    for scale, word in ((1e6, "millions"), (1e3, "thousands")):
        if max(values) >= scale and "(" not in unit:
            return scale, f"{unit} ({word})"
    return 1, unit


def bars(title: str, values: dict[str, float], unit: str, decimals: int = 2, style: dict[str, str] = COMPUTE) -> View:
    scale, axis = scaled(list(values.values()), unit)
    with drawing(list(values), axis) as chart:
        chart.stack([value / scale for value in values.values()], **style)
        html = chart.html(title, [f"{value / scale:,.{decimals}f}" for value in values.values()])
    return with_data(html, pd.DataFrame({unit: values}).rename_axis(""), decimals=decimals)
