"""The checks that a CI job asks for, applied to a finished result. A failure says what changed, and in which module."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence

from ..core import data_options
from ..core.errors import CheckFailed, LabError
from ..core.request import DEFAULT_SLOWDOWN, Gates, Keywords, Request
from ..core.results.evaluation import Evaluation
from ..core.results.findings import NOT_CHECKED, blocking, ids_of, unchecked
from ..core.results.report import Report
from ..core.results.run import Run
from ..core.words import GAPS, cpu_ops_by_module, total_time
from . import baselines
from .baselines import Baseline, Gated
from .concerns import HOW_TO_CALIBRATE

Result = Report | Run | Evaluation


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


def check_all(request: Request, judged: Sequence[Result]) -> Gated:
    outcomes = [_applied(request.gates, result) for result in judged]
    failures = dict.fromkeys(failure for outcome in outcomes for failure in outcome.failures)
    return Gated(list(failures), list(dict.fromkeys(note for outcome in outcomes for note in outcome.notes)))


def enforce(outcome: Gated, result: object) -> None:
    if outcome.failures:
        raise CheckFailed(outcome.failures, result)


def _applied(gates: Gates, judged: Result) -> Gated:
    report = judged.report if isinstance(judged, Run | Evaluation) else judged
    fatal = blocking(judged.findings)
    result = Gated(list(_limits(gates, report)))
    result.failures += [f"--sram-budget: {finding.message[:-1]}" for finding in fatal if finding.id == "over-budget"]
    if gates.require_kernels and (not_made := unchecked(fatal)):
        result.failures.append(f"--require-kernels is set, and the check could not be made. {not_made[0].message[:-1]}")
    if gates.strict:
        result.failures += [f"--strict is set, and {reason}" for reason in _not_strictly_right(judged)]
    if gates.baseline is not None:
        percent = DEFAULT_SLOWDOWN if gates.max_slowdown is None else gates.max_slowdown
        baselines.compare(gates.baseline, report, fatal, percent, result)
    return result


def accuracy(result: Evaluation, max_drop: float | None, required: float | None, baseline: Baseline | None) -> Gated:
    """The checks that an evaluation was asked for. Without them, lost accuracy is still an error."""
    gated, earlier = Gated(), baseline.score if baseline else None
    if result.partial and (max_drop is not None or required is not None or earlier):
        gated.failures.append("the evaluation was interrupted, so the check of its accuracy could not be made")
        return gated
    measure, now = result.measure, result.scores.score["lowered"]
    if max_drop is not None:
        gated.failures += [found.message[:-1] for found in blocking(result.findings) if found.id == "accuracy-lost"]
    if required is not None and result.points_between(required, now) > 0:
        gated.failures.append(f"the lowered program's {measure.name} is {now:.4g}, and --require-score is {required:g}")
    if earlier and earlier.metric != result.metric:
        gated.could_not_compare(f"Its score is by {earlier.metric}, and this one by {result.metric}.")
    elif earlier:
        limit = measure.usual_drop if max_drop is None else max_drop
        if (fall := result.points_between(earlier.value, now)) > limit:
            gated.failures.append(
                f"{measure.name} {measure.worsened} by {fall:.4g} points, from the baseline's "
                f"{measure.exactly(earlier.value)} to {measure.exactly(now)}, and --max-accuracy-drop is {limit:g}"
            )
        if earlier.samples != result.samples:
            gated.notes.append(f"The baseline's score is on {earlier.samples:,} samples, not {result.samples:,}.")
    return gated


def _not_strictly_right(judged: Result) -> Iterator[str]:
    for finding in judged.findings or ():
        if finding.id == NOT_CHECKED and not finding.allowed:
            yield f"a check could not be made. {finding.message[:-1]}"
        elif blocking([finding]):
            yield f"there is the error {finding.label}"
    if isinstance(judged, Run) and NOT_CHECKED not in ids_of(judged.findings):
        yield from (f"there is no verdict: {GAPS[gap]}" for gap in judged.gaps)


def _limits(gates: Gates, report: Report) -> Iterator[str]:
    cpu_ops = report.cpu_ops if report.source else ()
    work = cpu_ops_by_module(cpu_ops)
    if gates.max_delegates is not None and report.delegate_call_sites > gates.max_delegates:
        cause = f"; on the CPU: {work}" if work else ""
        yield f"{report.delegate_call_sites} delegate calls, but --max-delegates is {gates.max_delegates}{cause}"
    if gates.max_cpu_ops is not None and len(cpu_ops) > gates.max_cpu_ops:
        yield f"{len(cpu_ops)} CPU operators, but --max-cpu-ops is {gates.max_cpu_ops}: {work}"
    if gates.max_ms is not None and (report.total_ms or 0) > gates.max_ms:
        yield f"one inference takes {total_time(report)}, but --max-ms is {gates.max_ms:g}"
    elif gates.max_ms is not None and report.unpriced_ops:
        yield f"--max-ms cannot be checked, because the time leaves out {', '.join(report.unpriced_ops)}"
    if gates.require_kernels:
        if report.missing_kernels:
            yield f"--require-kernels is set, and there is no kernel for {', '.join(report.missing_kernels)}"
        refused = {trial.op for trial in report.runtime_trials or () if trial.state == "refused"}
        if refused := refused - set(report.missing_kernels):
            yield f"--require-kernels is set, and ExecuTorch's runtime refuses {', '.join(sorted(refused))}"
