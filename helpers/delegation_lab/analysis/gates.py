"""Applying a CI job's checks to a finished report. A failure says what changed, and in which module."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..results.evaluation import Evaluation
from ..results.findings import NOT_CHECKED, Finding, blocking, errors, ids_of, unchecked
from ..results.inspection import Inspection
from ..results.report import Report
from ..results.run import Run
from ..settings.request import DEFAULT_SLOWDOWN, Gates
from . import comparison, correction, timing
from .baselines import Baseline

Result = Report | Inspection | Run | Evaluation
DEFAULT_ACCURACY_DROP = 5.0  # in percentage points


@dataclass
class Gated:
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what an older baseline has no figures for

    def could_not_compare(self, why: str) -> None:
        """A gate that could not be checked has failed."""
        self.failures.append(f"the baseline cannot be compared. {why} Save a new baseline")


def applied(gates: Gates, judged: Result) -> Gated:
    report = judged.report if isinstance(judged, Run | Evaluation) else judged
    fatal = blocking(judged.findings)
    result = Gated(list(_limits(gates, report)))
    result.failures += [f"--sram-budget: {finding.message[:-1]}" for finding in fatal if finding.id == "over-budget"]
    if gates.require_kernels and (not_made := unchecked(fatal)):
        result.failures.append(f"--require-kernels is set, and the check could not be made. {not_made[0].message[:-1]}")
    if gates.strict:
        result.failures += [f"--strict is set, and {reason}" for reason in _not_strictly_right(judged)]
    if gates.baseline is not None and isinstance(report, Report):
        _against(gates, report, fatal, result)
    return result


def accuracy(result: Evaluation, max_drop: float | None, baseline: Baseline | None) -> Gated:
    """The checks that an evaluation was asked for. Without them, lost accuracy is still an error."""
    gated, earlier = Gated(), baseline.score if baseline else None
    if result.partial and (max_drop is not None or earlier):
        gated.failures.append("the evaluation was interrupted, so the check of its accuracy could not be made")
        return gated
    if max_drop is not None:
        gated.failures += [found.message[:-1] for found in blocking(result.findings) if found.id == "accuracy-lost"]
    if earlier:
        limit, now = DEFAULT_ACCURACY_DROP if max_drop is None else max_drop, result.top1["lowered"] or 0
        if (fall := round(100 * (earlier.top1 - now), 6)) > limit:
            gated.failures.append(
                f"top-1 fell by {fall:.4g} points, from the baseline's {earlier.top1:.2%} to {now:.2%}, and "
                f"--max-accuracy-drop is {limit:g}"
            )
        if earlier.samples != result.samples:
            gated.notes.append(f"The baseline's score is on {earlier.samples:,} samples, not {result.samples:,}.")
    return gated


def _not_strictly_right(judged: Result) -> Iterator[str]:
    for finding in judged.findings or ():
        if finding.id == NOT_CHECKED and not finding.allowed:
            yield f"a check could not be made. {finding.message[:-1]}"
        elif blocking([finding]):
            yield f"there is the error {_named(finding)}"
    if isinstance(judged, Run) and NOT_CHECKED not in ids_of(judged.findings):
        yield from (f"there is no verdict: {gap}" for gap in judged.gaps)


def _limits(gates: Gates, report: Report | Inspection) -> Iterator[str]:
    cpu_ops = report.cpu_ops if isinstance(report, Report) else ()
    work = comparison.listed(cpu_ops)
    if gates.max_delegates is not None and report.delegate_call_sites > gates.max_delegates:
        cause = f"; on the CPU: {work}" if work else ""
        yield f"{report.delegate_call_sites} delegate calls, but --max-delegates is {gates.max_delegates}{cause}"
    if gates.max_cpu_ops is not None and len(cpu_ops) > gates.max_cpu_ops:
        yield f"{len(cpu_ops)} CPU operators, but --max-cpu-ops is {gates.max_cpu_ops}: {work}"
    if gates.require_kernels:
        if report.missing_kernels:
            yield f"--require-kernels is set, and there is no kernel for {', '.join(report.missing_kernels)}"
        refused = {trial.op for trial in report.runtime_trials or () if trial.state == "refused"}
        if refused := refused - set(report.missing_kernels):
            yield f"--require-kernels is set, and ExecuTorch's runtime refuses {', '.join(sorted(refused))}"


def _named(finding: Finding) -> str:
    return finding.id + (f" in {finding.module}" if finding.module else "")


def _against(gates: Gates, report: Report, fatal: list[Finding], result: Gated) -> None:
    baseline, findings = gates.baseline.report, gates.baseline.findings
    before, now = baseline.provenance, report.provenance
    if before.target.split("-")[1] != now.target.split("-")[1]:
        result.could_not_compare(f"It is for {before.target}, whose family supports other operators.")
        return
    if added := comparison.new_cpu_ops(baseline, report):
        result.failures.append(f"new on the CPU since the baseline: {comparison.listed(added)}")
    if findings is None:
        result.notes.append("The baseline is from before findings existed, so only missing kernels were compared.")
        if kernels := [op for op in report.missing_kernels if op not in baseline.missing_kernels]:
            result.failures.append(f"newly without a kernel since the baseline: {', '.join(kernels)}")
    else:
        known = {_named(finding) for finding in errors(findings)}
        result.failures += [f"a new error since the baseline: {_named(f)}" for f in fatal if _named(f) not in known]
    _time_against(baseline, report, DEFAULT_SLOWDOWN if gates.max_slowdown is None else gates.max_slowdown, result)


def _time_against(baseline: Report, report: Report, percent: float, result: Gated) -> None:
    if not comparison.same_system(baseline, report):
        about = baseline.provenance
        result.could_not_compare(
            f"It is for another system ({about.target}, {about.system_config}, {about.memory_mode}), so times were "
            "not compared."
        )
        return
    (baseline, report), older = correction.comparable([timing.at(baseline, report.cpu_mhz), report])
    if older:
        result.notes.append(older)
    if baseline.total_ms is None or report.total_ms is None:
        result.notes.append(
            "The baseline is from before the CPU's time was measured, so only NPU cycles were compared."
        )
        if not baseline.regions:
            result.could_not_compare("It has no NPU region either, so no times were compared.")
            return
        what, before, now = "the NPU's cycles", float(baseline.cycles), float(report.cycles)
        figures = f"{baseline.cycles:,} to {report.cycles:,}"
    else:
        if report.unpriced_ops:
            result.notes.append(f"The times that were compared leave out {', '.join(report.unpriced_ops)}.")
        what, before, now = "the total time", baseline.total_ms, report.total_ms
        figures = f"{timing.total(baseline)} to {timing.total(report)}"
    if now <= before * (1 + percent / 100):
        return
    if unknown := [op for op in baseline.unpriced_ops or () if op not in (report.unpriced_ops or ())]:
        result.could_not_compare(f"Its total leaves out {', '.join(unknown)}, so times were not compared.")
    else:
        rise = f" ({now / before - 1:+.0%})" if before else ""
        cause = comparison.largest_change_in_time(baseline, report).rstrip(".")
        result.failures.append(f"{what} went from {figures}{rise}, and --max-slowdown is {percent:g}%. {cause}")
