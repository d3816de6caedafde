"""What can be told of a .pte from the file alone."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import msgspec

from .findings import Finding
from .program import Kernel, Port, RuntimeTrial
from .report import FORMAT
from .timeline import Timed, TimedStep

UNKNOWN = (
    "Without the source, this cannot tell which layer a step comes from, why it is on the CPU, how many cycles the "
    "NPU takes, or whether the numbers are right. `delegation-lab lower` and `run` tell those, from the model."
)


@dataclass(frozen=True)
class CompiledRegion:
    scratch_bytes: int  # the NPU's working memory. The regions take turns in it.
    weight_bytes: int | None  # None if they are kept outside the .pte
    command_bytes: int | None
    constant_bytes_read: int | None  # in one inference; None if the commands could not all be read
    fast_scratch_bytes: int | None  # in a dedicated memory mode, its cache in SRAM
    method: str


@dataclass(frozen=True, repr=False)
class Inspection(Timed):
    """The target's three names are None if there is no region, or if the program does not record them."""

    findings: tuple[Finding, ...]
    pte_path: str
    pte_bytes: int
    target: str | None
    system_config: str | None
    memory_mode: str | None
    regions: tuple[CompiledRegion, ...]
    planned_bytes: int
    kernels: tuple[Kernel, ...]
    runtime_trials: tuple[RuntimeTrial, ...]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    timeline: tuple[TimedStep, ...]
    cpu_mhz: float | None  # None if it was not given, and the program does not tell the NPU's clock
    methods: tuple[str, ...]  # the inputs, the outputs and the timeline are the first one's
    unknown: str = UNKNOWN

    def __repr__(self) -> str:
        return f"<Inspection of {self.pte_path}>"

    @property
    def name(self) -> str:
        return Path(self.pte_path).name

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
    def total_ms(self) -> float | None:
        """None if there is a region, since a .pte does not hold Vela's estimate."""
        return None if self.regions or not self.cpu_mhz else super().total_ms

    def to_json(self) -> str:
        totals = {
            "delegate_call_sites": self.delegate_call_sites,
            "scratch_bytes": self.scratch_bytes,
            "fast_scratch_bytes": self.fast_scratch_bytes,
        }
        return json.dumps({"format": FORMAT, **msgspec.to_builtins(self), **totals, **self.time_totals()}, indent=1)
