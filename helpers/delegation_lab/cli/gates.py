"""The checks that a CI job asks for. They are applied to a finished result, and rebuild nothing."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator

from ..results.findings import Finding, errors
from ..results.report import Report

CHECK_FAILED = 3


def failures(args: Namespace, report: Report, findings: Iterable[Finding] | None) -> Iterator[str]:
    if args.max_delegates is not None and report.delegate_call_sites > args.max_delegates:
        yield f"{report.delegate_call_sites} delegate calls, but --max-delegates is {args.max_delegates}"
    if args.require_kernels:
        if report.missing_kernels:
            yield f"--require-kernels is set, and there is no kernel for {', '.join(report.missing_kernels)}"
        refused = {trial.op for trial in report.runtime_trials or () if trial.state == "refused"}
        if refused := refused - set(report.missing_kernels):
            yield f"--require-kernels is set, and ExecuTorch's runtime refuses {', '.join(sorted(refused))}"
    if args.strict:
        for finding in errors(findings):
            yield f"--strict is set, and there is the error {finding.id}" + (
                f" in {finding.module}" if finding.module else ""
            )


def status(failed: Iterable[str]) -> int:
    reasons = list(dict.fromkeys(failed))
    for reason in reasons:
        print(f"check failed: {reason}.", file=sys.stderr)
    return CHECK_FAILED if reasons else 0
