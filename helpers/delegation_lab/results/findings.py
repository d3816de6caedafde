"""What is wrong with a build or a run. docs/findings.md lists the ids."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

Severity = Literal["error", "warning", "note"]
NOT_CHECKED = "not-checked"


@dataclass(frozen=True)
class Finding:
    """An error means that the program will not load, or will compute something else, on a device.

    The one exception is NOT_CHECKED, which as an error means that this computer could not find out.
    """

    id: str
    severity: Severity
    message: str  # what is wrong, where, and what to do
    module: str | None = None

    def __str__(self) -> str:
        return f"{self.severity.capitalize()} ({self.id}): {self.message}"


def ranked(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Each one once, the gravest first."""
    return tuple(sorted(dict.fromkeys(findings), key=lambda finding: get_args(Severity).index(finding.severity)))


def errors(findings: Iterable[Finding] | None) -> list[Finding]:
    return [finding for finding in findings or () if finding.severity == "error"]


def unchecked(findings: Iterable[Finding] | None) -> list[Finding]:
    """The checks that failed for a fault of this computer. Another try may go better, so no cache keeps them."""
    return [finding for finding in errors(findings) if finding.id == NOT_CHECKED]
