"""Charts of what a report says."""

from __future__ import annotations

import pandas as pd
from markupsafe import Markup

from ..analysis import comparison
from ..analysis.explanations import WORK
from ..results.report import Report
from ..support.errors import LabError
from ..support.words import counted
from . import markup
from .bar_chart import COMPUTE, MEMORY, bars, drawing, scaled, with_data
from .labels import checked, names, small_print
from .markup import COLOURS, View
from .tables import region_frame

_METRICS = {
    "cycles": ("Estimated cycles", "estimated NPU cycles per inference"),
    "dram_traffic": ("DRAM traffic (MiB)", "estimated DRAM traffic per inference (MiB)"),
    "sram": ("SRAM (KiB)", "SRAM (KiB)"),
    "macs": ("MACs", "multiply-accumulates per inference"),
}


def region_chart(*reports: Report, metric: str = "cycles") -> View:
    """One bar for each region. `metric` is cycles, dram_traffic, sram or macs."""
    found = checked(reports)
    if metric not in _METRICS:
        raise LabError(f"Unknown metric `{metric}`. Choose one of: {', '.join(_METRICS)}.")
    (column, unit), frame = _METRICS[metric], region_frame(found)
    if column not in frame:
        return View(markup.paragraph(f"Nothing to chart: no region has any {unit}."))
    values = dict(zip(frame.index, frame[column].tolist(), strict=True))
    first, most, least = next(iter(values)), max(values, key=values.__getitem__), min(values, key=values.__getitem__)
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
    title = f"{frame.index[-1]}: model work is {last['Model work']} of the {found[-1].fallback_total} fallback nodes"
    with drawing(list(frame.index), "nodes in the packaged program") as chart:
        for column, colour, hatch in zip(frame, COLOURS.values(), ("", "xx", "//", ".."), strict=True):
            chart.stack(frame[column].tolist(), column, facecolor=colour, hatch=hatch, edgecolor="white")
        chart.axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        html = chart.html(title, [f"{r.delegate_call_sites} + {r.fallback_total} fallback" for r in found])
    return with_data(html, frame.rename_axis("Program"))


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
    html = markup.EMPTY
    for number in range(1, len(report.regions) + 1):
        if rows := [p for p in placed if p.region == number and p.layer.cycles]:
            html += _layer_chart(rows, top, f"Region {number}: " if len(report.regions) > 1 else "")
            if fused := sum(p.region == number and not p.layer.cycles for p in placed):
                html += markup.note(f"Not drawn: {counted(fused, 'row')} with zero cycles. The table has every row.")
            table = markup.table(frame[frame["Region"] == number].drop(columns="Region"))
            key = markup.note("“Fused” layers show no cycles: Vela counts their work in a neighbouring row.")
            html += markup.folded(f"Vela's per-layer table for region {number}", table + key)
    return View(html + small_print([report]) if html else markup.paragraph("There is no NPU layer."), frame)


def _layer_chart(rows: list[comparison.Placed], top: int, prefix: str) -> Markup:
    ranked = sorted(rows, key=lambda p: -p.layer.cycles)
    groups = [[p] for p in ranked[: max(top, 1)]]
    labels = [f"row {p.row}: {p.layer.op} {p.layer.path}" for (p,) in groups]
    if rest := ranked[len(groups) :]:
        groups, labels = [*groups, rest], [*labels, f"the other {len(rest)} layers"]
    sums = [sum(p.layer.cycles for p in group) for group in groups]
    compute = [sum(p.layer.cycles for p in group if p.layer.bound == "compute") for group in groups]
    scale, unit = scaled(sums, "estimated cycles")
    first = ranked[0].layer
    title = f"{prefix}the slowest layer, a {first.op} bound by {first.bound}, takes {sums[0] / sum(sums):.0%}"
    title += " of the region's cycles" if prefix else " of the cycles"
    with drawing(labels, unit) as chart:
        chart.stack([value / scale for value in compute], "bound by compute", **COMPUTE)
        chart.stack([(s - c) / scale for s, c in zip(sums, compute, strict=True)], "bound by memory", **MEMORY)
        return chart.html(title[0].upper() + title[1:], [f"{value / sum(sums):.1%}" for value in sums])
