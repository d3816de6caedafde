"""A repair in words and rows, for the terminal and the notebook alike."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from ..results.advice import VERDICTS, Advice
from ..results.findings import errors
from ..results.repair import Repair, Rewrite
from ..results.report import Report
from ..support.words import some_of
from . import correction, timing

A = TypeVar("A", bound=Advice)
COSINE = "The cosine is of the quantized model against the original in FP32, on up to 8 calibration samples."
NEXT = "`delegation-lab repair` builds the exact ones, and keeps those that pay."


def rows(repair: Repair) -> list[dict[str, str]]:
    both = correction.differs([report for report in (repair.before, repair.after) if report])
    before, after = _column(repair.before, repair.cosine_before, both), _column(repair.after, repair.cosine_after, both)
    return [{"": name, "Before": before.get(name, "did not build"), "After": value} for name, value in after.items()]


def _column(report: Report | None, cosine: float | None, both: bool) -> dict[str, str]:
    if report is None:
        return {}
    cycles = {"NPU cycles (estimate)": f"{report.cycles:,}"}
    if both:
        cycles = {"NPU cycles (Vela's estimate)": f"{report.cycles:,}"}
        cycles["NPU cycles (corrected by us)"] = f"{report.best_cycles:,}"
    return {
        "NPU regions": str(len(report.regions)),
        "CPU operators": str(len(report.cpu_ops)),
        "Errors": ", ".join(dict.fromkeys(finding.id for finding in errors(report.findings))) or "none",
        **cycles,
        "CPU instructions": f"{report.cpu_instructions:,}",
        "Total time (estimate)": timing.total(report),
        "SRAM (KiB)": f"{report.sram_total_kib:,.1f}",
        "Cosine against FP32": "not measured" if cosine is None else f"{cosine:.5f}",
    }


def alike(advice: Iterable[A]) -> list[list[A]]:
    """Layers for which the same code serves."""
    groups: dict[object, list[A]] = {}
    for item in advice:
        groups.setdefault((item.rule, item.code, getattr(item, "applied", None)), []).append(item)
    return list(groups.values())


def places(group: list[A]) -> str:
    return some_of([item.where for item in group])


def heading(group: list[Advice]) -> str:
    return f"For {places(group)}: {VERDICTS[group[0].kind]}"


def outcome(group: list[Rewrite]) -> str:
    measured = [rewrite.largest_error for rewrite in group]
    reasons = list(dict.fromkeys(rewrite.reason for rewrite in group))
    said = reasons[0] if len(reasons) == 1 else " ".join(f"`{r.module}`: {r.reason}" for r in group)
    if None in measured:
        return said
    worst = max(error or 0 for error in measured)
    if worst == 0:
        return f"{said} In floating point it gave exactly the same numbers."
    return f"{said} In floating point its largest error is {worst:.0e} of the largest value."


def nothing_to_suggest(report: Report) -> str:
    if report.provenance.precision == "fp32":
        return "Quantize the model first: an Ethos-U runs no floating-point operator."
    if report.advice is None:
        return "An earlier release saved this report, without its advice. Build again to get that."
    troubled = report.cpu_ops or errors(report.findings)
    if troubled and report.provenance.already_quantized:
        return "The rules need the float model, and this one came quantized."
    return "No tested replacement is known for this." if troubled else "None needed."
