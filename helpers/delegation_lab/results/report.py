"""What a build found out, as frozen plain data. Nothing here needs torch.

The fields are the saved format, version 1. A new field needs a default, so that old reports open.
"""

from __future__ import annotations

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from ..support.errors import LabError
from ..support.files import StrPath, read_json
from .advice import Advice
from .causes import Cause
from .findings import Finding
from .older import completed
from .timeline import Stretch, Timed

FORMAT = 1
Work = Literal["model", "boundary", "bookkeeping"]
StepKind = Literal["input", "npu", "model", "boundary", "output"]


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: tuple[int, ...]
    bytes: int

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        return f"{self.dtype} {'×'.join(map(str, self.shape)) or 'scalar'}"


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

    @property
    def bound(self) -> str:
        """Computing and memory access overlap, so the slowest of them sets a layer's time."""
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


@dataclass(frozen=True, kw_only=True)
class Source:
    """A place in the user's model."""

    module: str  # as in `lrn (LocalResponseNorm)`
    path: str = ""  # the module's name alone; empty if it is not known
    line: str | None = None  # as in `my_model.py line 14`

    @property
    def where(self) -> str:
        return f"`{self.module}`" + (f" at {self.line}" if self.line else "")


@dataclass(frozen=True, kw_only=True)
class Exit(Source):
    """What makes one of a region's outputs."""

    read_inside: bool


@dataclass(frozen=True, kw_only=True)
class CpuOp(Source):
    """One node of real model work that stayed on the CPU."""

    op: str
    origin: str  # the PyTorch function that this operator is part of
    reason: str  # in the partitioner's own words
    kernel_available: bool
    cause: Cause = Cause.UNKNOWN
    node: str = ""  # its name in the packaged graph
    arguments: dict[str, Any] = field(default_factory=dict, hash=False)  # by name; those that are not tensors
    inputs: tuple[Tensor, ...] = ()
    outputs: tuple[Tensor, ...] = ()


@dataclass(frozen=True)
class Kernel:
    """A CPU function that a runner must link. `library` is None if ExecuTorch ships none."""

    op: str
    library: str | None


@dataclass(frozen=True)
class Edge:
    source: int  # index into Report.steps
    tensor: Tensor


@dataclass(frozen=True)
class Step:
    """A node of the packaged program, bookkeeping aside."""

    kind: StepKind
    label: str
    inputs: tuple[Edge, ...]
    exits: tuple[Exit, ...] = ()  # for a region


@dataclass(frozen=True)
class Port:
    """An input or an output of the program, as the application meets it."""

    dtype: str
    shape: tuple[int, ...]
    dim_order: tuple[int, ...]  # its axes as they lie in memory, the slowest first
    scale: float | None = None  # for a quantized one: a real value is scale * (integer - zero_point)
    zero_point: int | None = None

    def stored(self, real: np.ndarray) -> np.ndarray:
        if self.scale is None:
            return real
        limits = np.iinfo(self.dtype)
        steps = np.rint(real * np.float32(1 / self.scale)) + (self.zero_point or 0)
        return steps.clip(limits.min, limits.max).astype(self.dtype)

    def real(self, stored: np.ndarray) -> np.ndarray:
        return (
            stored
            if self.scale is None
            else (stored.astype(np.float32) - (self.zero_point or 0)) * np.float32(self.scale)
        )

    def __str__(self) -> str:
        reordered = f", stored in axis order {list(self.dim_order)}" * (list(self.dim_order) != sorted(self.dim_order))
        return f"{Tensor(self.dtype, self.shape, 0)}{reordered}" + (
            f", scale {self.scale:.9g}, zero point {self.zero_point}" if self.scale else ""
        )


@dataclass(frozen=True)
class Trial:
    """One CPU step of the .pte, tried in ExecuTorch's own runtime."""

    op: str
    state: Literal["ran", "refused", "not-run"]
    words: str = ""  # the runtime's own, if it refused; otherwise why it was not run
    module: str | None = None


