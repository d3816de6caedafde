"""What is wrong with a build or a run. docs/findings.md lists the ids."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Literal, get_args

Severity = Literal["error", "warning", "note"]
NOT_CHECKED = "not-checked"
ERROR_IDS = (
    *("missing-kernel", "kernel-refused", "interface-mismatch", "incomplete-region", "device-refuses"),
    *("bad-commands", "writes-constants", "over-budget", NOT_CHECKED),
    *("model-changed", "integers-quantized", "training-mode", "flat-calibration"),
    *("disagrees", "commands-differ", "poor-quantization", "collapsed-output", "accuracy-lost", "at-chance"),
)


@dataclass(frozen=True)
class Finding:
    """An error means that the program is wrong, or will not load. A warning never does.

    The one exception is NOT_CHECKED, which as an error means that this computer could not find out.
    """

    id: str
    severity: Severity
    message: str  # what is wrong, where, and what to do
    module: str | None = None
    allowed: bool = False  # an error that the user has accepted, with --allow

    @property
    def grade(self) -> str:
        return "allowed error" if self.allowed else self.severity

    def __str__(self) -> str:
        return f"{self.grade.capitalize()} ({self.id}): {self.message}"


def ranked(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Each one once, the gravest first."""
    return tuple(sorted(dict.fromkeys(findings), key=lambda finding: get_args(Severity).index(finding.severity)))


def allowing(ids: Collection[str], findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The same findings, with the errors of these ids marked as allowed."""
    return tuple(
        replace(finding, allowed=True) if finding.severity == "error" and finding.id in ids else finding
        for finding in findings
    )


def errors(findings: Iterable[Finding] | None) -> list[Finding]:
    """Allowed or not."""
    return [finding for finding in findings or () if finding.severity == "error"]


def blocking(findings: Iterable[Finding] | None) -> list[Finding]:
    """The errors that were not allowed."""
    return [finding for finding in errors(findings) if not finding.allowed]


def ids_of(findings: Iterable[Finding] | None) -> list[str]:
    return list(dict.fromkeys(finding.id for finding in findings or ()))


def unchecked(findings: Iterable[Finding] | None) -> list[Finding]:
    """The checks that failed for a fault of this computer. Another try may go better, so no cache keeps them."""
    return [finding for finding in errors(findings) if finding.id == NOT_CHECKED]
