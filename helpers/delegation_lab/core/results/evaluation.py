"""What an evaluation on a set of samples found."""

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
class Measure:
    """How a metric's scores are read."""

    name: str
    usual_drop: float  # the points that the lowered program may lose
    worsened: str = "fell"
    is_a_share: bool = False

    def roughly(self, score: float) -> str:
        return f"{score:.1%}" if self.is_a_share else f"{score:.4g}"

    def exactly(self, score: float) -> str:
        return f"{score:.2%}" if self.is_a_share else f"{score:.4g}"


MEASURES = {
    "top1": Measure("top-1", 5, is_a_share=True),
    "auc": Measure("AUC", 2),
    "mae": Measure("mean absolute error", 10, worsened="rose"),
}


def measure_of(metric: str) -> Measure:
    return MEASURES.get(metric) or Measure(f"score by {metric}", 5)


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
    samples: int  # those that were scored
    rows: int  # the answers that were scored: one for each sample, or for each of its frames
    has_labels: bool  # otherwise the first version's answers stood for them
    metric: str
    score: dict[str, float]  # for each of WAYS that ran
    points_per_unit: float  # of the score. It is negative if a lower score is better.
    errors: dict[str, float | None]  # each later version's relative error against the first, for its worst output
    drift: dict[str, tuple[float | None, ...]]  # for sequences: the same, for each frame
    curves: dict[str, tuple[tuple[float, float], ...]]  # the points of each version's picture
    classes: tuple[ClassScore, ...]  # for top-1: those that have samples
    class_names: dict[int, str]
    changed: tuple[ChangedSample, ...] | None  # None without top-1 and an FP32 model
    worst: tuple[tuple[ChangedSample, bytes | None], ...]  # the gravest of those, with a JPEG if it is a picture
    damaged: tuple[str, ...]
    stood_in: tuple[str, ...]  # the CPU operators that ran in PyTorch
    from_tosa: tuple[int, ...]  # the regions whose commands could not be run
    findings: tuple[Finding, ...]
    preprocessing: ImageSteps | None  # if the samples were images

    def points_between(self, before: float, after: float) -> float:
        """Positive if `after` is worse."""
        return round((before - after) * self.points_per_unit, 6)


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
        return self.scores.samples

    @property
    def partial(self) -> bool:
        return self.scores.partial

    @property
    def metric(self) -> str:
        return self.scores.metric

    @property
    def measure(self) -> Measure:
        return measure_of(self.metric)

    @property
    def score(self) -> dict[str, float | None]:
        return {way: self.scores.score.get(way) for way in WAYS}

    @property
    def right(self) -> dict[str, int]:
        """Empty unless the metric is top-1."""
        classes = self.scores.classes
        return {way: sum(score.right[way] for score in classes) for way in self.scores.score if classes}

    @property
    def top1(self) -> dict[str, float | None]:
        return self.score if self.metric == "top1" else dict.fromkeys(WAYS)

    @property
    def changed(self) -> tuple[ChangedSample, ...] | None:
        return self.scores.changed

    @property
    def points_lost(self) -> float | None:
        """From FP32 to the lowered program."""
        score = self.scores.score
        return self.points_between(score["fp32"], score["lowered"]) if "fp32" in score else None

    def points_between(self, before: float, after: float) -> float:
        return self.scores.points_between(before, after)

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
            "has_labels": self.scores.has_labels,
            "metric": self.metric,
            "score": self.score,
            "relative_error": self.scores.errors.get("lowered"),
            "drift": self.scores.drift.get("lowered"),
            "top1": self.top1,
            "top1_interval": {way: interval(right[way], self.scores.rows) if way in right else None for way in WAYS},
            "changed": self.changed,
            "classes": [vars(score) | {"name": self.class_name(score.index)} for score in self.scores.classes],
            "damaged": self.scores.damaged,
        }
        report = json.loads(self.report.to_json())
        return json.dumps({"format": FORMAT, **report, **msgspec.to_builtins(added)}, indent=1)
