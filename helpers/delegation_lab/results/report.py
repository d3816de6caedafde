"""What a build found out, as frozen plain data. Nothing here needs torch.

The fields are the saved format, version 1. A new field needs a default, so that old reports open.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from ..support.errors import LabError
from ..support.files import StrPath, read_json
from . import older
from .advice import Advice
from .findings import Finding
from .program import CpuOp, Crossing, Kernel, Port, RuntimeTrial, Step, Work, kind_of_work
from .provenance import Provenance
from .regions import Region
from .sram import Sram
from .timeline import Timed, TimedStep

FORMAT = 1


@dataclass(frozen=True, repr=False)
class Report(Timed):
    """One model, built for one target. A sweep point has no .pte, so both `pte_` fields are None."""

    provenance: Provenance
    pte_path: str | None
    pte_bytes: int | None
    fallback_ops: dict[str, int]
    regions: tuple[Region, ...]
    cpu_ops: tuple[CpuOp, ...]
    kernels: tuple[Kernel, ...]
    boundaries: tuple[Crossing, ...]
    steps: tuple[Step, ...]
    planned_bytes: int  # the runtime's own buffer, for the tensors outside the regions
    cached: bool = False
    # Each of these is None in a report that was saved before it was measured.
    findings: tuple[Finding, ...] | None = None
    runtime_trials: tuple[RuntimeTrial, ...] | None = None
    inputs: tuple[Port, ...] | None = None
    outputs: tuple[Port, ...] | None = None
    timeline: tuple[TimedStep, ...] | None = None
    cpu_mhz: float | None = None
    advice: tuple[Advice, ...] | None = None

    def __repr__(self) -> str:
        # No figures: a report left at the end of a cell must not give a prediction away.
        return f"<Report of {self.name} on {self.provenance.target}>"

    @property
    def name(self) -> str:
        return f"{self.provenance.model} ({self.provenance.variant})"

    @property
    def delegate_call_sites(self) -> int:
        return len(self.regions)

    @property
    def fallback_total(self) -> int:
        return sum(self.fallback_ops.values())

    @property
    def missing_kernels(self) -> tuple[str, ...]:
        return tuple(kernel.op for kernel in self.kernels if kernel.library is None)

    @property
    def cycles(self) -> int:
        """Vela's estimate, summed over the regions. It leaves out all CPU work."""
        return sum(region.cycles for region in self.regions)

    @property
    def corrected_cycles(self) -> int | None:
        """The same, without the reads that Vela counts and the commands do not make. None in an older report."""
        return None if any(region.corrected_cycles is None for region in self.regions) else self.best_cycles

    @property
    def best_cycles(self) -> int:
        """The best estimate that there is."""
        return sum(region.best_cycles for region in self.regions)

    @property
    def macs(self) -> int:
        return sum(region.macs for region in self.regions)

    @property
    def dram_traffic_bytes(self) -> int:
        return sum(region.dram_traffic_bytes for region in self.regions)

    @property
    def scratch_bytes(self) -> int:
        return max((region.scratch_bytes for region in self.regions), default=0)

    @property
    def fast_scratch_bytes(self) -> int | None:
        sizes = [region.fast_scratch_bytes for region in self.regions]
        return None if None in sizes else max(filter(None, sizes), default=0)

    @property
    def sram_needed_kib(self) -> float:
        """The NPU's share."""
        return self._sram.for_the_npu

    @property
    def sram_parts_kib(self) -> dict[str, float]:
        return self._sram.parts

    @property
    def sram_total_kib(self) -> float:
        return self._sram.total

    @property
    def _sram(self) -> Sram:
        return Sram.of(self.provenance, self.regions, self.planned_bytes)

    def fallback_of(self, work: Work) -> dict[str, int]:
        return {op: count for op, count in self.fallback_ops.items() if kind_of_work(op) == work}

    def to_json(self) -> str:
        totals = {
            "delegate_call_sites": self.delegate_call_sites,
            "fallback_total": self.fallback_total,
            "cycles": self.cycles,
            "corrected_cycles": self.corrected_cycles,
        }
        return json.dumps({"format": FORMAT, **totals, **self.time_totals(), **msgspec.to_builtins(self)}, indent=1)

    @staticmethod
    def load(path: StrPath) -> Report:
        """Open a report.json, the build folder that holds one, or the JSON of a repair, for its `after`."""
        file = Path(path, "report.json") if Path(path).is_dir() else Path(path)
        data: Any = read_json(file, "report")
        if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise LabError(f"`{file}` was saved by a newer Delegation Lab. Upgrade to open it.")
        if isinstance(data, dict) and "rewrites" in data:
            data = data.get("after")
        try:
            saved = msgspec.convert(data, Report)
        except msgspec.ValidationError as error:
            raise LabError(
                f"`{file}` is not a Delegation Lab report ({error}). Give a report.json that a build wrote."
            ) from error
        return replace(
            saved,
            provenance=older.provenance(saved.provenance),
            cpu_ops=tuple(map(older.cpu_op, saved.cpu_ops)),
            boundaries=tuple(older.crossing(crossing, saved.steps) for crossing in saved.boundaries),
            regions=tuple(map(older.region, saved.regions)),
        )
