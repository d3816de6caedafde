"""What a run on this computer found."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import msgspec
import numpy as np

from ..support.errors import LabError
from ..support.words import counted
from .agreement import Agreement, percent
from .findings import NOT_CHECKED, Finding, allowing, blocking, errors, ids_of, ranked
from .inspection import Inspection
from .provenance import ImageSteps
from .report import FORMAT, Report
from .study import LayerError, LayerStudy

SCOPE = (
    "Nothing here says how long it would take, and this reading of the commands has never been compared with a chip."
)

# The errors that a run's own numbers show. With any other, those may well agree.
_IN_THE_NUMBERS = {"disagrees", "commands-differ", "poor-quantization", "collapsed-output", "model-changed"}


@dataclass(frozen=True)
class Label:
    label: str
    probability: float | None  # None for integers of unknown scale
    value: float | None = None  # the output itself

    def chance(self, decimals: int = 0) -> str:
        return "" if self.probability is None else f"{self.probability:.{decimals}%}"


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

    Of a program that came without its source, there is only the last, and `report` is what `check` found.
    """

    report: Report | Inspection
    input: str
    outcome: Outcome
    cached: bool
    picture: bytes | None  # what the model saw, as a JPEG
    inputs: tuple[np.ndarray, ...] = field(compare=False)
    outputs: tuple[np.ndarray, ...] = field(compare=False)
    labels: tuple[str, ...] | None = None
    layers: LayerStudy | None = None  # if it was asked for
    preprocessing: ImageSteps | None = None  # if the input was an image
    allow: tuple[str, ...] = ()  # the ids of the errors that the user accepts

    def __repr__(self) -> str:
        return f"<Run of {self.report.name} on {self.input}>"

    @property
    def build(self) -> Report:
        """The report, for what needs more than a bare program tells."""
        if not isinstance(self.report, Report):
            raise LabError(f"{self.report.name} came without its source, and this needs a build. Give the model.")
        return self.report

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
        """What stands between this run and a pass, apart from its errors."""
        gaps = []
        if not isinstance(self.report, Report):
            gaps.append("without its source, there is nothing to compare the program's numbers with")
        elif self.report.provenance.uncalibrated:
            gaps.append("the program was built with no calibration data, so this says nothing of other inputs")
        if NOT_CHECKED in ids_of(self.findings):
            gaps.append(f"something was not checked, as the finding `{NOT_CHECKED}` says")
        elif self.outcome.stood_in and not errors(self.findings):
            gaps.append("PyTorch stood in for a CPU step, so ExecuTorch's own kernel was not checked")
        return gaps

    @property
    def commands_match_tosa(self) -> bool | None:
        return self.outcome.commands_match_tosa

    @property
    def untrained(self) -> bool:
        return isinstance(self.report, Report) and self.report.provenance.untrained

    @property
    def layer_errors(self) -> tuple[LayerError, ...] | None:
        return self.layers.layer_errors if self.layers else None

    @property
    def worst_module(self) -> str | None:
        return self.layers.worst_module if self.layers else None

    def conclusion(self) -> str:
        """The verdict in words."""
        if self.verdict is None:
            return f"No verdict: {'; and '.join(self.gaps)}."
        if self.verdict == "pass":
            warnings = sum(finding.severity == "warning" for finding in self.findings)
            return f"Verdict: pass, with {counted(warnings, 'warning')} to read." if warnings else "Verdict: pass."
        ids = ids_of(errors(self.findings))
        failed = f"Verdict: fail ({', '.join(ids)})."
        if not blocking(self.findings):
            return f"{failed} You have accepted that with --allow."
        if _IN_THE_NUMBERS.intersection(ids) or not self.agreements():
            return failed
        if ids == [NOT_CHECKED]:
            return f"{failed} The numbers agree here, but whether a device would get them could not be checked."
        return f"{failed} The numbers agree here, but that does not make the program right on a device."

    def where_it_ran(self) -> str:
        if not self.outputs:
            return "The program did not run, so it has no outputs."
        ops = ", ".join(f"`{op}`" for op in self.outcome.stood_in)
        exception = f", except that PyTorch stood in for {ops}" if ops else ""
        parts = []
        if self.report.runtime_trials:
            parts.append(f"The CPU's steps ran in ExecuTorch's own runtime{exception}.")
        if self.report.regions:
            parts += self._where_the_regions_ran()
        if self.outcome.vs_int8 and (self.outcome.vs_int8.relative_error or 0) > 0.02 and self.outcome.nudged_error:
            parts.append(
                "Rounding a few values the other way moves this model's results by "
                f"{percent(self.outcome.nudged_error)}, and the verdict allows for that."
            )
        return " ".join(parts)

    def _where_the_regions_ran(self) -> list[str]:
        from_tosa = ", ".join(map(str, self.outcome.from_tosa))
        if from_tosa:
            which = f"Region {from_tosa}" if len(self.outcome.from_tosa) == 1 else f"Regions {from_tosa}"
            said = f"{which} ran in Arm's TOSA reference model, because Vela's commands could not be run as they are."
            if len(self.outcome.from_tosa) == len(self.report.regions):
                return [said]
            return [said, "The others ran from Vela's commands, in this tool's executor.", SCOPE]
        comparisons = {
            True: ", and gave exactly what its TOSA gives in Arm's reference model",
            False: ", and not every one gave what its TOSA gives",
            None: "",
        }
        compared = comparisons[self.commands_match_tosa]
        return [f"Each NPU region ran from Vela's commands, in this tool's executor{compared}.", SCOPE]

    def agreements(self) -> dict[str, Agreement]:
        pairs = {
            "Lowered program against converted INT8": self.outcome.vs_int8,
            "Lowered program against FP32": self.outcome.vs_fp32,
            "Converted INT8 against FP32": self.outcome.int8_vs_fp32,
        }
        is_wide = isinstance(self.report, Report) and self.report.provenance.activations == "int16"
        kind = "16-bit" if is_wide else "INT8"
        return {name.replace("INT8", kind): agreement for name, agreement in pairs.items() if agreement}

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
