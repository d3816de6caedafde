"""From cycles and instructions to milliseconds. The clocks are applied here, after the cache."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Iterator

from ..results.regions import Region
from ..results.report import Report
from ..results.timeline import Timed, TimedStep

METHOD = (
    "CPU time is an estimate: the scalar instructions that this project's own plain C kernels take on an emulated "
    "Cortex-M33, at one a cycle. NPU time is Vela's estimate."
)
MUCH_OF_THE_TIME = 0.2
NOT_MEASURED = "The CPU's time was not measured, since an earlier release saved this report. Build again to get it."


def in_ms(timeline: Iterable[TimedStep], regions: Iterable[Region], cpu_mhz: float | None) -> Iterator[TimedStep]:
    waiting = iter(regions)
    for step in timeline:
        cycles, ms = None, None
        if step.kind == "npu" and (region := next(waiting, None)):
            cycles, ms = region.best_cycles, 1e3 * region.best_cycles / region.clock_hz
        elif step.instructions is not None and cpu_mhz:
            ms = step.instructions / (1e3 * cpu_mhz)
        yield dataclasses.replace(step, cycles=cycles, ms=None if step.conditional else ms)


def at(report: Report, cpu_mhz: float | None) -> Report:
    """The same report for a CPU of another clock. None leaves the clock as it is."""
    if report.timeline is None or not (cpu_mhz := cpu_mhz or report.cpu_mhz):
        return report
    return dataclasses.replace(report, cpu_mhz=cpu_mhz, timeline=tuple(in_ms(report.timeline, report.regions, cpu_mhz)))


def milliseconds(ms: float) -> str:
    if ms >= 100:
        return f"{ms:,.0f}"
    if ms >= 1:
        return f"{ms:.2f}"
    return f"{ms:.3g}" if ms >= 1e-3 else f"{ms:.5f}"


def total(result: Timed) -> str:
    """As in `at least 6.40 ms`."""
    if result.total_ms is None:
        return "not measured"
    time = f"{milliseconds(result.total_ms)} ms"
    return f"at least {time}" if result.unpriced_ops else time


def cpu_share(report: Report) -> float:
    return report.ms_of("boundary", "model") / report.total_ms if report.total_ms else 0.0


def break_even_mhz(before: Report, after: Report) -> float | None:
    """The CPU clock at which two programs take as long as each other, if there is one."""
    saved = (before.cpu_instructions or 0) - (after.cpu_instructions or 0)
    added = after.ms_of("npu") - before.ms_of("npu")
    return saved / (1e3 * added) if saved * added > 0 else None


def remark(step: TimedStep) -> str:
    if step.conditional:
        return "left out: in a branch or a loop"
    if step.kind == "npu":
        return "" if step.cycles is not None else "left out: not in a .pte"
    if step.instructions is None:
        return "unpriced: we have no kernel"
    remarks = []
    if step.hypothetical:
        remarks.append("what a kernel would cost")
    if step.scaled:
        remarks.append("scaled from a sample")
    return "; ".join(remarks)


def rows(timeline: Iterable[TimedStep], longest: int | None = None) -> list[dict[str, object]]:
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
            "Remark": max(map(remark, group), key=len),
        }
        for group in groups.values()
    ]


def total_row(report: Timed) -> dict[str, object]:
    """To go under `rows`."""
    cycles = [step.cycles for step in report.timeline or () if step.kind == "npu" and not step.conditional]
    return {
        "Step": "In all",
        "Source module": "",
        "NPU cycles": None if None in cycles else sum(filter(None, cycles)),
        "CPU instructions": report.cpu_instructions,
        "ms": report.total_ms,
        "Remark": "at least" if report.unpriced_ops else "",
    }


def key(report: Report) -> str:
    """How the figures of its table become milliseconds."""
    clocks = [f"The CPU runs at {report.cpu_mhz:,g} MHz"]
    clocks += [f"the NPU at {region.clock_hz / 1e6:,g} MHz" for region in report.regions[:1]]
    said = f"{', and '.join(clocks)}. A step's ms is its cycles or instructions ÷ (1,000 × MHz)."
    if any(step.scaled for step in report.timeline or ()):
        said += " “Scaled from a sample” means that the emulator ran part of a large step, and we multiplied its count."
    return said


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
        f"supply and take integers, `--int8-io` saves those {milliseconds(ms)} ms."
    )


def summary(report: Report) -> str:
    if report.timeline is None:
        return NOT_MEASURED
    left_out = f" It leaves out {', '.join(report.unpriced_ops)}." if report.unpriced_ops else ""
    return (
        f"One inference takes {total(report)}, of which the CPU has {cpu_share(report):.0%} at "
        f"{report.cpu_mhz:,g} MHz.{left_out}"
    )
