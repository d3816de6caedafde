"""Charts of what a report says."""

from __future__ import annotations

import pandas as pd
from markupsafe import Markup

from ..core.errors import LabError
from ..core.results.report import Report
from ..core.words import counted
from ..workflows import comparison
from ..workflows.comparison import any_corrected
from . import markup
from .bar_chart import COMPUTE, MEMORY, bars, drawing, scaled, with_data
from .labels import as_reports, distinct_names, small_print, whose_cycles
from .markup import COLOURS, View
from .tables import CONSTANTS_READ, CORRECTED, WORK, regions

_METRICS = {
    "cycles": ("Estimated cycles", "estimated NPU cycles per inference"),
    "dram_traffic": ("DRAM traffic (MiB)", "estimated DRAM traffic per inference (MiB)"),
    "sram": ("SRAM (KiB)", "SRAM (KiB)"),
    "macs": ("MACs", "multiply-accumulates per inference"),
}
_FIRST_COLUMNS = ("Row", "Estimated cycles", CORRECTED, "Operator", "Source module", "Vela's name")
_OURS = {"cycles": (CORRECTED, "corrected"), "dram_traffic": (CONSTANTS_READ, "constants read, our count")}
_OUR_COUNT = "Our count is of the weights, scales and tables that the region's commands read."


def region_chart(*reports: Report, metric: str = "cycles", brief: bool = False) -> View:
    """One bar for each region. `metric` is cycles, bound, dram_traffic, sram or macs.

    Unless `brief`, our figure follows Vela's where the two differ.
    """
    found = as_reports(reports, brief)
    if metric == "bound":
        return _bound_chart(found)
    if metric not in _METRICS:
        raise LabError(f"Unknown metric `{metric}`. Choose one of: {', '.join(_METRICS)}, bound.")
    (column, unit), frame = _METRICS[metric], regions(*found).frame
    if frame is None or column not in frame:
        return View(markup.paragraph(f"Nothing to chart: no region has any {unit}."))
    values = dict(zip(frame.index, frame[column].tolist(), strict=True))
    first, most, least = next(iter(values)), max(values, key=values.__getitem__), min(values, key=values.__getitem__)
    other, what = least if most == first else first, unit.split(" per ")[0].split(" (")[0]
    title = (
        f"{most}: {values[most] / values[other]:.1f}× the {what} of {other}"
        if values[other] and other != most
        else f"{most} has the most {what}"
    )
    ours, whose = _OURS.get(metric, ("", ""))
    if ours not in frame:
        view = bars(title, values, unit)
        return View(view.html + small_print(found), view.frame)
    both = {}
    for name, row in frame.iterrows():
        both[f"{name}: Vela's"] = row[column]
        if row[CORRECTED] != row["Estimated cycles"] and pd.notna(row[ours]):
            both[f"{name}: {whose}"] = row[ours]
    view = bars(f"By Vela's figures, {title}", both, unit)
    explanation = whose_cycles(found) if metric == "cycles" else markup.note(_OUR_COUNT)
    return View(view.html + explanation + small_print(found), view.frame)


def traffic(*reports: Report) -> View:
    """For each whole program: Vela's DRAM traffic, beside our count of the constants that its commands read."""
    found, values = as_reports(reports), {}
    for name, report in zip(distinct_names(found), found, strict=True):
        values[f"{name}: Vela's estimate"] = report.dram_traffic_bytes / 2**20
        values[f"{name}: our count"] = sum(region.constant_bytes_read or 0 for region in report.regions) / 2**20
    *_, velas, ours = values.values()
    title = f"For the last program, Vela counts {velas / (ours or 1):.0f}× the bytes that the commands read"
    view = bars(title, values, "DRAM traffic per inference (MiB)")
    return View(view.html + markup.note(_OUR_COUNT) + small_print(found), view.frame)


def module_chart(*reports: Report, module: str) -> View:
    """One module's cycles in each build: Vela's, and ours where those differ."""
    found = as_reports(reports)
    values: dict[str, float] = {}
    for name, report in zip(distinct_names(found), found, strict=True):
        if not (own := [p.layer for p in comparison.placed_layers(report) if p.layer.path == module]):
            raise LabError(f"{report.name} has no NPU layer from `{module}`. `views.layers` lists its modules.")
        velas, ours = sum(layer.cycles for layer in own), sum(layer.best_cycles for layer in own)
        values |= {f"{name}: Vela's": float(velas)} | ({f"{name}: corrected": ours} if ours != velas else {})
    view = bars(f"The cycles of `{module}` alone", values, "estimated NPU cycles", decimals=1)
    return View(view.html + whose_cycles(found) + small_print(found), view.frame)


