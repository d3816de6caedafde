"""What a study of calibration data found."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Trial:
    """One way to calibrate, and the converted INT8 model's score on data kept apart from it."""

    calibration: str
    score: float


@dataclass(frozen=True, repr=False)
class Study:
    subject: str
    measure: str
    fp32_score: float
    trials: dict[str, Trial]
    untrained: bool = False
    cached: bool = False

    def __repr__(self) -> str:
        return f"<Study of {self.subject}>"
