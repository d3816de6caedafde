"""One inference in milliseconds: the NPU's regions, the boundary conversions and the CPU's operators."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.ticker import MaxNLocator

from ..analysis import correction, explanations, modules, timing
from ..results.program import short_name
from ..results.report import Report
from ..settings.request import check_clock
from . import markup
from .labels import checked, names
from .markup import View

MAX_ROWS = 24
_COLUMNS = ("ms", "NPU cycles", "CPU instructions", "Step", "Source module", "Remark")  # if narrow, the figures show
_SHORT = {"npu": "NPU", "boundary": "q/dq", "model": "CPU"}


def timeline(*reports: Report, cpu_mhz: float | None = None) -> View:
    """Each program's steps on one scale of time, with a table. `cpu_mhz` shows them for a CPU of another clock."""
    check_clock(cpu_mhz)
    return marked_timeline([timing.at(report, cpu_mhz) for report in checked(reports)])


def marked_timeline(reports: Sequence[Report], op: str | None = None, label: str = "") -> View:
    """The first step that runs `op` gets the label."""
    found, uncorrected = correction.comparable([timing.at(report, None) for report in checked(reports)])
    named = {name: report for name, report in zip(names(found), found, strict=True) if report.timeline is not None}
    older = markup.paragraph(timing.NOT_MEASURED) if len(named) < len(found) else markup.EMPTY
    if not named:
        return View(older)
    longest = max(report.total_ms or 0 for report in named.values()) or 1e-6
    ticks = [(f"{t:,g}", 100 * t / longest) for t in MaxNLocator(5).tick_values(0, longest) if 0 <= t < 0.95 * longest]
    bars = [_bar(name, report, longest) | _mark(report, op, longest) for name, report in named.items()]
    kinds = {part["kind"] for bar in bars for part in bar["parts"]}
    html = markup.title(_title(named)) + markup.render(
        "timeline.html", bars=bars, ticks=ticks, kinds=kinds, label=label
    )
    frames = {name: pd.DataFrame(timing.rows(report.timeline or ()), dtype=object) for name, report in named.items()}
    for name, report in named.items():
        steps = [*timing.rows(report.timeline or (), MAX_ROWS), timing.total_row(report)]
        rows = pd.DataFrame(steps, dtype=object).filter(_COLUMNS)
        table = markup.table(rows.loc[:, (rows != "").any()], 4) + markup.note(timing.key(report))
        by_module = markup.table(pd.DataFrame(modules.rows(report), dtype=object), 4) + markup.note(modules.KEY)
        table += markup.title(modules.HEADING) + by_module
        html += table if len(named) == 1 else markup.folded(f"The steps and modules of {name}", table)
    if len(found) == 1 and (advice := timing.conversions_advice(found[0])):
        html += markup.callout(advice)
    method = " ".join(
        filter(None, [timing.METHOD, *_corrections(named), uncorrected, explanations.across_systems(found)])
    )
    return View(html + older + markup.note(method), pd.concat(frames, names=["Program", "Order"]))


def _corrections(named: dict[str, Report]) -> list[str]:
    return [
        f"For “{name}”, we have corrected Vela's {report.cycles:,} cycles to {report.best_cycles:,}."
        for name, report in named.items()
        if correction.differs([report])
    ]


def _title(named: dict[str, Report]) -> str:
    (first_name, first), *others = named.items()
    if not others:
        return timing.summary(first)
    last_name, last = others[-1]
    if first.unpriced_ops or last.unpriced_ops or not first.total_ms or not last.total_ms:
        return "Some steps are left out, so these totals are lower bounds"
    clock = f"With the CPU at {last.cpu_mhz:,g} MHz, " if len({r.cpu_mhz for r in named.values()}) == 1 else ""
    return f"{clock}“{last_name}” takes {last.total_ms / first.total_ms:.2f}× the time of “{first_name}”"


def _mark(report: Report, op: str | None, longest: float) -> dict[str, Any]:
    """Where the middle of that step lies, as a percentage of the axis."""
    elapsed = 0.0
    for step in report.timeline or ():
        if step.op == op:
            return {"mark": 100 * (elapsed + (step.ms or 0) / 2) / longest}
        elapsed += step.ms or 0
    return {"mark": None}


def _bar(name: str, report: Report, longest: float) -> dict[str, Any]:
    parts = []
    timed = (step for step in report.timeline or () if step.ms)
    for kind, group in itertools.groupby(timed, lambda step: step.kind):
        steps = list(group)
        ms = sum(step.ms or 0 for step in steps)
        text = short_name(steps[0].op).removesuffix("_per_tensor") if len(steps) == 1 else f"{len(steps)} steps"
        fitting = (t for t in (text, _SHORT[kind]) if 100 * ms / longest > 1.7 * len(t) + 3)
        title = f"{text}: {timing.milliseconds(ms)} ms"
        parts.append({"kind": kind, "percent": 100 * ms / longest, "text": next(fitting, ""), "title": title})
    alt = f"Timeline of {name}. " + "; ".join(str(part["title"]) for part in parts[:MAX_ROWS])
    return {"name": name, "total": timing.total(report), "parts": parts, "alt": alt}
