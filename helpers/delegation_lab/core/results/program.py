"""What a packaged program is made of: its tensors, its steps, and the places in the model that they come from."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from .causes import Cause

Work = Literal["model", "boundary", "bookkeeping"]
COPIES = "copy in and out"  # the step in which the CPU moves a region's inputs and outputs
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
        parts = [str(Tensor(self.dtype, self.shape, 0))]
        if list(self.dim_order) != sorted(self.dim_order):
            parts.append(f"stored in axis order {list(self.dim_order)}")
        if self.scale:
            parts.append(f"scale {self.scale:.9g}, zero point {self.zero_point}")
        return ", ".join(parts)


@dataclass(frozen=True)
class RuntimeTrial:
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
class Description:
    """What the graph behind a .pte tells of it. The fields are those of a Report."""

    fallback_ops: dict[str, int]
    cpu_ops: tuple[CpuOp, ...]
    kernels: tuple[Kernel, ...]
    boundaries: tuple[Crossing, ...]
    steps: tuple[Step, ...]
    planned_bytes: int


def short_name(op: str) -> str:
    """`avg_pool3d` for `aten.avg_pool3d.out`."""
    return op.split(".")[1] if "." in op else op


def kind_of_work(op: str) -> Work:
    if op in ("getitem", "alloc", "view"):
        return "bookkeeping"
    converts = op.startswith(("cortex_m.", "quantized_decomposed.")) and "quantize_per_" in op
    return "boundary" if converts else "model"


@dataclass(frozen=True)
class TimedStep:
    kind: Literal["npu", "boundary", "model"]
    op: str
    module: str | None = None
    cycles: int | None = None  # of a region: Vela's estimate, corrected
    instructions: int | None = None  # of a CPU step; None if it is unpriced
    ms: float | None = None  # None if it is left out of the total
    hypothetical: bool = False  # ExecuTorch cannot run it, so this is what a kernel would cost
    conditional: bool = False  # in a branch or a loop
    priced_as: str | None = None  # the measured kernel whose figures stand in for this one's
    cycles_per_instruction: float = 1.0
    spread: tuple[float, float] | None = None  # measurements ran from this many times the estimate to that many
    scaled: bool = False  # before 2.0: counted on a sample of the work

    @property
    def left_out(self) -> bool:
        return self.conditional or (self.kind != "npu" and self.instructions is None)
