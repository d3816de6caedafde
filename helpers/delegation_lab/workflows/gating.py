"""Ending a piece of work with the checks that were asked for."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from ..analysis import gates
from ..results.evaluation import Evaluation
from ..results.report import Report
from ..results.run import Run
from ..settings.request import Keywords, Request
from ..support.errors import CheckFailed, LabError


def requested(keywords: Keywords, fp32: bool = False) -> Request:
    request = Request.of(keywords, fp32)
    return dataclasses.replace(request, gates=gates.with_baseline_open(request.gates))


def refuse_for_a_file(**options: object) -> None:
    """A finished program is run as it is, and tells too little for most checks."""
    possible = ("cpu_mhz", "strict", "require_kernels", "max_delegates")
    for name, value in options.items():
        if name not in possible and value is not None and value is not False:
            raise LabError(
                f"--{name.replace('_', '-')} needs the model's source, and a .pte is run as it is. Leave it out, or "
                "give the model."
            )


def checked(request: Request, judged: Sequence[Report | Run | Evaluation]) -> gates.Gated:
    outcomes = [gates.applied(request.gates, r if isinstance(r, Report) else r.report, r.findings) for r in judged]
    failures = dict.fromkeys(failure for outcome in outcomes for failure in outcome.failures)
    return gates.Gated(list(failures), list(dict.fromkeys(note for outcome in outcomes for note in outcome.notes)))


def enforce(outcome: gates.Gated, result: object) -> None:
    if outcome.failures:
        raise CheckFailed(outcome.failures, result)
