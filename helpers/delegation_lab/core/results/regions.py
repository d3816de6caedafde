"""The NPU's regions, their layers, and what a program has to keep in SRAM."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .provenance import Provenance


@dataclass(frozen=True)
class Layer:
    """One row of Vela's per-layer table. All cycles are estimates."""

    op: str
    name: str
    module: str  # the PyTorch module, where the MAC count identifies it beyond doubt
    cycles: int
    compute_cycles: int
    sram_cycles: int
    dram_cycles: int
    flash_cycles: int
    macs: int
    path: str = ""  # that module's name alone, as in `features.18.0`
    commands: tuple[int, ...] | None = None  # the offsets of those that carry it out; None in an older report
    corrected_cycles: int | None = None  # ours, from toolchain/correction.py; None in an older report

    @property
    def best_cycles(self) -> int:
        """The best estimate that there is."""
        return self.cycles if self.corrected_cycles is None else self.corrected_cycles

    @property
    def bound(self) -> str:
        """Computing and memory access overlap, so the slowest of them sets a layer's time."""
        if not self.cycles:
            return "fused"
        waits = {"SRAM": self.sram_cycles, "DRAM": self.dram_cycles, "flash": self.flash_cycles}
        memory = max(waits, key=waits.__getitem__)
        if self.best_cycles < self.cycles:  # a correction has shortened the arithmetic, or that wait
            return memory if self.best_cycles == waits[memory] or self.best_cycles > self.compute_cycles else "compute"
        return memory if waits[memory] > self.compute_cycles and self.cycles > self.compute_cycles else "compute"


@dataclass(frozen=True)
class CompiledRegion:
    """What a .pte alone tells of a region."""

    scratch_bytes: int  # the NPU's working memory. The regions take turns in it.
    weight_bytes: int | None  # None if they are kept outside the .pte
    command_bytes: int | None
    constant_bytes_read: int | None  # in one inference; None if the commands could not all be read
    fast_scratch_bytes: int | None  # in a dedicated memory mode, its cache in SRAM
    method: str


@dataclass(frozen=True)
class Region:
    """One delegate call, as Vela compiled it."""

    npu_operators: int
    macs: int
    sram_kib: float
    dram_kib: float
    flash_kib: float
    sram_traffic_bytes: int
    dram_traffic_bytes: int
    dram_weight_traffic_bytes: int
    flash_traffic_bytes: int
    scratch_bytes: int
    cycles: int
    clock_hz: float
    vela_cpu_operators: int
    layers: tuple[Layer, ...]
    # These are ours, from the commands. Each is None in an older report, or if they cannot be decoded.
    corrected_cycles: int | None = None
    constant_bytes_read: int | None = None
    fast_scratch_bytes: int | None = None
    vela_errors: tuple[str, ...] = ()  # the lines of its log; Vela can log an error and still write commands

    @property
    def best_cycles(self) -> int:
        return self.cycles if self.corrected_cycles is None else self.corrected_cycles

    def module_at(self, offset: int) -> str | None:
        """The module of the command at this offset. Vela leaves some unlisted, such as a DMA: they go with the next."""
        later = [(at, layer.module) for layer in self.layers for at in layer.commands or () if at >= offset]
        _, module = min(later, default=(offset, ""))
        return module or None


@dataclass(frozen=True)
class Sram:
    """In KiB."""

    working_memory: float  # the NPU's. The regions take turns in it.
    weights: float  # `Sram_Only` keeps them here, although Vela lists them as on-chip flash
    runtime_tensors: float  # only if there is no DRAM to hold them

    @staticmethod
    def of(about: Provenance, regions: Sequence[Region], planned_bytes: int) -> Sram:
        arenas = [region.scratch_bytes / 1024 for region in regions] if about.arena_behind_a_cache else []
        weights = sum(region.flash_kib + region.dram_kib for region in regions) - sum(arenas)
        return Sram(
            working_memory=max((region.sram_kib for region in regions), default=0.0) + max(arenas, default=0.0),
            weights=weights if about.weights_in_sram else 0.0,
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
