"""What is wrong with a build or a run, and how else a layer could be written. docs/findings.md lists the ids."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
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

    @property
    def label(self) -> str:
        """What tells it from another finding, whatever the figures in its message."""
        return self.id + (f" in {self.module}" if self.module else "")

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


Kind = Literal["exact", "retrain", "application"]
IMPORTS = "import torch\nimport torch.nn.functional as F\nfrom torch import nn\n\n\n"


@dataclass(frozen=True, kw_only=True)
class Advice:
    rule: str
    kind: Kind
    module: str
    line: str | None
    why: str
    code: str  # a module with this layer's own numbers; empty if the advice is to take the layer out
    use: str  # how to put that module in the layer's place

    @property
    def where(self) -> str:
        return f"`{self.module}`" + (f" at {self.line}" if self.line else "")


def code_listing(alike: Sequence[Advice]) -> str:
    """For layers that take the same code. It runs as it stands."""
    uses = "\n".join(dict.fromkeys(f"# {advice.use}" for advice in alike))
    return alike[0].code and f"{IMPORTS}{alike[0].code}\n\n\n{uses}"
