"""What a repair did."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

import msgspec

from ..support.words import counted
from .advice import Advice
from .findings import Finding, errors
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

    def conclusion(self) -> str:
        counts = {"error": len(errors(self.findings)), "CPU operator": len(self.after.cpu_ops)}
        left = [counted(count, thing) for thing, count in counts.items() if count]
        rest = f"Left: {' and '.join(left)}." if left else "No error and no model work on the CPU is left."
        if self.changed:
            kept = sum(rewrite.applied for rewrite in self.rewrites)
            return f"Kept {kept} of {counted(len(self.rewrites), 'rewrite')}. {rest}"
        if not left:
            return "Nothing to repair: there is no error, and no model work on the CPU. The model is unchanged."
        if self.after.provenance.already_quantized:
            return f"The model is unchanged: it came quantized, and the rules need the float model. {rest}"
        return f"The model is unchanged: {'no rewrite paid' if self.rewrites else 'no exact rewrite is known'}. {rest}"

    def to_json(self) -> str:
        names = ("rewrites", "advice", "pt2_path", "cosine_before", "cosine_after", "build_error", "cached")
        reports = {"before": self.before, "after": self.after}
        return json.dumps(
            {
                "format": FORMAT,
                "conclusion": self.conclusion(),
                **msgspec.to_builtins({name: getattr(self, name) for name in names}),
                **{name: report and json.loads(report.to_json()) for name, report in reports.items()},
            },
            indent=1,
        )
