"""Whether a build fits in SRAM, and what less SRAM costs in time."""

from __future__ import annotations

import pandas as pd

from ..core.errors import LabError
from ..core.results.report import Report
from . import markup
from .bar_chart import COMPUTE, INK, MEMORY, as_svg, drawing, plot, with_data
from .labels import as_reports, distinct_names, small_print, whose_cycles
from .markup import COLOURS, View

_PARTS = (COMPUTE, MEMORY, {"facecolor": COLOURS["boundary"], "edgecolor": "white", "hatch": "//"})


def sram_fit(*reports: Report, budget_kib: float) -> View:
    """All that each build has to keep in SRAM, against what the chip has."""
    found = as_reports(reports)
    if not isinstance(budget_kib, int | float) or not budget_kib > 0:
        raise LabError(f"`budget_kib` is {budget_kib!r}. Give the SRAM size in KiB, such as 512.")
    totals = [report.sram_total_kib for report in found]
    fits = [total <= budget_kib for total in totals]
    frame = pd.DataFrame(
        {
            "SRAM needed (KiB)": [report.sram_needed_kib for report in found],
            "Runtime's own tensors (KiB)": [report.planned_bytes / 1024 for report in found],
            "Those live in": ["DRAM" if report.provenance.has_dram else "SRAM" for report in found],
            "SRAM in all (KiB)": totals,
            "Fits": ["yes" if fit else "no" for fit in fits],
            "Estimated cycles": [report.best_cycles for report in found],
        },
        distinct_names(found),
    ).rename_axis("Build")
    with drawing(list(frame.index), "SRAM (KiB)") as chart:
        for part, style in zip(found[0].sram_parts_kib, _PARTS, strict=True):
            chart.stack([report.sram_parts_kib[part] for report in found], part, **style)
        rows = range(len(found))
        lines = [row - 0.3 for row in rows], [row + 0.3 for row in rows]
        chart.axes.vlines([budget_kib] * len(found), *lines, color=INK, linewidth=2, label=f"{budget_kib:,g} KiB")
        texts = [_verdict(total, budget_kib) for total in totals]
        html = chart.html(f"Builds that fit in {budget_kib:,g} KiB: {sum(fits)} of {len(fits)}", texts, budget_kib)
    caveat = "“SRAM needed” is the NPU's share. The runtime's code and stack, and your application, come on top."
    return View(
        html
        + markup.frame_table(frame, 1, first=("Fits", "SRAM in all (KiB)"))
        + markup.note(caveat)
        + whose_cycles(found)
        + small_print(found),
        frame,
    )


def _verdict(total: float, budget: float) -> str:
    """With as many decimals as it takes for the figure to agree with the verdict."""
    decimals = next((n for n in range(4) if (round(total, n) <= budget) == (total <= budget)), 4)
    return f"{total:,.{decimals}f}: {'fits' if total <= budget else 'too big'}"


def sram_and_time(*reports: Report) -> View:
    """A point for each build: the SRAM that its NPU needs, against the NPU's time."""
    found = as_reports(reports)
    times = [sum(1e3 * region.best_cycles / region.clock_hz for region in report.regions) for report in found]
    sizes = [report.sram_needed_kib for report in found]
    frame = pd.DataFrame({"SRAM (KiB)": sizes, "NPU time (ms)": times}, distinct_names(found)).rename_axis("Build")
    least, most = (sizes.index(pick(sizes)) for pick in (min, max))
    title = "There is no NPU region to compare"
    if sizes[most] and times[most]:
        room, speed = sizes[least] / sizes[most], times[least] / times[most]
        npu = found[0].provenance.target if len({report.provenance.target for report in found}) == 1 else "NPU"
        title = f"With {room:.0%} of the SRAM, the {npu} takes {speed:.2f}× the time"
    with plot("SRAM that the NPU needs (KiB)", "estimated NPU time (ms)") as axes:
        axes.plot(*zip(*sorted(zip(sizes, times, strict=True)), strict=True), ":", color=INK, linewidth=1)
        for name, size, time, marker in zip(frame.index, sizes, times, "osD^vP*X" * len(found), strict=False):
            axes.plot(size, time, marker, markersize=9, label=name, color=COLOURS["npu"], mec=INK)
        axes.set_xlim(0, 1.1 * max(*sizes, 1))
        axes.set_ylim(0, 1.2 * max(*times, 1e-6))
        points = (
            f"{name}: {size:,.0f} KiB, {time:.2f} ms"
            for name, size, time in zip(frame.index, sizes, times, strict=True)
        )
        html = as_svg(axes, title, f"Scatter chart. {title}. {'; '.join(points)}", columns=1)
    view = with_data(html, frame)
    return View(view.html + whose_cycles(found) + small_print(found), frame)
