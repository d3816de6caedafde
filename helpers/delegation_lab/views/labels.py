"""Naming several reports by what differs between them, and the small print under a view."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from markupsafe import Markup

from ..analysis import correction
from ..analysis.explanations import ESTIMATES, across_systems
from ..results.evaluation import Evaluation
from ..results.repair import Repair
from ..results.report import Report
from ..results.run import Run
from ..support.errors import LabError
from .markup import EMPTY, note


def checked(reports: Sequence[object], brief: bool = False) -> list[Report]:
    """Reports given one by one, or as the list that a sweep returns. `brief` keeps only Vela's own estimates."""
    flat: list[Any] = [one for item in reports for one in (item if isinstance(item, list | tuple) else [item])]
    if not flat or not all(isinstance(one, Report) for one in flat):
        failed = " One is None: did the cell that makes it fail?" if None in flat else ""
        raise LabError(f"Give one or more reports, as returned by lab.build or lab.sweep.{failed}")
    return list(map(correction.velas_alone, flat)) if brief else flat


def report_of(result: Any) -> Any:
    """The build behind a run or an evaluation, or a repair's last. Anything else comes back as it is."""
    if isinstance(result, Repair):
        return result.after
    return result.report if isinstance(result, Run | Evaluation) else result


def names(reports: Sequence[Report]) -> list[str]:
    about = [report.provenance for report in reports]
    fields = [[a.model for a in about], [a.variant for a in about], [a.target for a in about]]
    if len({a.target[:9] for a in about}) == 1:  # each family has systems of its own anyway
        fields.append([a.system_config for a in about])
    fields.append([a.memory_mode for a in about])
    fields.append([a.vela_options or "optimised for speed" for a in about])
    differing = [field for field in fields if len(set(field)) > 1] or fields[:1]
    found = [", ".join(parts) for parts in zip(*differing, strict=True)]
    return [f"{name} ({n})" if found.count(name) > 1 else name for n, name in enumerate(found, 1)]


def small_print(reports: Sequence[Report], estimates: bool = True) -> Markup:
    parts = [ESTIMATES] if estimates else []
    parts += filter(None, [across_systems(reports)] if estimates else [])
    if any(report.provenance.untrained for report in reports):
        parts.append("Weights: untrained.")
    return note(" ".join(parts)) if parts else EMPTY


def whose_cycles(reports: Sequence[Report]) -> Markup:
    """For a view that shows corrected cycles."""
    return note(correction.WHOSE) if correction.differs(reports) else EMPTY
