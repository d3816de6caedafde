"""Vela's figures for an NPU region, and for each of its layers."""

from __future__ import annotations

from dataclasses import dataclass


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
        if self.cycles and self.best_cycles <= self.compute_cycles:
            return "compute"
        waits = {
            "compute": self.compute_cycles,
            "SRAM": self.sram_cycles,
            "DRAM": self.dram_cycles,
            "flash": self.flash_cycles,
        }
        return max(waits, key=waits.__getitem__) if self.cycles else "fused"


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
