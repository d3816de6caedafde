"""From cycles and instructions to milliseconds. The clocks are applied here, after the cache."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator

from ..results.report import Region, Report
from ..results.timeline import Stretch, Timed

METHOD = (
    "CPU time is an estimate: the scalar instructions that this project's own plain C kernels take on an emulated "
    "Cortex-M33, at one a cycle. NPU time is Vela's estimate."
)
NOT_MEASURED = "The CPU's time was not measured, since an earlier release saved this report. Build again to get it."


def in_ms(timeline: Iterable[Stretch], regions: Iterable[Region], cpu_mhz: float | None) -> Iterator[Stretch]:
    waiting = iter(regions)
    for stretch in timeline:
        cycles, ms = None, None
        if stretch.kind == "npu" and (region := next(waiting, None)):
            cycles, ms = region.cycles, 1e3 * region.cycles / region.clock_hz
        elif stretch.instructions is not None and cpu_mhz:
            ms = stretch.instructions / (1e3 * cpu_mhz)
        yield dataclasses.replace(stretch, cycles=cycles, ms=None if stretch.conditional else ms)


def at(report: Report, cpu_mhz: float | None) -> Report:
    """The same report for a CPU of another clock. None leaves the clock as it is."""
    if report.timeline is None or not (cpu_mhz := cpu_mhz or report.cpu_mhz):
        return report
    return dataclasses.replace(report, cpu_mhz=cpu_mhz, timeline=tuple(in_ms(report.timeline, report.regions, cpu_mhz)))


def milliseconds(ms: float) -> str:
    return f"{ms:,.0f}" if ms >= 100 else f"{ms:.2f}" if ms >= 1 else f"{ms:.3g}" if ms >= 1e-3 else f"{ms:.5f}"


def total(result: Timed) -> str:
    """As in `at least 6.40 ms`."""
    if result.total_ms is None:
        return "not measured"
    return f"{'at least ' * bool(result.unpriced_ops)}{milliseconds(result.total_ms)} ms"


def cpu_share(report: Report) -> float:
    return report.ms_of("boundary", "model") / report.total_ms if report.total_ms else 0.0


def break_even_mhz(before: Report, after: Report) -> float | None:
    """The CPU clock at which two programs take as long as each other, if there is one."""
    saved = (before.cpu_instructions or 0) - (after.cpu_instructions or 0)
    added = after.ms_of("npu") - before.ms_of("npu")
    return saved / (1e3 * added) if saved * added > 0 else None


def remark(stretch: Stretch) -> str:
    if stretch.conditional:
        return "left out: in a branch or a loop"
    if stretch.kind == "npu":
        return "" if stretch.cycles is not None else "left out: not in a .pte"
    if stretch.instructions is None:
        return "unpriced: we have no kernel"
    return "; ".join(["what a kernel would cost"] * stretch.hypothetical + ["scaled from a sample"] * stretch.scaled)


def rows(timeline: Iterable[Stretch], longest: int | None = None) -> list[dict[str, object]]:
    """A row for each step; or, past `longest` steps, one for each operator with its repeats added up."""
    steps = list(timeline)
    groups: dict[object, list[Stretch]] = {}
    for index, stretch in enumerate(steps):
        apart = longest is None or len(steps) <= longest
        groups.setdefault(index if apart else (stretch.op, stretch.ms is None), []).append(stretch)

    def summed(group: list[Stretch], name: str) -> float | None:
        values = [getattr(stretch, name) for stretch in group]
        return None if None in values else sum(values)

    return [
        {
            "Step": group[0].op + f" ×{len(group)}" * (len(group) > 1),
            "Source module": (group[0].module or "") if len({s.module for s in group}) == 1 else "several",
            "NPU cycles": summed(group, "cycles"),
            "CPU instructions": summed(group, "instructions"),
            "ms": summed(group, "ms"),
            "Remark": max(map(remark, group), key=len),
        }
        for group in groups.values()
    ]


def summary(report: Report) -> str:
    if report.timeline is None:
        return NOT_MEASURED
    left_out = f" It leaves out {', '.join(report.unpriced_ops)}." if report.unpriced_ops else ""
    return (
        f"One inference takes {total(report)}, of which the CPU has {cpu_share(report):.0%} at "
        f"{report.cpu_mhz:,g} MHz.{left_out}"
    )
