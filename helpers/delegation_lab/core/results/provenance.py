"""Where a build came from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from ..words import some_of


@dataclass(frozen=True)
class ImageSteps:
    """How an image becomes the program's input. The application has to do the same."""

    size: tuple[int, int]  # height and width
    resize: int | tuple[int, int] | None  # the shorter side; height and width; or just enough to cover `size`
    interpolation: str
    mean: tuple[float, ...]  # for each channel, of pixels from 0 to 1
    std: tuple[float, ...]

    def __str__(self) -> str:
        size = "{} by {}".format(*self.size)
        if self.resize is None:
            resized = f"resized to cover {size} ({self.interpolation}), with no zoom, and cropped in the centre"
        else:
            to = f"a shorter side of {self.resize}" if isinstance(self.resize, int) else "{} by {}".format(*self.resize)
            resized = f"resized to {to} ({self.interpolation}), and cropped in the centre to {size}"
        mean, std = (" ".join(f"{value:g}" for value in values) for values in (self.mean, self.std))
        colours = "grey" if len(self.mean) == 1 else "RGB"
        return f"{resized}; {colours} from 0 to 1, normalized with mean {mean} and std {std}"


@dataclass(frozen=True)
class Provenance:
    """The settings and versions behind a build."""

    model: str
    weights: str
    untrained: bool
    precision: Literal["int8", "fp32"]
    calibration: str
    target: str
    system_config: str
    memory_mode: str
    versions: dict[str, str]
    key: str
    notes: tuple[str, ...] = ()
    activations: Literal["int8", "int16"] = "int8"
    int16_modules: tuple[str, ...] = ()
    int8_io: bool = False
    channels_last: bool = False
    equalize: bool = False
    ranges: str = "histogram"
    cpu_modules: tuple[str, ...] = ()
    state: tuple[tuple[int, int], ...] = ()  # each is an input, and the output that feeds it on the next call
    already_quantized: bool = False
    vela_ini: str | None = None  # the name of the user's own file
    system_digest: str | None = None  # of what the configuration file says of this system and mode
    optimise: Literal["performance", "size"] = "performance"
    arena_cache_size: int | None = None
    has_dram: bool | None = None
    weights_in_sram: bool | None = None
    arena_behind_a_cache: bool = False  # on a U55: in a second SRAM, which Vela's figures call DRAM
    uncalibrated: bool | None = None  # its ranges come from the example inputs alone. None before release 2.0.
    preprocessing: ImageSteps | None = None  # None unless the model takes an image, and this was stated

    @property
    def variant(self) -> str:
        """How it was built, as in `INT8, integer I/O`."""
        if self.already_quantized:
            parts = ["already quantized"]
        else:
            parts = ["INT16 activations" if self.activations == "int16" else self.precision.upper()]
        if self.equalize:
            parts.append("equalized")
        if self.ranges != "histogram":
            parts.append(f"{self.ranges} ranges")
        if self.int16_modules:
            parts.append(f"INT16 in {some_of(list(self.int16_modules))}")
        if self.cpu_modules:
            parts.append(f"float in {some_of(list(self.cpu_modules))}")
        if self.int8_io:
            parts.append("integer I/O")
        if self.channels_last:
            parts.append("channels-last")
        return ", ".join(parts)

    @property
    def vela_options(self) -> str:
        parts = []
        if self.optimise == "size":
            parts.append("optimised for size")
        if self.arena_cache_size:
            parts.append(f"arena cache {self.arena_cache_size / 1024:,g} KiB")
        return ", ".join(parts)