@dataclass(frozen=True)
class Crossing:
    """A tensor on its way into or out of an NPU region."""

    region: int  # counted from 1
    direction: Literal["in", "out"]
    peer: str  # where it comes from or goes to
    tensor: Tensor
    elements_converted: int  # by a quantize or dequantize step on the CPU
    peer_kind: StepKind | None = None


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
    already_quantized: bool = False
    vela_ini: str | None = None  # the name of the user's own file
    system_digest: str | None = None  # of what the configuration file says of this system and mode
    optimise: Literal["performance", "size"] = "performance"
    arena_cache_size: int | None = None
    has_dram: bool | None = None
    weights_in_sram: bool | None = None

    @property
    def variant(self) -> str:
        """How it was built, as in `INT8, integer I/O`."""
        parts = ["INT16 activations" if self.activations == "int16" else self.precision.upper()]
        parts = ["already quantized"] if self.already_quantized else parts
        parts += [f"INT16 in {', '.join(self.int16_modules)}"] * bool(self.int16_modules)
        return ", ".join(parts + ["integer I/O"] * self.int8_io + ["channels-last"] * self.channels_last)

    @property
    def vela_options(self) -> str:
        parts = ["optimised for size"] * (self.optimise == "size")
        return ", ".join(
            parts + ([f"arena cache {self.arena_cache_size / 1024:,g} KiB"] if self.arena_cache_size else [])
        )


def short_name(op: str) -> str:
    """`avg_pool3d` for `aten.avg_pool3d.out`."""
    return op.split(".")[1] if "." in op else op


def kind_of_work(op: str) -> Work:
    if op in ("getitem", "alloc", "view"):
        return "bookkeeping"
    converts = op.startswith(("cortex_m.", "quantized_decomposed.")) and "quantize_per_" in op
    return "boundary" if converts else "model"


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
    runtime_trials: tuple[Trial, ...] | None = None
    inputs: tuple[Port, ...] | None = None
    outputs: tuple[Port, ...] | None = None
    timeline: tuple[Stretch, ...] | None = None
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
    def macs(self) -> int:
        return sum(region.macs for region in self.regions)

    @property
    def dram_traffic_bytes(self) -> int:
        return sum(region.dram_traffic_bytes for region in self.regions)

    @property
    def sram_needed_kib(self) -> float:
        """Regions take turns in one working buffer. `Sram_Only` keeps the weights in SRAM as well,
        although Vela lists them as on-chip flash."""
        parts = self.sram_parts_kib
        return parts["the NPU's working memory"] + parts["the weights"]

    @property
    def sram_parts_kib(self) -> dict[str, float]:
        """All that has to live in SRAM. The runtime's tensors do only if there is no DRAM to hold them."""
        return {
            "the NPU's working memory": max((region.sram_kib for region in self.regions), default=0.0),
            "the weights": sum(r.flash_kib for r in self.regions) if self.provenance.weights_in_sram else 0.0,
            "the runtime's tensors": 0.0 if self.provenance.has_dram else self.planned_bytes / 1024,
        }

    @property
    def sram_total_kib(self) -> float:
        return sum(self.sram_parts_kib.values())

    def fallback_of(self, work: Work) -> dict[str, int]:
        return {op: count for op, count in self.fallback_ops.items() if kind_of_work(op) == work}

    def to_json(self) -> str:
        totals = {"delegate_call_sites": self.delegate_call_sites, "fallback_total": self.fallback_total}
        return json.dumps({"format": FORMAT, **totals, **self.time_totals(), **msgspec.to_builtins(self)}, indent=1)

    @staticmethod
    def load(path: StrPath) -> Report:
        """Open a report.json, or the build folder that holds one."""
        file = Path(path, "report.json") if Path(path).is_dir() else Path(path)
        data: Any = read_json(file, "report")
        if isinstance(data, dict) and isinstance(data.get("format"), int) and data["format"] > FORMAT:
            raise LabError(f"`{file}` was saved by a newer Delegation Lab. Upgrade to open it.")
        try:
            return completed(msgspec.convert(data, Report))
        except msgspec.ValidationError as error:
            raise LabError(
                f"`{file}` is not a Delegation Lab report ({error}). Give a report.json that a build wrote."
            ) from error
