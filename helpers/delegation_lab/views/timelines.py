"""One inference in milliseconds: the NPU's regions, the boundary conversions and the CPU's operators."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..core.request import check_clock
from ..core.results.program import TimedStep, short_name
from ..core.results.report import Report
from ..core.words import time_and_range, two_digits
from ..workflows import comparison, timing
from . import markup, module_times
from .labels import across_systems, as_reports, distinct_names, time_method
from .markup import Piece, View
from .tables import empty_columns, without

MAX_ROWS = 24
MUCH_OF_THE_TIME = 0.2
NOT_MEASURED = "The CPU's time was not measured, since an earlier release saved this report. Build again to get it."
_FIRST_COLUMNS = ("ms", "NPU cycles", "CPU instructions")  # so that the figures show on a narrow screen
_SHORT = {"npu": "NPU", "boundary": "q/dq", "model": "CPU"}
_LETTERS, _LETTERS_IN_A_BAR = {"npu": "N", "boundary": "q", "model": "C"}, 60


def timeline(*reports: Report, cpu_mhz: float | None = None) -> View:
    """Each program's steps on one scale of time, with a table. `cpu_mhz` shows them for a CPU of another clock."""
    check_clock(cpu_mhz)
    return marked_timeline([timing.at_clock(report, cpu_mhz) for report in as_reports(reports)])


def marked_timeline(reports: Sequence[Report], op: str | None = None, label: str = "") -> View:
    """The first step that runs `op` gets the label."""
    found, uncorrected = comparison.comparable([timing.at_clock(report, None) for report in as_reports(reports)])
    pairs = zip(distinct_names(found), found, strict=True)
    named = {name: report for name, report in pairs if report.timeline is not None}
    older = markup.paragraph(NOT_MEASURED) if len(named) < len(found) else markup.EMPTY
    if not named:
        return View(older)
    body = markup.title(_title(named)) + bars(named, op, label)
    for name, report in named.items():
        tables = steps(report) + module_times.table(report)
        body += tables if len(named) == 1 else markup.folded(f"The steps and modules of {name}", tables)
    if len(found) == 1 and (advice := conversions_advice(found[0])):
        body += markup.callout(advice)
    caveats = [comparison.other_methods(list(named.values())), uncorrected, across_systems(found)]
    method = " ".join(filter(None, [time_method(found), *_corrections(named), *caveats]))
    rows = [
        {"Program": name, "Order": order, **row}
        for name, report in named.items()
        for order, row in enumerate(_step_rows(report.timeline or ()))
    ]
    return View(body + older + markup.note(method), rows, index=["Program", "Order"])


def bars(named: Mapping[str, Report], op: str | None = None, label: str = "") -> Piece:
    """A bar for each program, on one scale. A terminal gets it in letters."""
    longest = max(report.total_ms or 0 for report in named.values()) or 1e-6
    drawn = [_bar(name, report, longest) | _mark(report, op, longest) for name, report in named.items()]
    kinds = {part["kind"] for bar in drawn for part in bar["parts"]}
    ticks = [(f"{ms:,g}", 100 * ms / longest) for ms in _ticks(longest)]
    html = markup.render("timeline.html", bars=drawn, ticks=ticks, kinds=kinds, label=label)
    width = max(map(len, named))
    lines = [f"{bar['name']:{width}} |{_in_letters(bar['parts'])}| {bar['total']}" for bar in drawn]
    return Piece(
        html,
        "\n".join([*lines, "N is an NPU region, q a conversion or copy at a boundary, and C model work on the CPU."]),
    )


def steps(report: Report) -> Piece:
    rows = [*_step_rows(report.timeline or (), MAX_ROWS), _total_row(report)]
    shown = without(rows, *empty_columns(rows, "Source module", "Remark"))
    return markup.table(shown, None, _FIRST_COLUMNS) + markup.note(_clocks(report))


def _ticks(longest: float) -> list[float]:
    """Up to five round numbers of milliseconds, from zero."""
    power = 10 ** math.floor(math.log10(longest / 5))
    step = next(size * power for size in (1, 2, 2.5, 5, 10) if 5 * size * power >= longest)
    return [n * step for n in range(5) if n * step < 0.95 * longest]


def _in_letters(parts: Sequence[Mapping[str, Any]]) -> str:
    bar, percent = "", 0.0
    for part in parts:
        percent += part["percent"]
        bar = bar.ljust(round(_LETTERS_IN_A_BAR * percent / 100), _LETTERS[part["kind"]])
    return bar.ljust(_LETTERS_IN_A_BAR)


def _corrections(named: dict[str, Report]) -> list[str]:
    return [
        f"For “{name}”, we have corrected Vela's {report.cycles:,} cycles to {report.best_cycles:,}."
        for name, report in named.items()
        if comparison.any_corrected([report])
    ]


