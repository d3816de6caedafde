"""Opening an earlier result, and comparing a new one with it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ..core.errors import DamagedFile, LabError
from ..core.files import StrPath, read_json
from ..core.results.evaluation import Evaluation
from ..core.results.findings import Finding, errors
from ..core.results.report import Report
from ..core.words import cpu_ops_by_module, total_time
from . import comparison
from .timing import at_clock


@dataclass
class Gated:
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what an older baseline has no figures for

    def could_not_compare(self, why: str) -> None:
        """A gate that could not be checked has failed."""
        self.failures.append(f"the baseline cannot be compared. {why} Save a new baseline")


@dataclass(frozen=True)
class Score:
    metric: str
    value: float  # of the lowered program
    samples: int


@dataclass(frozen=True)
class Baseline:
    report: Report
    findings: tuple[Finding, ...] | None
    score: Score | None = None


@dataclass(frozen=True)
class _SavedScore:
    metric: str = "top1"
    score: dict[str, float | None] | None = None
    top1: dict[str, float | None] | None = None  # before 2.0, there was only this
    samples: int = 0
    partial: bool = False


def opened(given: Report | Evaluation | StrPath) -> Baseline:
    if isinstance(given, Report):
        return Baseline(given, given.findings)
    if isinstance(given, Evaluation):
        if given.report.source is None:
            raise LabError("The baseline is the evaluation of a bare .pte. Give one of a model.")
        saved = _SavedScore(given.metric, given.score, samples=given.samples, partial=given.partial)
        return Baseline(given.report, given.findings, _score(saved))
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
    value = (saved.score or saved.top1 or {}).get("lowered")
    return None if value is None else Score(saved.metric, value, saved.samples)


def compare(earlier: Baseline, report: Report, fatal: list[Finding], percent: float, result: Gated) -> None:
    """Add to `result` any new CPU operator, new error, or slowdown by more than `percent`."""
    baseline, findings = earlier.report, earlier.findings
    before, now = baseline.provenance, report.provenance
    if before.target.split("-")[1] != now.target.split("-")[1]:
        result.could_not_compare(f"It is for {before.target}, whose family supports other operators.")
        return
    if added := comparison.new_cpu_ops(baseline, report):
        result.failures.append(f"new on the CPU since the baseline: {cpu_ops_by_module(added)}")
    if findings is not None:  # a baseline without them is too old to time, and fails below
        known = {finding.label for finding in errors(findings)}
        result.failures += [f"a new error since the baseline: {f.label}" for f in fatal if f.label not in known]
    _compare_times(baseline, report, percent, result)


def _compare_times(baseline: Report, report: Report, percent: float, result: Gated) -> None:
    if not comparison.same_system(baseline, report):
        about = baseline.provenance
        result.could_not_compare(
            f"It is for another system ({about.target}, {about.system_config}, {about.memory_mode}), so times were "
            "not compared."
        )
        return
    if why := comparison.other_methods([baseline, report]):
        result.could_not_compare(f"{why} So times were not compared.")
        return
    baseline = at_clock(baseline, report.cpu_mhz)
    if report.unpriced_ops:
        result.notes.append(f"The times that were compared leave out {', '.join(report.unpriced_ops)}.")
    before, now = baseline.total_ms or 0, report.total_ms or 0
    if now <= before * (1 + percent / 100):
        return
    if unknown := [op for op in baseline.unpriced_ops or () if op not in (report.unpriced_ops or ())]:
        result.could_not_compare(f"Its total leaves out {', '.join(unknown)}, so times were not compared.")
    else:
        rise = f" ({now / before - 1:+.0%})" if before else ""
        cause = comparison.largest_change_in_time(baseline, report).rstrip(".")
        figures = f"{total_time(baseline)} to {total_time(report)}{rise}"
        result.failures.append(f"the total time went from {figures}, and --max-slowdown is {percent:g}%. {cause}")
