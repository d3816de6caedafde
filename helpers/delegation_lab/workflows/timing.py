"""From cycles and instructions to milliseconds. The clocks are applied here, after the cache."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Iterator

from ..core.results.program import TimedStep
from ..core.results.regions import Region
from ..core.results.report import Report


def in_ms(timeline: Iterable[TimedStep], regions: Iterable[Region], cpu_mhz: float | None) -> Iterator[TimedStep]:
    waiting = iter(regions)
    for step in timeline:
        cycles, ms = None, None
        if step.kind == "npu" and (region := next(waiting, None)):
            cycles, ms = region.best_cycles, 1e3 * region.best_cycles / region.clock_hz
        elif step.instructions is not None and cpu_mhz:
            ms = step.instructions * step.cycles_per_instruction / (1e3 * cpu_mhz)
        yield dataclasses.replace(step, cycles=cycles, ms=None if step.conditional else ms)


def at_clock(report: Report, cpu_mhz: float | None) -> Report:
    """The same report for a CPU of another clock. None leaves the clock as it is."""
    if report.timeline is None or not (cpu_mhz := cpu_mhz or report.cpu_mhz):
        return report
    return dataclasses.replace(report, cpu_mhz=cpu_mhz, timeline=tuple(in_ms(report.timeline, report.regions, cpu_mhz)))


def cpu_share(report: Report) -> float:
    return report.ms_of("boundary", "model") / report.total_ms if report.total_ms else 0.0


def at_the_ends(report: Report) -> list[Report]:
    """The report with its NPU, its conversions and its other CPU work each at either end of their range."""

    def moved(step: TimedStep, npu: int, boundary: int, model: int) -> TimedStep:
        end = {"npu": npu, "boundary": boundary, "model": model}[step.kind]
        return dataclasses.replace(step, ms=step.ms * step.spread[end]) if step.ms and step.spread else step

    return [
        dataclasses.replace(report, timeline=tuple(moved(step, *ends) for step in report.timeline or ()))
        for ends in itertools.product((0, 1), repeat=3)
    ]
