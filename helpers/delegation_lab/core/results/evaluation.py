"""What an evaluation on a labelled set found."""

from __future__ import annotations

import json
from dataclasses import dataclass

import msgspec

from .findings import Finding, allowing, ranked
from .provenance import ImageSteps
from .report import FORMAT, Report

WAYS = {"fp32": "FP32", "converted": "Converted model", "lowered": "Lowered program"}


def interval(right: int, samples: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share. Unlike the usual ± formula, it stays honest near 0 and 1."""
    from scipy.stats import binomtest

    low, high = binomtest(right, samples).proportion_ci(method="wilson")
    return float(low), float(high)


@dataclass(frozen=True)
class ClassScore:
    index: int
    samples: int
    right: dict[str, int]  # for each of WAYS that ran


@dataclass(frozen=True)
class ChangedSample:
    """The lowered program's class is not FP32's. Classes are indices."""

    index: int  # its place in the set
    sample: str
    label: int
    fp32: int
    converted: int | None
    lowered: int


@dataclass(frozen=True)
class Scores:
    data: str
    planned: int  # the samples that the set holds
    partial: bool  # it was interrupted
    classes: tuple[ClassScore, ...]  # those that have samples
    class_names: dict[int, str]
    changed: tuple[ChangedSample, ...] | None  # None if there is no FP32 model
    worst: tuple[tuple[ChangedSample, bytes | None], ...]  # the gravest of those, with a JPEG if it is a picture
    damaged: tuple[str, ...]
    stood_in: tuple[str, ...]  # the CPU operators that ran in PyTorch
    from_tosa: tuple[int, ...]  # the regions whose commands could not be run
    findings: tuple[Finding, ...]
    preprocessing: ImageSteps | None  # if the samples were images


@dataclass(frozen=True, repr=False)
class Evaluation:
    """A program's scores on a labelled set, beside those of the models that it came from."""

    report: Report
    scores: Scores
    cached: bool = False
    allow: tuple[str, ...] = ()  # the ids of the errors that the user accepts

    def __repr__(self) -> str:
        return f"<Evaluation of {self.report.name} on {self.scores.data}>"

    @property
    def samples(self) -> int:
        """How many were scored."""
        return sum(score.samples for score in self.scores.classes)

    @property
    def partial(self) -> bool:
        return self.scores.partial

    @property
    def right(self) -> dict[str, int]:
        classes = self.scores.classes
        return {way: sum(score.right[way] for score in classes) for way in classes[0].right}

    @property
    def top1(self) -> dict[str, float | None]:
        right = self.right
        return {way: right[way] / self.samples if way in right else None for way in WAYS}

    @property
    def changed(self) -> tuple[ChangedSample, ...] | None:
        return self.scores.changed

    @property
    def points_lost(self) -> float | None:
        """From FP32 to the lowered program, in percentage points."""
        right = self.right
        return 100 * (right["fp32"] - right["lowered"]) / self.samples if "fp32" in right else None

    @property
    def findings(self) -> tuple[Finding, ...]:
        return ranked(allowing(self.allow, [*self.scores.findings, *(self.report.findings or ())]))

    def class_name(self, index: int) -> str:
        return self.scores.class_names.get(index, str(index))

    def to_json(self) -> str:
        right = self.right
        added = {
            "findings": self.findings,
            "data": self.scores.data,
            "preprocessing": self.scores.preprocessing,
            "samples": self.samples,
            "partial": self.partial,
            "top1": self.top1,
            "top1_interval": {way: interval(right[way], self.samples) if way in right else None for way in WAYS},
            "changed": self.changed,
            "classes": [vars(score) | {"name": self.class_name(score.index)} for score in self.scores.classes],
            "damaged": self.scores.damaged,
        }
        report = json.loads(self.report.to_json())
        return json.dumps({"format": FORMAT, **report, **msgspec.to_builtins(added)}, indent=1)
