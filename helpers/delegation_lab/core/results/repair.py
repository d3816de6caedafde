"""What a repair did."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

import msgspec

from .findings import Advice, Finding
from .report import FORMAT, Report


@dataclass(frozen=True, kw_only=True)
class Rewrite(Advice):
    """One layer that was in trouble, and the exact rewrite that was tried for it."""

    applied: bool
    reason: str  # why it was kept, or turned down
    largest_error: float | None  # in floating point, over the layer's largest value; None if it is not finite
    other_forms: tuple[str, ...] = ()  # what became of each


@dataclass(frozen=True, repr=False)
class Repair:
    before: Report | None  # None if the model did not build
    after: Report
    rewrites: tuple[Rewrite, ...]
    pt2_path: str
    cosine_before: float | None  # the quantized model against the original in FP32, on calibration samples
    cosine_after: float | None
    build_error: str | None
    cached: bool
    model: Any = field(compare=False)  # the repaired one, to build or run again

    def __repr__(self) -> str:
        return f"<Repair of {(self.before or self.after).name} on {self.after.provenance.target}>"

    @property
    def changed(self) -> bool:
        return any(rewrite.applied for rewrite in self.rewrites)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.after.findings or ()

    @property
    def advice(self) -> tuple[Advice, ...]:
        """The changes that a repair never makes."""
        return tuple(advice for advice in self.after.advice or () if advice.kind != "exact")

    def to_json(self) -> str:
        names = ("rewrites", "advice", "pt2_path", "cosine_before", "cosine_after", "build_error", "cached")
        reports = {"before": self.before, "after": self.after}
        return json.dumps(
            {
                "format": FORMAT,
                **msgspec.to_builtins({name: getattr(self, name) for name in names}),
                **{name: report and json.loads(report.to_json()) for name, report in reports.items()},
            },
            indent=1,
        )
