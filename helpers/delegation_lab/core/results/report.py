"""What is known of a program, as frozen plain data.

Saved as JSON, a build's report and its `source` are one flat object: format 1. A new field needs a default, so that
old reports open.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import msgspec

from ..errors import LabError
from ..files import StrPath, read_json
from . import older
from .causes import Cause
from .findings import Advice, Finding
from .program import CpuOp, Crossing, Kernel, Port, RuntimeTrial, Step, TimedStep, Work, kind_of_work
from .provenance import Provenance
from .regions import CompiledRegion, Region, Sram

FORMAT = 1
UNKNOWN = (
    "Without the source, this cannot tell which layer a step comes from, why it is on the CPU, how many cycles the "
    "NPU takes, or whether the numbers are right. `delegation-lab lower` and `run` tell those, from the model."
)


@dataclass(frozen=True)
class FromSource:
    """What only a build from the model can tell."""

    provenance: Provenance
    fallback_ops: dict[str, int]
    regions: tuple[Region, ...]
    cpu_ops: tuple[CpuOp, ...]
    boundaries: tuple[Crossing, ...]
    steps: tuple[Step, ...]
    advice: tuple[Advice, ...] | None = None  # None in a report that was saved before there was any


@dataclass(frozen=True, repr=False, kw_only=True)
class Report:
    """What a .pte tells. If it was built here, `source` has the rest."""

    pte_path: str | None  # None for a sweep point, which has no .pte
    pte_bytes: int | None
    target: str | None  # these three are None if a bare .pte does not record them
    system_config: str | None
    memory_mode: str | None
    kernels: tuple[Kernel, ...]
    planned_bytes: int  # the runtime's own buffer, for the tensors outside the regions
    methods: tuple[str, ...] = ("forward",)  # the inputs, the outputs and the timeline are the first one's
    compiled_regions: tuple[CompiledRegion, ...] = ()  # where there is no source to tell more
    source: FromSource | None = None
    cached: bool = False
    failed_gates: tuple[str, ...] | None = None  # of a sweep point; None if the sweep had no gates
    # Each of these is None in a report that was saved before it was measured.
    findings: tuple[Finding, ...] | None = None
    runtime_trials: tuple[RuntimeTrial, ...] | None = None
    inputs: tuple[Port, ...] | None = None
    outputs: tuple[Port, ...] | None = None
    timeline: tuple[TimedStep, ...] | None = None
    cpu_mhz: float | None = None

    def __repr__(self) -> str:
        # No figures: a report left at the end of a cell must not give a prediction away.
        return f"<Report of {self.name} on {self.target or 'an unknown target'}>"

    @property
    def name(self) -> str:
        if self.source is None:
            return Path(self.pte_path or "").name
        return f"{self.provenance.model} ({self.provenance.variant})"

    # What any program tells

    @property
    def regions(self) -> tuple[Region, ...]:
        """With no source, each has only the fields of a CompiledRegion."""
        return self.source.regions if self.source else cast(tuple[Region, ...], self.compiled_regions)

    @property
    def delegate_call_sites(self) -> int:
        return len(self.regions)

    @property
    def missing_kernels(self) -> tuple[str, ...]:
        return tuple(kernel.op for kernel in self.kernels if kernel.library is None)

    @property
    def scratch_bytes(self) -> int:
        return max((region.scratch_bytes for region in self.regions), default=0)

    @property
    def fast_scratch_bytes(self) -> int | None:
        sizes = [region.fast_scratch_bytes for region in self.regions]
        return None if None in sizes else max(filter(None, sizes), default=0)

    @property
    def cpu_instructions(self) -> int | None:
        return None if self.timeline is None else sum(s.instructions or 0 for s in self.timeline if not s.conditional)

    @property
    def unpriced_ops(self) -> tuple[str, ...] | None:
        """What the totals leave out."""
        return None if self.timeline is None else tuple(dict.fromkeys(s.op for s in self.timeline if s.left_out))

    @property
    def total_ms(self) -> float | None:
        """None if it is not known. A .pte does not hold Vela's estimate of its regions."""
        if self.timeline is None or self.compiled_regions or not self.cpu_mhz:
            return None
        return sum(step.ms or 0 for step in self.timeline)

    @property
    def total_ms_range(self) -> tuple[float, float] | None:
        """Where the published measurements put the total. None in a report whose times came from an older method."""
        if self.total_ms is None or any(step.spread is None for step in self.timeline or ()):
            return None
        timed = [(step.ms, step.spread) for step in self.timeline or () if step.ms and step.spread]
        return sum(ms * least for ms, (least, _) in timed), sum(ms * most for ms, (_, most) in timed)

    def ms_of(self, *kinds: str) -> float:
        return sum(step.ms or 0 for step in self.timeline or () if step.kind in kinds)

    # What needs the source

    @property
    def _source(self) -> FromSource:
        if self.source is None:
            raise LabError(f"{self.name} came without its source, and this needs a build. Give the model.")
        return self.source

    def with_source(self, **changes: Any) -> Report:
        return replace(self, source=replace(self._source, **changes))

    @property
    def provenance(self) -> Provenance:
        return self._source.provenance

    @property
    def fallback_ops(self) -> dict[str, int]:
        return self._source.fallback_ops

    @property
    def cpu_ops(self) -> tuple[CpuOp, ...]:
        return self._source.cpu_ops

    @property
    def boundaries(self) -> tuple[Crossing, ...]:
        return self._source.boundaries

    @property
    def steps(self) -> tuple[Step, ...]:
        return self._source.steps

    @property
    def advice(self) -> tuple[Advice, ...] | None:
        return self._source.advice

    @property
    def fallback_total(self) -> int:
        return sum(self.fallback_ops.values())

    def fallback_of(self, work: Work) -> dict[str, int]:
        return {op: count for op, count in self.fallback_ops.items() if kind_of_work(op) == work}

    def cause_of(self, op: CpuOp) -> Cause:
        # Batch norm, for one, has no lowering only because quantization would have folded it away.
        return Cause.NEVER_QUANTIZED if self.provenance.precision == "fp32" else op.cause

    @property
    def cycles(self) -> int:
        """Vela's estimate, summed over the regions. It leaves out all CPU work."""
        return sum(region.cycles for region in self._source.regions)

    @property
    def corrected_cycles(self) -> int | None:
        """The same, without the reads that Vela counts and the commands do not make. None in an older report."""
        return None if any(region.corrected_cycles is None for region in self._source.regions) else self.best_cycles

    @property
    def best_cycles(self) -> int:
        """The best estimate that there is."""
        return sum(region.best_cycles for region in self._source.regions)

    @property
    def macs(self) -> int:
        return sum(region.macs for region in self._source.regions)

    @property
    def dram_traffic_bytes(self) -> int:
        return sum(region.dram_traffic_bytes for region in self._source.regions)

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

    # Saving and opening

    def to_json(self) -> str:
        data = msgspec.to_builtins(self)
        compiled, source = data.pop("compiled_regions"), data.pop("source")
        data |= source or {"regions": compiled, "unknown": UNKNOWN}
        totals = ["delegate_call_sites", "scratch_bytes", "fast_scratch_bytes", "cpu_instructions", "unpriced_ops"]
        totals += ["total_ms", "total_ms_range", *(["fallback_total", "cycles", "corrected_cycles"] if source else [])]
        return json.dumps({"format": FORMAT, **{name: getattr(self, name) for name in totals}, **data}, indent=1)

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
            source = msgspec.convert(data, FromSource)
            chip = {name: getattr(source.provenance, name) for name in ("target", "system_config", "memory_mode")}
            report = replace(msgspec.convert(data | chip, Report), source=source)
        except msgspec.ValidationError as error:
            raise LabError(
                f"`{file}` is not a Delegation Lab report ({error}). Give a report.json that a build wrote."
            ) from error
        return report.with_source(
            provenance=older.provenance(source.provenance),
            cpu_ops=tuple(map(older.cpu_op, source.cpu_ops)),
            boundaries=tuple(older.crossing(crossing, source.steps) for crossing in source.boundaries),
            regions=tuple(map(older.region, source.regions)),
        )
