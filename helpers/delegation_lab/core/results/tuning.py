"""What a search for the quickest accurate build found."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

import msgspec

from .evaluation import Measure, measure_of
from .report import FORMAT


@dataclass(frozen=True)
class Screened:
    """A way to quantize, scored in PyTorch."""

    flags: list[str]  # as arguments of a command
    score: float
    points_lost: float
    relative_error: float | None


@dataclass(frozen=True)
class Trial:
    """A way to quantize, built and scored as a lowered program. The figures are None if it did not build or run."""

    flags: list[str]
    keywords: dict[str, Any]  # the same flags, for Python
    score: float | None
    total_ms: float | None
    sram_total_kib: float | None
    keeps_the_score: bool
    failures: tuple[str, ...]  # why it does not pass


@dataclass(frozen=True, repr=False)
class Tuning:
    model: str
    target: str
    data: str
    samples: int
    has_labels: bool
    metric: str
    fp32_score: float
    max_accuracy_drop: float
    screened: tuple[Screened, ...]
    tried: tuple[Trial, ...]
    best: Trial | None  # None if none passes

    def __repr__(self) -> str:
        return f"<Tuning of {self.model} for {self.target}>"

    @property
    def measure(self) -> Measure:
        return measure_of(self.metric)

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **msgspec.to_builtins(self)}, indent=1)
