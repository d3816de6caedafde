"""What the user states about a model's data: how images are prepared, the classes' names, and what is state."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from .errors import LabError, unknown
from .state import Links, links_of
from .words import as_spelt

PRESETS = ("imagenet",)
MAX_RESIZE = 8192


@dataclass(frozen=True)
class DataOptions:
    """None stands for what was not stated."""

    mean: tuple[float, ...] | None = None
    std: tuple[float, ...] | None = None
    resize: int | None = None
    preprocess: str | None = None
    labels: Any = None  # names, or the path of a file of them
    state: Links = ()

    @staticmethod
    def of(given: Mapping[str, Any]) -> DataOptions:
        mean, std = (_numbers(name, given.get(name)) for name in ("mean", "std"))
        resize, preset = given.get("resize"), as_spelt(given.get("preprocess"), PRESETS)
        if std and min(std) <= 0:
            raise LabError("--std is what each channel is divided by. Give numbers above zero.")
        if resize is not None and (type(resize) is not int or not 1 <= resize <= MAX_RESIZE):
            raise LabError(f"--resize is {resize!r}. Give the shorter side in pixels, from 1 to {MAX_RESIZE:,}.")
        if preset not in (None, *PRESETS):
            raise unknown("preprocessing", preset, PRESETS)
        return DataOptions(mean, std, resize, preset, given.get("labels"), links_of(given.get("state") or ()))

    @property
    def about_images(self) -> bool:
        return any(value is not None for value in (self.mean, self.std, self.resize, self.preprocess))

    @property
    def is_empty(self) -> bool:
        return not self.about_images and self.labels is None and not self.state


NAMES = tuple(field.name for field in fields(DataOptions))


def _numbers(name: str, given: float | Sequence[float] | None) -> tuple[float, ...] | None:
    if given is None:
        return None
    problem = LabError(f"--{name} is {given!r}. Give one finite number, or one for each channel.")
    try:
        values = tuple(map(float, [given] if isinstance(given, int | float) else given))
    except (TypeError, ValueError) as error:
        raise problem from error
    if not values or not all(map(math.isfinite, values)):
        raise problem
    return values
