"""What the lessons' questions share: claims, and short ways to read a report."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from ..explanations import some_of
from ..report import Report


@dataclass(frozen=True)
class Claim:
    """An outcome that a lesson's text states. Its id is neutral, so a notebook can name it."""

    id: str
    statement: str
    holds: Callable[..., object]


def nearest(value: float, options: dict[str, float]) -> str:
    """The option whose size is closest to `value`, by ratio."""
    return min(options, key=lambda name: abs(math.log(max(value, 1e-12) / options[name])))


def ratio(value: float | None, base: float | None) -> float:
    return (value or 0) / base if base else math.inf


def calls(report: Report) -> str:
    count = report.delegate_call_sites
    return f"{count} delegate call{'s' * (count != 1)}"


def cpu_work(report: Report) -> str:
    return some_of([f"`{op.op}`" for op in report.cpu_ops]) or "no model work"


def missing(report: Report) -> str:
    return ", ".join(f"`{op}`" for op in report.missing_kernels) or "none"


def placement(report: Report, subject: str = "The program") -> str:
    return f"{subject} has {calls(report)}, and leaves {cpu_work(report)} on the CPU."


def cycles(report: Report) -> str:
    return f"{report.cycles / 1e6:.2f} M"


def mib(size: float) -> str:
    return f"{size / 2**20:.2f} MiB"
