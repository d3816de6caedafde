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
    makers: tuple[str, ...] = ()  # those before it with no rounding between


@dataclass(frozen=True)
class WiderTrial:
    """The model with 16-bit activations, quantized and run in PyTorch."""

    modules: tuple[str, ...]  # empty for all of them
    gain_db: float  # at the model's output, against FP32
    cosine_before: float | None
    cosine_after: float | None
    helps: bool

    @property
    def flags(self) -> str:
        return " ".join(f"--int16-module {shlex.quote(name)}" for name in self.modules) or "--activations int16"


@dataclass(frozen=True, repr=False)
class LayerStudy:
    subject: str
    layer_errors: tuple[LayerError, ...]  # in execution order
    weights_db: float | None  # at the model's output, with only the weights quantized
    trials: tuple[WiderTrial, ...] = ()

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
        if not self.trials:
            return found
        last = self.trials[-1]
        if not last.helps:
            best = max(trial.gain_db for trial in self.trials)
            return f"{found} 16-bit activations do not help here: tried in PyTorch, they gain {best:.1f} dB at best."
        gain = f"in PyTorch, on this input, that gains {last.gain_db:.1f} dB"
        if last.cosine_before is not None and last.cosine_after is not None:
            gain += f", and takes the cosine against FP32 from {last.cosine_before:.5f} to {last.cosine_after:.5f}"
        return f"{found} Try `{last.flags}`: {gain}."
