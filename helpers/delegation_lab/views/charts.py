"""Charts, drawn by matplotlib as SVG whose text takes the page's own colour, light or dark."""

from __future__ import annotations

import io
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import comparison
from ..errors import LabError
from ..report import Report
from . import markup
from .labels import checked, names, small_print
from .markup import COLOURS, View
from .tables import WORK, region_frame

_INK = "#010203"  # stands for the page's text colour
_THEME: dict[Any, Any] = {
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], _INK),
    "svg.fonttype": "none",
    "font.size": 9.5,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_METRICS = {
    "cycles": ("Estimated cycles", "estimated NPU cycles per inference"),
    "dram_traffic": ("DRAM traffic (MiB)", "estimated DRAM traffic per inference (MiB)"),
    "sram": ("SRAM (KiB)", "SRAM (KiB)"),
    "macs": ("MACs", "multiply-accumulates per inference"),
}
_COMPUTE = {"color": COLOURS["npu"]}
_MEMORY = {"facecolor": "#56b4e9", "edgecolor": COLOURS["npu"], "hatch": "///"}


class _Chart:
    """Horizontal bars, one row for each label, the first on top."""

    def __init__(self, labels: Sequence[str], unit: str) -> None:
        self.labels = labels
        self.figure = Figure(figsize=(8.2, 0.95 + 0.4 * len(labels)), layout="constrained")
        self.axes: Axes = self.figure.subplots()
        self.axes.set_yticks(range(len(labels)), [textwrap.fill(label, 38, max_lines=2) for label in labels])
        self.axes.set_ylim(len(labels) - 0.5, -0.5)
        self.axes.set_xlabel(unit)
        self.ends = [0.0] * len(labels)

    def stack(self, values: Sequence[float], name: str | None = None, **style: Any) -> None:
        if any(values):
            self.axes.barh(range(len(values)), values, 0.62, self.ends, label=name, linewidth=0, **style)
            self.ends = [end + value for end, value in zip(self.ends, values, strict=True)]

    def html(self, title: str, texts: Sequence[str], reach: float = 0) -> str:
        """Each row's text goes after its bar, and never before `reach`, where a line may be drawn."""
        for row, (end, text) in enumerate(zip(self.ends, texts, strict=True)):
            self.axes.annotate(text, (max(end, reach), row), (4, 0), textcoords="offset points", va="center")
        self.axes.set_xlim(0, max(*self.ends, reach, 1e-9) * 1.22)
        if self.axes.get_legend_handles_labels()[1]:
            self.figure.set_figheight(self.figure.get_figheight() + 0.3)
            self.figure.legend(loc="outside lower center", ncols=4)
        file = io.StringIO()
        self.figure.savefig(file, format="svg", transparent=True, metadata=dict.fromkeys(["Date", "Creator"]))
        alt = f"Bar chart. {title}. " + "; ".join(map(": ".join, zip(self.labels, texts, strict=True)))
        body = file.getvalue().split("<svg", 1)[1].replace(_INK, "currentColor")
        return markup.title(title) + f'<svg role="img" aria-label="{escape(alt)}"{body}'


@contextmanager
def _chart(labels: Sequence[str], unit: str) -> Iterator[_Chart]:
    with matplotlib.rc_context(_THEME):
        yield _Chart(labels, unit)


def _with_data(html: str, frame: pd.DataFrame, footer: str = "", decimals: int = 2) -> View:
    return View(html + markup.folded("The same data as a table", markup.table(frame, decimals)) + footer, frame)


def _scaled(values: Sequence[float], unit: str) -> tuple[float, str]:
    for scale, word in ((1e6, "millions"), (1e3, "thousands")):
        if max(values) >= scale and "(" not in unit:
            return scale, f"{unit} ({word})"
    return 1, unit


def bars(title: str, values: dict[str, float], unit: str, decimals: int = 2) -> View:
    scale, axis = _scaled(list(values.values()), unit)
    with _chart(list(values), axis) as chart:
        chart.stack([value / scale for value in values.values()], **_COMPUTE)
        html = chart.html(title, [f"{value / scale:,.{decimals}f}" for value in values.values()])
    return _with_data(html, pd.DataFrame({unit: values}).rename_axis(""), decimals=decimals)


def region_chart(*reports: Report, metric: str = "cycles") -> View:
    """One bar for each region. `metric` is cycles, dram_traffic, sram or macs."""
    found = checked(reports)
    if metric not in _METRICS:
        raise LabError(f"Unknown metric `{metric}`. Choose one of: {', '.join(_METRICS)}.")
    (column, unit), frame = _METRICS[metric], region_frame(found)
    if column not in frame:
        return View(markup.paragraph(f"Nothing to chart: no region has any {unit}."))
    values = dict(zip(frame.index, frame[column].tolist(), strict=True))
    first, most, least = (
        next(iter(values)),
        max(values, key=values.__getitem__),
        min(values, key=values.__getitem__),
    )
    other, what = least if most == first else first, unit.split(" per ")[0].split(" (")[0]
    title = (
        f"{most}: {values[most] / values[other]:.1f}× the {what} of {other}"
        if values[other] and other != most
        else f"{most} has the most {what}"
    )
    view = bars(title, values, unit)
    return View(view.html + small_print(found), view.frame)


