"""One inference in time: the NPU's regions and the CPU's steps, which take turns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal


@dataclass(frozen=True)
class TimedStep:
    kind: Literal["npu", "boundary", "model"]
    op: str
    module: str | None = None
    cycles: int | None = None  # of a region: Vela's estimate, corrected
    instructions: int | None = None  # of a CPU step; None if it is unpriced
    ms: float | None = None  # None if it is left out of the total
    scaled: bool = False  # counted on a sample of the work
    hypothetical: bool = False  # ExecuTorch cannot run it, so this is what a kernel would cost
    conditional: bool = False  # in a branch or a loop

    @property
    def left_out(self) -> bool:
        return self.conditional or (self.kind != "npu" and self.instructions is None)


class Timed:
    """The totals of a timeline. Each is None if there is no timeline, and never 0 for that."""

    if TYPE_CHECKING:

        @property
        def timeline(self) -> Sequence[TimedStep] | None: ...

    @property
    def cpu_instructions(self) -> int | None:
        return None if self.timeline is None else sum(s.instructions or 0 for s in self.timeline if not s.conditional)

    @property
    def unpriced_ops(self) -> tuple[str, ...] | None:
        """What the totals leave out."""
        return None if self.timeline is None else tuple(dict.fromkeys(s.op for s in self.timeline if s.left_out))

    @property
    def total_ms(self) -> float | None:
        return None if self.timeline is None else sum(step.ms or 0 for step in self.timeline)

    def ms_of(self, *kinds: str) -> float:
        return sum(step.ms or 0 for step in self.timeline or () if step.kind in kinds)

    def time_totals(self) -> dict[str, Any]:
        return {"cpu_instructions": self.cpu_instructions, "unpriced_ops": self.unpriced_ops, "total_ms": self.total_ms}
