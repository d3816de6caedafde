"""What a run on this computer found."""

from __future__ import annotations

import json
from dataclasses import dataclass, field

import msgspec
import numpy as np

from .agreement import Agreement
from .report import FORMAT, Report

SCOPE = (
    "This checks the numbers: each NPU region ran in Arm's TOSA reference model, and the CPU operators in "
    "PyTorch. It does not check Vela's command stream, or timing."
)


@dataclass(frozen=True)
class Label:
    label: str
    probability: float


@dataclass(frozen=True)
class Outcome:
    """What the lowered program computed, against the two models that it came from."""

    vs_fp32: Agreement
    vs_int8: Agreement | None  # None for an FP32 build
    int8_vs_fp32: Agreement | None
    top5: dict[str, tuple[Label, ...]]  # for "fp32", "int8" and "lowered"; empty without trained labels


@dataclass(frozen=True, repr=False)
class Run:
    """One input, run through the FP32 model, the converted INT8 model and the lowered program."""

    report: Report
    input: str
    outcome: Outcome
    cached: bool
    picture: bytes | None  # what the model saw, as a JPEG
    inputs: tuple[np.ndarray, ...] = field(compare=False)
    outputs: tuple[np.ndarray, ...] = field(compare=False)

    def __repr__(self) -> str:
        return f"<Run of {self.report.name} on {self.input}>"

    @property
    def cosine_vs_fp32(self) -> float | None:
        return self.outcome.vs_fp32.cosine

    @property
    def cosine_vs_int8(self) -> float | None:
        return self.outcome.vs_int8.cosine if self.outcome.vs_int8 else None

    @property
    def top5(self) -> tuple[Label, ...]:
        return self.outcome.top5.get("lowered", ())

    def agreements(self) -> dict[str, Agreement]:
        pairs = {
            "Lowered program against converted INT8": self.outcome.vs_int8,
            "Lowered program against FP32": self.outcome.vs_fp32,
            "Converted INT8 against FP32": self.outcome.int8_vs_fp32,
        }
        return {name: agreement for name, agreement in pairs.items() if agreement}

    def to_json(self) -> str:
        added = {
            "input": self.input,
            "cosine_vs_int8": self.cosine_vs_int8,
            "cosine_vs_fp32": self.cosine_vs_fp32,
            "top5": self.top5,
            "run": self.outcome,
            "run_cached": self.cached,
        }
        report = json.loads(self.report.to_json())
        return json.dumps({"format": FORMAT, **report, **msgspec.to_builtins(added)}, indent=1)
