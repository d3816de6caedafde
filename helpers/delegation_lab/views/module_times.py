"""Where one inference's time goes, by the user's own modules, with the NPU and the CPU together."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from ..core.results.report import Report
from . import markup
from .markup import Piece

HEADING = "Where the time goes, by module"
KEY = "These are estimates. Where Vela merges layers, as it does a convolution and its ReLU, one gets all their time."
MAX_ROWS = 12
CONVERSIONS, UNNAMED = "(q/dq and copies at the boundaries)", "(no module known)"


@dataclass
class ModuleTime:
    npu_ms: float = 0.0
    cpu_ms: float = 0.0
    left_out: bool = False  # it also has a step that is unpriced, or in a branch

    @property
    def ms(self) -> float:
        return self.npu_ms + self.cpu_ms


def times(report: Report) -> dict[str, ModuleTime]:
    """The slowest first. They add up to the report's total."""
    found: dict[str, ModuleTime] = defaultdict(ModuleTime)
    regions = iter(report.regions)
    for step in report.timeline or ():
        if step.kind != "npu":
            time = found[CONVERSIONS if step.kind == "boundary" else step.module or UNNAMED]
            time.cpu_ms += step.ms or 0
            time.left_out |= step.ms is None
        elif region := next(regions, None):
            busy = [layer for layer in region.layers if layer.best_cycles]
            cycles = sum(layer.best_cycles for layer in busy)
            shares = [(layer.module or UNNAMED, layer.best_cycles / cycles) for layer in busy] or [(UNNAMED, 1.0)]
            for module, share in shares:
                found[module].npu_ms += share * (step.ms or 0)
                found[module].left_out |= step.ms is None
    return dict(sorted(found.items(), key=lambda item: -item[1].ms))


def rows(report: Report, longest: int | None = MAX_ROWS) -> list[dict[str, object]]:
    """Past `longest`, the quick modules share a row. One whose time is not all known keeps its own."""
    listed = times(report)
    quick = [name for name, time in list(listed.items())[longest:] if not time.left_out] if longest else []
    if len(quick) > 1:
        rest = [listed.pop(name) for name in quick]
        listed[f"the other {len(rest)}"] = ModuleTime(sum(t.npu_ms for t in rest), sum(t.cpu_ms for t in rest))
    any_left_out = any(time.left_out for time in listed.values())
    table = []
    for name, time in listed.items():
        is_unknown = time.left_out and not time.ms
        row: dict[str, object] = {
            "Module": name,
            "Share": None if is_unknown else f"{time.ms / (report.total_ms or 1):.0%}",
            "ms": None if is_unknown else time.ms,
            "NPU ms": time.npu_ms or None,
            "CPU ms": time.cpu_ms or None,
        }
        if any_left_out:
            row["Remark"] = "has a step that is left out" if time.left_out else ""
        table.append(row)
    return table


def table(report: Report) -> Piece:
    return markup.title(HEADING) + markup.table(rows(report), None) + markup.note(KEY)
