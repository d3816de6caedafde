"""Step through a .pte on this computer, in the memory that it planned.

Regions run from the commands that Vela wrote. CPU steps run in ExecuTorch's own runtime, and in PyTorch where that
refuses. None of it says anything about timing.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..core.errors import LabError
from ..core.process import importing, stage
from ..core.results.findings import Finding, ranked
from ..pte import judging
from ..pte.program import Call, JumpUnless, Move, Program, Slot
from ..pte.runtime import Refused, Runtime, Unavailable
from .regions import HostedRegion, RegionSource

MAX_STEPS = 100_000
MAX_PLANNED_BYTES = 2_000_000_000


class Host:
    """One program, ready for any number of inputs. Each starts from the state that the program was saved in."""

    def __init__(self, program: Program, runtime: Runtime, sources: Sequence[RegionSource] | None = None) -> None:
        if sum(program.buffers) > MAX_PLANNED_BYTES:
            raise LabError(f"The program's tensors take {sum(program.buffers):,} bytes, over the limit of 2 GB.")
        if any(isinstance(held, Slot) and held.dtype is None for held in program.values):
            raise LabError("The program has a tensor of a type that NumPy lacks, such as bfloat16. Try it on a board.")
        self.program, self.runtime = program, runtime
        self.stood_in: dict[str, None] = {}  # the operators that PyTorch ran, in order
        self.may_stand_in = True  # turn it off for a stranger's program, which could name any of PyTorch's operators
        self._not_asked: list[Finding] = []
        calls = [(at, step) for at, step in enumerate(program.instructions) if isinstance(step, Call) and step.delegate]
        self.regions = {
            at: HostedRegion(index + 1, call, program, sources[index] if sources else None)
            for index, (at, call) in enumerate(calls)
        }

    def run(self, inputs: Sequence[np.ndarray], check: bool = True) -> list[np.ndarray]:
        """Takes and gives the tensors alone: any other input or output was fixed at export.

        With `check`, each region that has a source is also run from its TOSA.
        """
        self.values = list(self.program.values)
        self.memory = [np.zeros(size, np.uint8) for size in self.program.buffers]
        self.arrays: dict[int, np.ndarray] = {}
        for index, given in zip(self._tensors(self.program.inputs), inputs, strict=True):
            self.array(index)[...] = given
        at = 0
        for _ in range(MAX_STEPS):
            if at >= len(self.program.instructions):
                return [self.array(index).copy(order="C") for index in self._tensors(self.program.outputs)]
            at = self._step(at, check)
        raise LabError(f"The program took more than {MAX_STEPS:,} steps. Check that its loop ends on this input.")

    @property
    def findings(self) -> list[Finding]:
        return [
            *self._not_asked[:1],
            *(found for region in self.regions.values() for found in ranked(region.findings)[:1]),
        ]

    @property
    def from_tosa(self) -> tuple[int, ...]:
        return tuple(region.number for region in self.regions.values() if region.npu is None)

    @property
    def commands_match_tosa(self) -> bool | None:
        outcomes = {region.matches_tosa for region in self.regions.values()}
        if False in outcomes:
            return False
        return True if outcomes == {True} else None

    def array(self, index: int) -> np.ndarray:
        if index not in self.arrays:
            slot: Slot = self.values[index]
            if slot.place is None:
                self.arrays[index] = slot.filled(0).copy(order="K")
            else:
                self.arrays[index] = slot.view(self.memory[slot.place[0]][slot.place[1] :])
                if slot.data is not None:
                    self.arrays[index][...] = slot.filled(0)
        return self.arrays[index]

    def _tensors(self, indices: Sequence[int]) -> list[int]:
        return [index for index in self.program.reached(indices) if isinstance(self.values[index], Slot)]

    def _step(self, at: int, check: bool) -> int:
        match step := self.program.instructions[at]:
            case JumpUnless(condition, destination):
                held = self.values[condition]
                return at + 1 if (self.array(condition).all() if isinstance(held, Slot) else held) else destination
            case Move(source, destination):
                self.values[destination] = self.values[source]
                if isinstance(self.values[source], Slot):
                    self.arrays[destination] = self.array(source)
            case Call(op="executorch_prim.et_view.default", args=(source, *_, view)):
                self.arrays[view] = self.array(source).reshape(self.values[view].shape)
            case Call(op="executorch_prim.et_copy_index.tensor", args=(whole, part, position, *_)):
                self.array(whole)[self.values[position]] = self.array(part)
            case Call(delegate=None):
                self._kernel(step)
            case Call():
                # The NPU knows no strides: it sees a channels-last tensor as one whose shape is NHWC.
                tensors = [self.array(i).transpose(self.values[i].dim_order) for i in self._tensors(step.args)]
                self.regions[at].run(tensors, check)
        return at + 1

    def _kernel(self, call: Call) -> None:
        arrays = {index: self.array(index) for index in self._tensors(call.args)}
        try:
            results = self.runtime.run(call, self.values, arrays)
        except (Refused, Unavailable) as error:
            if not self.may_stand_in:
                raise LabError(f"ExecuTorch's runtime did not run `{call.op}`. {error}") from error
            if isinstance(error, Unavailable):
                self._not_asked.append(judging.could_not_ask([call.op], str(error)))
            results = self._in_pytorch(call, arrays)
        for index in self.program.reached(call.args[-1:]):
            if isinstance(self.values[index], Slot):
                self.array(index)[...] = results[index]
            elif index in results:
                self.values[index] = results[index]

    def _in_pytorch(self, call: Call, arrays: dict[int, np.ndarray]) -> dict[int, np.ndarray]:
        with importing():
            from . import stand_in
        self.stood_in[call.op] = None
        remedy = "ExecuTorch's runtime would not run it either. Try the program on an FVP or a board."
        with stage(f"Running `{call.op}` in PyTorch", remedy):
            return dict(zip(self._tensors(call.args[-1:]), stand_in.run(call, self.values, arrays), strict=True))
