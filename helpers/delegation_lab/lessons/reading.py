"""What the lessons' questions share: short ways to read a report."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..core.results.regions import Region
from ..core.results.report import Report
from ..core.words import counted, some_of
from ..workflows.timing import at_the_ends
from .lesson import Absent


def first_region(report: Report) -> Region:
    if not report.regions:
        raise Absent(f"This is about an NPU region, and {report.name} has none.")
    return report.regions[0]


def nearest(value: float, options: dict[str, float]) -> str:
    """The option whose size is closest to `value`, by ratio."""
    return min(options, key=lambda name: abs(math.log(max(value, 1e-12) / max(options[name], 1e-12))))


def ratio(value: float | None, base: float | None) -> float:
    return (value or 0) / base if base else math.inf


def over_the_whole_range(result: Callable[..., object], *reports: Report) -> set[object]:
    """Every answer that the measurements allow. An error in an estimate is taken to be the same in each build."""
    return {result(*ends) for ends in zip(*map(at_the_ends, reports), strict=True)}


def calls(report: Report) -> str:
    return counted(report.delegate_call_sites, "delegate call")


def cpu_work(report: Report) -> str:
    return some_of([f"`{op.op}`" for op in report.cpu_ops]) or "no model work"


def missing(report: Report) -> str:
    return ", ".join(f"`{op}`" for op in report.missing_kernels) or "none"


def placement(report: Report, subject: str = "The program") -> str:
    return f"{subject} has {calls(report)}, and leaves {cpu_work(report)} on the CPU."


def cycles(report: Report) -> str:
    """Vela's own."""
    return f"{report.cycles / 1e6:.2f} M"


def mib(size: float) -> str:
    return f"{size / 2**20:.2f} MiB"
