"""Ending a piece of work with the checks that were asked for."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from ..analysis import baselines, gates
from ..analysis.concerns import HOW_TO_CALIBRATE
from ..results.evaluation import Evaluation
from ..results.inspection import Inspection
from ..results.report import Report
from ..results.run import Run
from ..settings import data_options
from ..settings.request import Keywords, Request
from ..support.errors import CheckFailed, LabError


def requested(keywords: Keywords, fp32: bool = False) -> Request:
    """The baseline is opened before the slow work, so that a wrong path is reported at once."""
    request = Request.of(keywords, fp32)
    if request.gates.baseline is None:
        return request
    baseline = baselines.opened(request.gates.baseline)
    return dataclasses.replace(request, gates=dataclasses.replace(request.gates, baseline=baseline))


def refuse_for_a_file(**options: object) -> None:
    """A finished program is run as it is, and tells too little for most checks."""
    possible = ("cpu_mhz", "allow", "strict", "require_kernels", "max_delegates", *data_options.NAMES)
    for name, value in options.items():
        if name not in possible and value is not None and value is not False:
            raise LabError(
                f"--{name.replace('_', '-')} needs the model's source, and a .pte is run as it is. Leave it out, or "
                "give the model."
            )


def needs_calibration(name: str, work: str) -> LabError:
    return LabError(
        f"{name} has no calibration data, and {work} needs some. With ranges from its example inputs alone, the "
        f"program can be far less accurate than the model. {HOW_TO_CALIBRATE}"
    )


def checked(request: Request, judged: Sequence[Report | Inspection | Run | Evaluation]) -> gates.Gated:
    outcomes = [gates.applied(request.gates, result) for result in judged]
    failures = dict.fromkeys(failure for outcome in outcomes for failure in outcome.failures)
    return gates.Gated(list(failures), list(dict.fromkeys(note for outcome in outcomes for note in outcome.notes)))


def enforce(outcome: gates.Gated, result: object) -> None:
    if outcome.failures:
        raise CheckFailed(outcome.failures, result)
