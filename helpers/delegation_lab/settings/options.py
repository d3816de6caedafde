"""How a model is to be built, whatever the chip. Every field is part of the cache key."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class BuildOptions:
    precision: Literal["int8", "fp32"] = "int8"

    @staticmethod
    def from_keywords(*, fp32: bool = False) -> BuildOptions:
        """From the keywords that the public functions take."""
        return BuildOptions("fp32" if fp32 else "int8")

    @property
    def quantized(self) -> bool:
        return self.precision != "fp32"
