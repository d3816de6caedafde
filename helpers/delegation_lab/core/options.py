"""How a model is to be built, whatever the chip. Every field is part of the cache key."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Literal

from .errors import LabError, unknown

ACTIVATIONS = ("int8", "int16")


@dataclass(frozen=True)
class BuildOptions:
    precision: Literal["int8", "fp32"] = "int8"  # of the weights
    activations: Literal["int8", "int16"] = "int8"
    int16_modules: tuple[str, ...] = ()
    int8_io: bool = False  # the application supplies and takes integers
    channels_last: bool = False  # and it supplies images as NHWC

    def __post_init__(self) -> None:
        if self.activations not in ACTIVATIONS:
            raise unknown("type for activations", self.activations, ACTIVATIONS)
        if not self.quantized and (self.int8_io or self.has_int16):
            raise LabError("--fp32 quantizes nothing. Leave it out, or leave out --int8-io and the 16-bit options.")

    @property
    def quantized(self) -> bool:
        return self.precision != "fp32"

    @property
    def has_int16(self) -> bool:
        return self.activations == "int16" or bool(self.int16_modules)

    def before_lowering(self) -> BuildOptions:
        """Without the options that are known not to change the quantized graph."""
        return dataclasses.replace(self, int8_io=False)