def node_chart(*reports: Report) -> View:
    """The nodes of each program, by the kind of work that they do."""
    found = checked(reports)
    counts = {label: [sum(r.fallback_of(work).values()) for r in found] for work, label in WORK.items()}
    frame = pd.DataFrame({"Delegate calls": [r.delegate_call_sites for r in found], **counts}, names(found))
    last = frame.iloc[-1]
    title = f"{frame.index[-1]}: {last['Model work']} of {found[-1].fallback_total} fallback nodes do model work"
    with _chart(list(frame.index), "nodes in the packaged program") as chart:
        for column, colour, hatch in zip(frame, COLOURS.values(), ("", "xx", "//", ".."), strict=True):
            chart.stack(frame[column].tolist(), column, facecolor=colour, hatch=hatch, edgecolor="white")
        chart.axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        html = chart.html(title, [f"{r.delegate_call_sites} + {r.fallback_total} fallback" for r in found])
    return _with_data(html, frame.rename_axis("Program"))


def layers(report: Report, top: int = 8) -> View:
    """For each region: where the cycles go, what holds each layer up, and Vela's per-layer table."""
    placed = comparison.placed_layers(checked([report])[0])
    frame = pd.DataFrame(
        {
            "Region": p.region,
            "Row": p.row,
            "Operator": p.layer.op,
            "Source module": p.layer.module,
            "Bound by": p.layer.bound,
            "Estimated cycles": p.layer.cycles,
            "Compute": p.layer.compute_cycles,
            "SRAM": p.layer.sram_cycles,
            "DRAM": p.layer.dram_cycles,
            "Flash": p.layer.flash_cycles,
            "MACs": p.layer.macs,
            "Vela's name": p.layer.name,
        }
        for p in placed
    )
    html = ""
    for number in range(1, len(report.regions) + 1):
        if rows := [p for p in placed if p.region == number and p.layer.cycles]:
            html += _layer_chart(rows, top, f"Region {number}: " if len(report.regions) > 1 else "")
            table = markup.table(frame[frame["Region"] == number].drop(columns="Region"))
            key = markup.note("“Fused” layers show no cycles: Vela counts their work in a neighbouring row.")
            html += markup.folded(f"Vela's per-layer table for region {number}", table + key)
    return View(html + small_print([report]) if html else markup.paragraph("There is no NPU layer."), frame)


def _layer_chart(rows: list[comparison.Placed], top: int, prefix: str) -> str:
    ranked = sorted(rows, key=lambda p: -p.layer.cycles)
    groups = [[p] for p in ranked[: max(top, 1)]]
    labels = [f"row {p.row}: {p.layer.op} {p.layer.module.split(' (')[0]}" for (p,) in groups]
    if rest := ranked[len(groups) :]:
        groups, labels = [*groups, rest], [*labels, f"the other {len(rest)} layers"]
    sums = [sum(p.layer.cycles for p in group) for group in groups]
    compute = [sum(p.layer.cycles for p in group if p.layer.bound == "compute") for group in groups]
    scale, unit = _scaled(sums, "estimated cycles")
    first = ranked[0].layer
    title = (
        f"{prefix}the slowest layer, a {first.op} bound by {first.bound}, takes {sums[0] / sum(sums):.0%} of the cycles"
    )
    with _chart(labels, unit) as chart:
        chart.stack([value / scale for value in compute], "bound by compute", **_COMPUTE)
        chart.stack([(s - c) / scale for s, c in zip(sums, compute, strict=True)], "bound by memory", **_MEMORY)
        return chart.html(title[0].upper() + title[1:], [f"{value / sum(sums):.1%}" for value in sums])


def compare(*reports: Report) -> View:
    """Totals for any reports, and the layer behind each one's largest change from the first."""
    found = checked(reports)
    labels, base = names(found), found[0]
    frame = pd.DataFrame(
        {
            "Regions": [report.delegate_call_sites for report in found],
            "CPU operators": [len(report.cpu_ops) for report in found],
            "SRAM needed (KiB)": [round(report.sram_needed_kib) for report in found],
            "DRAM traffic (MiB)": [report.dram_traffic_bytes / 2**20 for report in found],
            "Estimated cycles": [report.cycles for report in found],
            "Against the first": [report.cycles / base.cycles if base.cycles else None for report in found],
        },
        labels,
    ).rename_axis("Build")
    html = markup.title("Side by side") + markup.table(frame)
    for label, report in list(zip(labels, found, strict=True))[1:]:
        html += f"<p><b>{escape(label)}.</b> {escape(comparison.largest_change(base, report))}</p>"
    return View(html + small_print(found), frame)


def sram_fit(*reports: Report, budget_kib: float) -> View:
    """The SRAM that each build's regions need, against what the chip has."""
    found = checked(reports)
    if not isinstance(budget_kib, int | float) or not budget_kib > 0:
        raise LabError(f"`budget_kib` is {budget_kib!r}. Give the SRAM size in KiB, such as 512.")
    needs = [report.sram_needed_kib for report in found]
    fits = [need <= budget_kib for need in needs]
    frame = pd.DataFrame(
        {
            "SRAM needed (KiB)": needs,
            "Fits": ["yes" if fit else "no" for fit in fits],
            "Runtime's own tensors (KiB)": [report.planned_bytes / 1024 for report in found],
            "Estimated cycles": [report.cycles for report in found],
        },
        names(found),
    ).rename_axis("Build")
    with _chart(list(frame.index), "SRAM that the NPU needs (KiB)") as chart:
        chart.stack(needs, **_COMPUTE)
        chart.axes.axvline(budget_kib, color=_INK, linestyle="--", linewidth=1, label=f"{budget_kib:,.0f} KiB")
        texts = [f"{need:,.0f}: {'fits' if fit else 'too big'}" for need, fit in zip(needs, fits, strict=True)]
        html = chart.html(f"{sum(fits)} of {len(fits)} builds fit in {budget_kib:,.0f} KiB", texts, budget_kib)
    caveat = "This is the NPU's share alone. The runtime's own tensors, its stack and your application come on top."
    return View(html + markup.table(frame, 0) + markup.note(caveat) + small_print(found), frame)