def _bound_chart(found: list[Report]) -> View:
    totals = [report.best_cycles for report in found]
    compute = [
        sum(p.layer.best_cycles for p in comparison.placed_layers(report) if p.layer.bound == "compute")
        for report in found
    ]
    memory = [total - part for total, part in zip(totals, compute, strict=True)]
    frame = pd.DataFrame({"Bound by compute": compute, "Bound by memory": memory}, distinct_names(found)).rename_axis(
        "Build"
    )
    shares = [part / max(total, 1) for part, total in zip(memory, totals, strict=True)]
    title = f"On {frame.index[-1]}, layers that wait for memory take {shares[-1]:.0%} of the estimated cycles"
    scale, unit = scaled(totals, "estimated NPU cycles per inference")
    with drawing(list(frame.index), unit) as chart:
        chart.stack([value / scale for value in compute], "in layers bound by compute", **COMPUTE)
        chart.stack([value / scale for value in memory], "in layers bound by memory", **MEMORY)
        html = chart.html(title, [f"{total / scale:,.2f}" for total in totals])
    return View(with_data(html, frame).html + whose_cycles(found) + small_print(found), frame)


def node_chart(*reports: Report) -> View:
    """The nodes of each program, by the kind of work that they do."""
    found = as_reports(reports)
    counts = {label: [sum(r.fallback_of(work).values()) for r in found] for work, label in WORK.items()}
    frame = pd.DataFrame({"Delegate calls": [r.delegate_call_sites for r in found], **counts}, distinct_names(found))
    last = frame.iloc[-1]
    title = f"{frame.index[-1]}: model work is {last['Model work']} of the {found[-1].fallback_total} fallback nodes"
    with drawing(list(frame.index), "nodes in the packaged program") as chart:
        for column, colour, hatch in zip(frame, COLOURS.values(), ("", "xx", "//", ".."), strict=True):
            chart.stack(frame[column].tolist(), column, facecolor=colour, hatch=hatch, edgecolor="white")
        chart.axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        html = chart.html(title, [f"{r.delegate_call_sites} + {r.fallback_total} fallback" for r in found])
    return with_data(html, frame.rename_axis("Program"))


def layers(report: Report, top: int = 8, *, brief: bool = False) -> View:
    """For each region: where the cycles go, what holds each layer up, and Vela's per-layer table."""
    report = as_reports([report], brief)[0]
    placed = comparison.placed_layers(report)
    frame = pd.DataFrame(
        {
            "Region": p.region,
            "Row": p.row,
            "Operator": p.layer.op,
            "Source module": p.layer.module,
            "Bound by": p.layer.bound,
            "Estimated cycles": p.layer.cycles,
            **({CORRECTED: p.layer.best_cycles} if any_corrected([report]) else {}),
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
            table = markup.frame_table(frame[frame["Region"] == number].drop(columns="Region"), first=_FIRST_COLUMNS)
            key = markup.note("“Fused” layers show no cycles: Vela counts their work in a neighbouring row.")
            html += markup.folded(f"Vela's per-layer table for region {number}", table + key)
    if not html:
        return View(markup.paragraph("There is no NPU layer."), frame)
    return View(html + whose_cycles([report]) + small_print([report]), frame)


def _layer_chart(rows: list[comparison.Placed], top: int, prefix: str) -> Markup:
    ranked = sorted(rows, key=lambda p: -p.layer.best_cycles)
    groups = [[p] for p in ranked[: max(top, 1)]]
    labels = [f"row {p.row}: {p.layer.op} {p.layer.path}" for (p,) in groups]
    if rest := ranked[len(groups) :]:
        groups, labels = [*groups, rest], [*labels, f"the other {len(rest)} layers"]
    sums = [sum(p.layer.best_cycles for p in group) for group in groups]
    compute = [sum(p.layer.best_cycles for p in group if p.layer.bound == "compute") for group in groups]
    scale, unit = scaled(sums, "estimated cycles")
    first = ranked[0].layer
    title = f"{prefix}the slowest layer, a {first.op} bound by {first.bound}, takes {sums[0] / sum(sums):.0%}"
    title += " of the region's cycles" if prefix else " of the cycles"
    with drawing(labels, unit) as chart:
        chart.stack([value / scale for value in compute], "bound by compute", **COMPUTE)
        chart.stack([(s - c) / scale for s, c in zip(sums, compute, strict=True)], "bound by memory", **MEMORY)
        return chart.html(title[0].upper() + title[1:], [f"{value / sum(sums):.1%}" for value in sums])
