"""How a model is to be built, whatever the chip. Every field is part of the cache key."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Literal

from .errors import LabError, unknown

ACTIVATIONS = ("int8", "int16")
RANGES = ("histogram", "minmax", "average")


@dataclass(frozen=True)
class BuildOptions:
    precision: Literal["int8", "fp32"] = "int8"  # of the weights
    activations: Literal["int8", "int16"] = "int8"
    int16_modules: tuple[str, ...] = ()
    int8_io: bool = False  # the application supplies and takes integers
    channels_last: bool = False  # and it supplies images as NHWC
    equalize: bool = False  # even out the channels' ranges between layers
    ranges: str = "histogram"  # how calibration chooses a tensor's range
    cpu_modules: tuple[str, ...] = ()  # left in floating point

    def __post_init__(self) -> None:
        if self.activations not in ACTIVATIONS:
            raise unknown("type for activations", self.activations, ACTIVATIONS)
        if self.ranges not in RANGES:
            raise unknown("way to choose ranges", self.ranges, RANGES)
        if not self.quantized and (flags := ["--int8-io"] if self.int8_io else self.cures):
            raise LabError(f"--fp32 quantizes nothing. Leave it out, or leave out {flags[0]}.")
        if both := set(self.int16_modules) & set(self.cpu_modules):
            raise LabError(f"`{min(both)}` is named by --int16-module and by --cpu-module. Leave one out.")

    @property
    def quantized(self) -> bool:
        return self.precision != "fp32"

    @property
    def cures(self) -> list[str]:
        """The flags that change how the model is quantized, as arguments of a command."""
        flags = ["--equalize"] if self.equalize else []
        if self.ranges != "histogram":
            flags += ["--ranges", self.ranges]
        if self.activations == "int16":
            flags += ["--activations", "int16"]
        for flag, names in (("--int16-module", self.int16_modules), ("--cpu-module", self.cpu_modules)):
            flags += [word for name in names for word in (flag, name)]
        return flags

    def before_lowering(self) -> BuildOptions:
        """Without the options that are known not to change the quantized graph."""
        return dataclasses.replace(self, int8_io=False)
