"""What a study of calibration data found."""

from __future__ import annotations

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
    function: str | None = None  # if the module is no layer of torch.nn: the function that its forward() calls
    line: str | None = None

    @property
    def place(self) -> str:
        return f"{self.function}() in {self.module}" if self.function else self.module

    @property
    def where(self) -> str:
        return f"`{self.place}`" + (f" at {self.line}" if self.line else "")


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
