"""An earlier result, to compare a new one with."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import msgspec

from ..results.evaluation import Evaluation
from ..results.findings import Finding
from ..results.report import Report
from ..support.errors import DamagedFile, LabError
from ..support.files import StrPath, read_json


@dataclass(frozen=True)
class Score:
    top1: float  # of the lowered program
    samples: int


@dataclass(frozen=True)
class Baseline:
    report: Report
    findings: tuple[Finding, ...] | None
    score: Score | None = None


@dataclass(frozen=True)
class _SavedScore:
    top1: dict[str, float | None] | None = None
    samples: int = 0
    partial: bool = False


def opened(given: Report | Evaluation | StrPath) -> Baseline:
    if isinstance(given, Report):
        return Baseline(given, given.findings)
    if isinstance(given, Evaluation):
        if not isinstance(given.report, Report):
            raise LabError("The baseline is the evaluation of a bare .pte. Give one of a model.")
        return Baseline(given.report, given.findings, _score(_SavedScore(given.top1, given.samples, given.partial)))
    try:
        report = Report.load(given)
        saved = msgspec.convert({} if Path(given).is_dir() else read_json(given, "baseline"), _SavedScore)
    except msgspec.ValidationError as error:
        raise LabError(f"The score in the baseline `{given}` cannot be read ({error}). Save it again.") from error
    except DamagedFile as error:
        raise LabError(
            f"The baseline `{given}` is {'empty' if error.is_empty else 'damaged'}, as `> baseline.json` leaves it "
            "when the build fails or is stopped. Restore it, or save it again from a build that works, with "
            "`lower --json`."
        ) from error
    return Baseline(report, report.findings, _score(saved))


def _score(saved: _SavedScore) -> Score | None:
    if saved.partial:
        raise LabError("The baseline is an evaluation that was interrupted. Evaluate the whole set, and save that.")
    top1 = (saved.top1 or {}).get("lowered")
    return None if top1 is None else Score(top1, saved.samples)
