"""Naming several reports by what differs between them, and the small print under a view."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..core.errors import LabError
from ..core.results.evaluation import Evaluation
from ..core.results.repair import Repair
from ..core.results.report import Report
from ..core.results.run import Run
from ..workflows import comparison
from ..workflows.comparison import any_corrected
from .markup import EMPTY, Piece, note

ESTIMATES = "Cycles and traffic are Vela's compile-time estimates, not measurements, and they leave out all CPU work."
WHOSE_CYCLES = "We calculate the corrected cycles, which are also estimates. Every time here is based on them."
_ON_A_U85 = (
    "They leave out reads of weights that Vela counts for a transposed output, and that the commands do not make."
)
_ON_THE_OTHERS = "On a U55 or U65, they leave out look-up tables that Vela counts for layers that have none."
OLDER_TIMES = "A time with no range is from an earlier release, which priced the CPU's model work far too low."
TIME_METHOD = (
    "NPU time is Vela's estimate. CPU time is ours: the instructions of ExecuTorch's kernels on a Cortex-M55, turned "
    "into time by only nine timings from boards. Brackets show how far such estimates have been wrong."
)


def as_reports(reports: Sequence[object], brief: bool = False) -> list[Report]:
    """Reports given one by one, or as the list that a sweep returns. `brief` keeps only Vela's own estimates."""
    flat: list[Any] = [one for item in reports for one in (item if isinstance(item, list | tuple) else [item])]
    if not flat or not all(isinstance(one, Report) for one in flat):
        failed = " One is None: did the cell that makes it fail?" if None in flat else ""
        raise LabError(f"Give one or more reports, as returned by lab.build or lab.sweep.{failed}")
    return list(map(comparison.velas_alone, flat)) if brief else flat


def report_of(result: Any) -> Any:
    """The build behind a run or an evaluation, or a repair's last. Anything else comes back as it is."""
    if isinstance(result, Repair):
        return result.after
    return result.report if isinstance(result, Run | Evaluation) else result


def distinct_names(reports: Sequence[Report]) -> list[str]:
    about = [report.provenance for report in reports]
    fields = [[a.model for a in about], [a.variant for a in about], [a.target for a in about]]
    if len({a.target[:9] for a in about}) == 1:  # each family has systems of its own anyway
        fields.append([a.system_config for a in about])
    fields.append([a.memory_mode for a in about])
    fields.append([a.vela_options or "optimised for speed" for a in about])
    differing = [field for field in fields if len(set(field)) > 1] or fields[:1]
    found = [", ".join(parts) for parts in zip(*differing, strict=True)]
    return [f"{name} ({n})" if found.count(name) > 1 else name for n, name in enumerate(found, 1)]


def across_systems(reports: Sequence[Report]) -> str:
    if len({report.system_config for report in reports}) < 2:
        return ""
    return "These builds are for different systems, and Vela's documentation warns against comparing their estimates."


def small_print(reports: Sequence[Report], estimates: bool = True) -> Piece:
    parts = [ESTIMATES] if estimates else []
    parts += filter(None, [across_systems(reports)] if estimates else [])
    if any(report.source and report.provenance.untrained for report in reports):
        parts.append("Weights: untrained.")
    return note(" ".join(parts))


def whose_cycles(reports: Sequence[Report]) -> Piece:
    """For a view that shows corrected cycles."""
    corrected = (report.provenance.target for report in reports if any_corrected([report]))
    reasons = dict.fromkeys(_ON_A_U85 if npu.startswith("ethos-u85") else _ON_THE_OTHERS for npu in corrected)
    return note(" ".join([WHOSE_CYCLES, *reasons])) if reasons else EMPTY


def time_method(reports: Sequence[Report]) -> str:
    if any(report.total_ms is not None and report.total_ms_range is None for report in reports):
        return f"{TIME_METHOD} {OLDER_TIMES}"
    return TIME_METHOD
