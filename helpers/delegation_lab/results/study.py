"""What a study of calibration data found."""

from __future__ import annotations

import shlex
from dataclasses import dataclass


@dataclass(frozen=True)
class CalibrationTrial:
    """One way to calibrate, and the converted INT8 model's score on data kept apart from it."""

    calibration: str
    score: float


@dataclass(frozen=True, repr=False)
class Study:
    subject: str
    measure: str
    fp32_score: float
    trials: dict[str, CalibrationTrial]
    untrained: bool = False
    cached: bool = False

    def __repr__(self) -> str:
        return f"<Study of {self.subject}>"


@dataclass(frozen=True)
class LayerError:
    """Signal-to-noise ratios, in decibels. Higher is better, and 6 dB is one bit."""

    module: str
    sqnr_db: float  # at its own output, with every activation up to there quantized
    alone_db: float  # at the model's output, with only this module's activations quantized
    readers: tuple[str, ...]  # the modules that take its result


@dataclass(frozen=True, repr=False)
class LayerStudy:
    subject: str
    layer_errors: tuple[LayerError, ...]  # in execution order
    weights_db: float | None  # at the model's output, with only the weights quantized

    def __repr__(self) -> str:
        return f"<Study of the layers of {self.subject}>"

    @property
    def worst(self) -> LayerError | None:
        return min(self.layer_errors, key=lambda error: error.alone_db, default=None)

    @property
    def worst_module(self) -> str | None:
        return self.worst.module if self.worst else None

    def advice(self) -> str:
        if self.worst is None:
            return "No activation of this model is quantized."
        found = (
            f"Most is lost in `{self.worst.module}`: quantizing its results alone leaves {self.worst.alone_db:.1f} dB."
        )
        if self.weights_db is not None and self.weights_db < self.worst.alone_db:
            found += f" The weights cost more, at {self.weights_db:.1f} dB, and 16-bit activations do not change that."
        # A tensor keeps its 16 bits only if whatever reads it takes 16 bits too.
        names = [name for name in (self.worst.module, *self.worst.readers) if not name.startswith("(")]
        flags = " ".join(f"--int16-module {shlex.quote(name)}" for name in names)
        return f"{found} Try `{'--activations int16' if 'forward' in names or not names else flags}`."
