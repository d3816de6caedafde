"""What a program has to keep in SRAM."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .provenance import Provenance
from .regions import Region


@dataclass(frozen=True)
class Sram:
    """In KiB."""

    working_memory: float  # the NPU's. The regions take turns in it.
    weights: float  # `Sram_Only` keeps them here, although Vela lists them as on-chip flash
    runtime_tensors: float  # only if there is no DRAM to hold them

    @staticmethod
    def of(about: Provenance, regions: Sequence[Region], planned_bytes: int) -> Sram:
        return Sram(
            working_memory=max((region.sram_kib for region in regions), default=0.0),
            weights=sum(region.flash_kib + region.dram_kib for region in regions) if about.weights_in_sram else 0.0,
            runtime_tensors=0.0 if about.has_dram else planned_bytes / 1024,
        )

    @property
    def for_the_npu(self) -> float:
        return self.working_memory + self.weights

    @property
    def total(self) -> float:
        return self.for_the_npu + self.runtime_tensors

    @property
    def parts(self) -> dict[str, float]:
        return {
            "the NPU's working memory": self.working_memory,
            "the weights": self.weights,
            "the runtime's tensors": self.runtime_tensors,
        }
