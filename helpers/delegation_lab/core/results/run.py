"""What a run on this computer found."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec
import numpy as np

from ..state import Links
from .agreement import Agreement
from .findings import NOT_CHECKED, Finding, allowing, errors, ids_of, ranked
from .provenance import ImageSteps
from .report import FORMAT, Report
from .study import LayerError, LayerStudy


@dataclass(frozen=True)
class Label:
    label: str
    probability: float | None  # None for integers of unknown scale
    value: float | None = None  # the output itself


def top5(outputs: Sequence[np.ndarray], labels: Sequence[str] | None) -> tuple[Label, ...]:
    """For the first item of the first output that has a score for each label."""
    scores = next((y for y in outputs if labels and are_scores(y.shape, len(labels))), None)
    if scores is None or labels is None:
        return ()
    given = scores.reshape(-1, len(labels))[0]
    values = given.astype(np.float64)
    if values.min() < 0 or abs(values.sum() - 1) >= 0.05:  # logits, not probabilities
        values = np.exp(values - values.max())
        values /= values.sum()
    return tuple(
        Label(labels[index], float(values[index]) if given.dtype.kind == "f" else None, float(given[index]))
        for index in np.argsort(-given.astype(np.float64), kind="stable")[:5]
    )


def indices_as_labels(outputs: Sequence[np.ndarray]) -> tuple[str, ...] | None:
    """For the first output that could be one score for each class."""
    scores = (y for y in outputs if y.size > 1 and y.dtype.kind in "fiu" and are_scores(y.shape, y.size))
    return next((tuple(map(str, range(y.size))) for y in scores), None)


def are_scores(shape: Sequence[int], classes: int) -> bool:
    return tuple(shape) == (classes,) or (len(shape) > 1 and shape[1] == classes == math.prod(shape[1:]))


@dataclass(frozen=True)
class Outcome:
    """What the lowered program computed, against the two models that it came from."""

    findings: tuple[Finding, ...]
    vs_fp32: Agreement | None = None  # None for a model that came quantized
    vs_int8: Agreement | None = None  # None for an FP32 build
    int8_vs_fp32: Agreement | None = None
    top5: dict[str, tuple[Label, ...]] = field(default_factory=dict)  # for "fp32", "int8" and "lowered"
    stood_in: tuple[str, ...] = ()  # the CPU operators that ran in PyTorch, because ExecuTorch's runtime would not
    nudged_cosine: float | None = None  # the converted model against itself, with its roundings nudged
    nudged_error: float | None = None
    commands_match_tosa: bool | None = None  # None unless every region was tried both ways
    from_tosa: tuple[int, ...] = ()  # the regions whose commands could not be run
    unlike_calibration: bool = False  # an input is far larger or far smaller than the calibration data


@dataclass(frozen=True, repr=False)
class Run:
    """One input, run through the FP32 model, the converted INT8 model and the lowered program.

    Of a program that came without its source, there is only the last.
    """

    report: Report
    input: str
    outcome: Outcome
    cached: bool
    picture: bytes | None  # what the model saw, as a JPEG
    inputs: tuple[np.ndarray, ...] = field(compare=False)
    outputs: tuple[np.ndarray, ...] = field(compare=False)
    labels: tuple[str, ...] | None = None
    layers: LayerStudy | None = None  # if it was asked for
    preprocessing: ImageSteps | None = None  # if the input was an image
    state: Links = ()  # with any, `inputs` are a sequence, and each output has a time axis
    allow: tuple[str, ...] = ()  # the ids of the errors that the user accepts

    def __repr__(self) -> str:
        return f"<Run of {self.report.name} on {self.input}>"

    @property
    def relative_error(self) -> float | None:
        """Of the lowered program against FP32, for the worst output."""
        return self.outcome.vs_fp32.relative_error if self.outcome.vs_fp32 else None

    @property
    def cosine_vs_fp32(self) -> float | None:
        return self.outcome.vs_fp32.cosine if self.outcome.vs_fp32 else None

    @property
    def cosine_vs_int8(self) -> float | None:
        return self.outcome.vs_int8.cosine if self.outcome.vs_int8 else None

    @property
    def top5(self) -> tuple[Label, ...]:
        return self.outcome.top5.get("lowered", ())

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The build's, and the run's own."""
        return ranked(allowing(self.allow, [*(self.report.findings or ()), *self.outcome.findings]))

    @property
    def verdict(self) -> Literal["pass", "fail"] | None:
        """A pass is earned: with no error, the verdict is None for as long as anything is not checked."""
        if errors(self.findings):
            return "fail"
        return None if self.gaps else "pass"

    @property
    def gaps(self) -> list[str]:
        """What stands between this run and a pass, apart from its errors. `words.GAPS` describes each."""
        source = self.report.source
        applies = {
            "no-source": source is None,
            "uncalibrated": source and source.provenance.uncalibrated,
            NOT_CHECKED: NOT_CHECKED in ids_of(self.findings),
            "stood-in": self.outcome.stood_in and not errors(self.findings),
        }
        return [gap for gap, is_so in applies.items() if is_so]

    @property
    def commands_match_tosa(self) -> bool | None:
        return self.outcome.commands_match_tosa

    @property
    def untrained(self) -> bool:
        return self.report.source is not None and self.report.provenance.untrained

    @property
    def layer_errors(self) -> tuple[LayerError, ...] | None:
        return self.layers.layer_errors if self.layers else None

    @property
    def worst_module(self) -> str | None:
        return self.layers.worst_module if self.layers else None

    def to_json(self) -> str:
        added: dict[str, object] = {
            "verdict": self.verdict,
            "findings": self.findings,
            "input": self.input,
            "preprocessing": self.preprocessing,
            "relative_error": self.relative_error,
            "cosine_vs_int8": self.cosine_vs_int8,
            "cosine_vs_fp32": self.cosine_vs_fp32,
            "commands_match_tosa": self.commands_match_tosa,
            "top5": self.top5,
            "run": self.outcome,
            "run_cached": self.cached,
        }
        if self.layers:
            added |= {"layer_errors": self.layer_errors, "worst_module": self.worst_module}
        report = json.loads(self.report.to_json())
        return json.dumps({"format": FORMAT, **report, **msgspec.to_builtins(added)}, indent=1)