def _title(named: dict[str, Report]) -> str:
    (first_name, first), *others = named.items()
    if not others:
        return _summary(first)
    last_name, last = others[-1]
    if comparison.other_methods([first, last]):
        return "These totals cannot be compared"
    if first.unpriced_ops or last.unpriced_ops or not first.total_ms or not last.total_ms:
        return "Some steps are left out, so these totals are lower bounds"
    clock = f"With the CPU at {last.cpu_mhz:,g} MHz, " if len({r.cpu_mhz for r in named.values()}) == 1 else ""
    return f"{clock}“{last_name}” takes {two_digits(last.total_ms / first.total_ms)}× the time of “{first_name}”"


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
        text = short_name(steps[0].op) if len(steps) == 1 else f"{len(steps)} steps"
        text = "q/dq and copies" if kind == "boundary" else text
        fitting = (t for t in (text, _SHORT[kind]) if 100 * ms / longest > 1.7 * len(t) + 3)
        title = f"{text}: {two_digits(ms)} ms"
        parts.append({"kind": kind, "percent": 100 * ms / longest, "text": next(fitting, ""), "title": title})
    alt = f"Timeline of {name}. " + "; ".join(str(part["title"]) for part in parts[:MAX_ROWS])
    return {"name": name, "total": time_and_range(report), "parts": parts, "alt": alt}


def _remark(step: TimedStep) -> str:
    if step.conditional:
        return "left out: in a branch or a loop"
    if step.kind == "npu":
        return "" if step.cycles is not None else "left out: not in a .pte"
    if step.instructions is None:
        return "unpriced: no such kernel was measured"
    remarks = []
    if step.hypothetical:
        remarks.append("what a kernel would cost")
    if step.priced_as:
        remarks.append(f"priced as {step.priced_as}")
    return "; ".join(remarks)


def _step_rows(timeline: Iterable[TimedStep], longest: int | None = None) -> list[dict[str, object]]:
    """A row for each step; or, past `longest` steps, one for each operator with its repeats added up."""
    steps = list(timeline)
    groups: dict[object, list[TimedStep]] = {}
    for index, step in enumerate(steps):
        apart = longest is None or len(steps) <= longest
        groups.setdefault(index if apart else (step.op, step.ms is None), []).append(step)

    def summed(group: list[TimedStep], name: str) -> float | None:
        values = [getattr(step, name) for step in group]
        return None if None in values else sum(values)

    return [
        {
            "Step": f"{group[0].op} ×{len(group)}" if len(group) > 1 else group[0].op,
            "Source module": (group[0].module or "") if len({s.module for s in group}) == 1 else "several",
            "NPU cycles": summed(group, "cycles"),
            "CPU instructions": summed(group, "instructions"),
            "ms": summed(group, "ms"),
            "Remark": max(map(_remark, group), key=len),
        }
        for group in groups.values()
    ]


def _total_row(report: Report) -> dict[str, object]:
    """To go under the steps."""
    cycles = [step.cycles for step in report.timeline or () if step.kind == "npu" and not step.conditional]
    return {
        "Step": "In all",
        "Source module": "",
        "NPU cycles": None if None in cycles else sum(filter(None, cycles)),
        "CPU instructions": report.cpu_instructions,
        "ms": report.total_ms,
        "Remark": time_and_range(report) if report.total_ms else "",
    }


def _clocks(report: Report) -> str:
    """How the figures of its table become milliseconds."""
    if report.cpu_mhz is None:
        return "The CPU's clock is not known. To get its times, give --cpu-mhz."
    clocks = [f"The CPU runs at {report.cpu_mhz:,g} MHz"]
    clocks += [f"the NPU at {region.clock_hz / 1e6:,g} MHz" for region in report.regions[:1] if report.source]
    rates = {step.cycles_per_instruction for step in report.timeline or () if step.kind != "npu"}
    sentences = [f"{', and '.join(clocks)}.", "A step's ms is its cycles ÷ (1,000 × MHz)."]
    if rates:
        in_conversions = f", or {max(rates):g} in q/dq" if len(rates) > 1 else ""
        sentences.append(f"The cycles for each CPU instruction are taken as {min(rates):g}{in_conversions}.")
    return " ".join(sentences)


def conversions_advice(report: Report) -> str:
    """Empty unless converting the inputs and outputs takes much of the time."""
    steps = list(report.timeline or ())
    first = itertools.takewhile(lambda step: ".quantize_" in step.op, steps)
    last = itertools.takewhile(lambda step: ".dequantize_" in step.op, reversed(steps))
    ms = sum(step.ms or 0 for step in (*first, *last))
    if report.provenance.int8_io or not report.total_ms or ms < MUCH_OF_THE_TIME * report.total_ms:
        return ""
    return (
        f"Converting the inputs and outputs takes {ms / report.total_ms:.0%} of the time. If the application can "
        f"supply and take integers, `--int8-io` saves those {two_digits(ms)} ms."
    )


def _summary(report: Report) -> str:
    left_out = f" It leaves out {', '.join(report.unpriced_ops)}." if report.unpriced_ops else ""
    return (
        f"One inference takes {time_and_range(report)}, of which the CPU has {timing.cpu_share(report):.0%} at "
        f"{report.cpu_mhz:,g} MHz.{left_out}"
    )
