"""Whether a program will run: its findings, and what ExecuTorch's runtime made of its CPU steps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import msgspec

from ..core.results.evaluation import Evaluation
from ..core.results.findings import Finding
from ..core.results.report import Report
from ..core.results.run import Run
from ..core.words import counted
from . import markup
from .labels import as_reports, distinct_names
from .markup import Piece, View


def findings(result: Report | Run | Evaluation) -> View:
    """What is wrong with a build, a run or a checked program, where, and what to do."""
    if isinstance(result, Run | Evaluation):
        body = listed(result.findings, heading(result))
    else:
        body = of_reports(as_reports([result]))
    return View(body, msgspec.to_builtins(result.findings or ()))


def of_reports(reports: Sequence[Report]) -> Piece:
    if len(reports) == 1 or all(report.findings == () for report in reports):
        body = listed(reports[0].findings or (), heading(reports[0]))
    else:
        named = zip(distinct_names(reports), reports, strict=True)
        body = markup.join(listed(report.findings or (), f"{name}. {heading(report)}") for name, report in named)
    return body + markup.join(map(markup.note, dict.fromkeys(map(_what_was_checked, reports))))


def listed(found: Sequence[Finding], title: str) -> Piece:
    text = "\n".join([title, *(f"  {finding}" for finding in found)])
    return Piece(markup.render("findings.html", findings=found, heading=title), text)


def heading(result: Report | Run | Evaluation) -> str:
    """It says what an empty list does and does not mean."""
    if result.findings is None:
        missing = ", ".join(result.missing_kernels) if isinstance(result, Report) else ""
        known = f" It will not run on a stock runtime, which has no kernel for {missing}." if missing else ""
        return f"Findings: not checked, since an earlier release saved this report. Build again to get them.{known}"
    counts = Counter(finding.grade for finding in result.findings)
    return f"Findings: {', '.join(counted(count, grade) for grade, count in counts.items()) or 'none'}."


def _what_was_checked(report: Report) -> str:
    """So that a report which never ran the program does not read as a verdict on its numbers."""
    if report.findings is None:
        return ""
    checked = "the NPU's commands and the CPU's steps"
    if report.source is None:
        return f"Checked: {checked}. Not checked: the numbers that the program gives."
    about = report.provenance
    if about.uncalibrated is None:  # saved before 2.0
        checked = "the CPU's steps and each region's interface"
    elif about.precision != "fp32" and not about.already_quantized:
        checked = f"the model as prepared for quantization, {checked}"
    return f"Checked: {checked}. Not checked: the numbers that the program gives. `run` checks those."


def runtime(result: Report) -> View:
    """Each CPU step, loaded and run in ExecuTorch's own runtime."""
    if not (trials := as_reports([result])[0].runtime_trials):
        return View(markup.paragraph(heading(result) if trials is None else "It has no CPU step."))
    counts = Counter((trial.op, trial.state.replace("-", " ")) for trial in trials)
    rows = [{"CPU step": op, "In ExecuTorch's runtime": state, "Count": n} for (op, state), n in counts.items()]
    body = Piece(markup.render("runtime.html", trials=trials), markup.table(rows).text)
    return View(body, msgspec.to_builtins(trials))
