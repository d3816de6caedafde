"""Applying a CI job's checks to a finished report. A failure says what changed, and in which module."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ..results.evaluation import Evaluation
from ..results.findings import Finding, errors, unchecked
from ..results.inspection import Inspection
from ..results.report import Report
from ..settings.request import DEFAULT_SLOWDOWN, Gates
from ..support.errors import DamagedFile, LabError
from ..support.files import StrPath
from . import comparison, correction, timing


@dataclass
class Gated:
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was not compared, and why

    def could_not_compare(self, why: str, strict: bool) -> None:
        if strict:
            self.failures.append(f"--strict is set, and the baseline cannot be compared. {why} Save a new baseline")
        else:
            self.notes.append(why)


def with_baseline_open(gates: Gates) -> Gates:
    """Before the slow work, so that a wrong path is reported at once."""
    if gates.baseline is None or isinstance(gates.baseline, Report):
        return gates
    return dataclasses.replace(gates, baseline=_opened(gates.baseline))


def _opened(path: StrPath) -> Report:
    try:
        return Report.load(path)
    except DamagedFile as error:
        raise LabError(
            f"The baseline `{path}` is {'empty' if error.is_empty else 'damaged'}, as `> baseline.json` leaves it when "
            "the build fails or is stopped. Restore it, or save it again from a build that works, with `lower --json`."
        ) from error


def applied(gates: Gates, report: Report | Inspection, findings: Iterable[Finding] | None) -> Gated:
    """`findings` are the report's, or those of a run of it."""
    fatal = errors(findings)
    result = Gated(list(_limits(gates, report)))
    result.failures += [f"--sram-budget: {finding.message[:-1]}" for finding in fatal if finding.id == "over-budget"]
    not_made = unchecked(fatal)
    for flag, is_set in (("--strict", gates.strict), ("--require-kernels", gates.require_kernels)):
        if is_set and not_made:
            result.failures.append(f"{flag} is set, and the check could not be made. {not_made[0].message[:-1]}")
    if gates.strict:
        others = (finding for finding in fatal if finding not in not_made)
        result.failures += [f"--strict is set, and there is the error {_named(finding)}" for finding in others]
    if gates.baseline is not None and isinstance(report, Report):
        _against(gates, report, fatal, result)
        _time_against(gates, report, result)
    return result


def accuracy(result: Evaluation, max_drop: float | None) -> list[str]:
    if max_drop is None:
        return []
    if result.partial:
        return ["--max-accuracy-drop is set, and the evaluation was interrupted, so the check could not be made"]
    if (result.points_lost or 0) <= max_drop:
        return []
    return [
        f"top-1 fell by {result.points_lost:.4g} points, from FP32's {result.top1['fp32']:.2%} to "
        f"{result.top1['lowered']:.2%}, and --max-accuracy-drop is {max_drop:g}"
    ]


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
    baseline = gates.baseline
    before, now = baseline.provenance, report.provenance
    if before.target.split("-")[1] != now.target.split("-")[1]:
        result.could_not_compare(
            f"The baseline is for {before.target}, whose family supports other operators, so neither CPU operators "
            "nor findings were compared.",
            gates.strict,
        )
        return
    if added := comparison.new_cpu_ops(baseline, report):
        result.failures.append(f"new on the CPU since the baseline: {comparison.listed(added)}")
    if baseline.findings is None:
        result.notes.append("The baseline is from before findings existed, so only missing kernels were compared.")
        if kernels := [op for op in report.missing_kernels if op not in baseline.missing_kernels]:
            result.failures.append(f"newly without a kernel since the baseline: {', '.join(kernels)}")
        return
    known = {_named(finding) for finding in errors(baseline.findings)}
    result.failures += [f"a new error since the baseline: {_named(f)}" for f in fatal if _named(f) not in known]


def _time_against(gates: Gates, report: Report, result: Gated) -> None:
    baseline, percent = gates.baseline, DEFAULT_SLOWDOWN if gates.max_slowdown is None else gates.max_slowdown
    if not comparison.same_system(baseline, report):
        about = baseline.provenance
        result.could_not_compare(
            f"The baseline is for another system ({about.target}, {about.system_config}, {about.memory_mode}), so "
            "times were not compared.",
            gates.strict,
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
            result.could_not_compare("It has no NPU region either, so no times were compared.", gates.strict)
            return
        what, before, now = "the NPU's cycles", float(baseline.cycles), float(report.cycles)
        figures = f"{baseline.cycles:,} to {report.cycles:,}"
    elif unknown := [op for op in baseline.unpriced_ops or () if op not in (report.unpriced_ops or ())]:
        why = f"The baseline's total leaves out {', '.join(unknown)}, so times were not compared."
        result.could_not_compare(why, gates.strict)
        return
    else:
        if report.unpriced_ops:
            result.notes.append(f"The times that were compared leave out {', '.join(report.unpriced_ops)}.")
        what, before, now = "the total time", baseline.total_ms, report.total_ms
        figures = f"{timing.total(baseline)} to {timing.total(report)}"
    if now > before * (1 + percent / 100):
        rise = f" ({now / before - 1:+.0%})" if before else ""
        cause = comparison.largest_change_in_time(baseline, report).rstrip(".")
        result.failures.append(f"{what} went from {figures}{rise}, and --max-slowdown is {percent:g}%. {cause}")
