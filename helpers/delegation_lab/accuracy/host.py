"""Step through a .pte on this computer, in the memory that it planned.

Regions run in the TOSA reference model, which takes Vela's input and not the commands that Vela wrote. CPU
steps run in ExecuTorch's own runtime, and in PyTorch where that refuses. None of it says anything about timing.
"""

from __future__ import annotations

import functools
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from ..pte import interfaces, judging
from ..pte.program import Call, JumpUnless, Move, Program, Slot, resolved
from ..pte.runtime import Refused, Runtime, Unavailable
from ..results.findings import Finding
from ..results.report import Report
from ..support import time_limits
from ..support.errors import LabError, MachineError
from ..toolchain import internals, regions, vela

MAX_STEPS = 100_000


class Host:
    def __init__(self, program: Program, report: Report, build: Path, runtime: Runtime) -> None:
        self.program, self.build, self.runtime = program, build, runtime
        self.mismatches = [finding for finding in report.findings or () if finding.id == interfaces.ID]
        self.values = list(program.values)
        self.memory = [np.zeros(size, np.uint8) for size in program.buffers]
        self.arrays: dict[int, np.ndarray] = {}
        self.stood_in: dict[str, None] = {}  # the operators that PyTorch ran, in order
        self.findings: list[Finding] = []
        places = (at for at, step in enumerate(program.instructions) if isinstance(step, Call) and step.delegate)
        outputs = (len(step.exits) for step in report.steps if step.kind == "npu")
        self.regions = dict(zip(places, enumerate(outputs, 1), strict=True))

    def run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Takes and gives the tensors alone: any other input or output was fixed at export."""
        for index, given in zip(self._tensors(self.program.inputs), inputs, strict=True):
            self.array(index)[...] = given
        at = 0
        for _ in range(MAX_STEPS):
            if at >= len(self.program.instructions):
                return [self.array(index).copy(order="C") for index in self._tensors(self.program.outputs)]
            at = self._step(at)
        raise LabError(f"The program took more than {MAX_STEPS:,} steps. Check that its loop ends on this input.")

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

    def _step(self, at: int) -> int:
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
                self._region(step, *self.regions[at])
        return at + 1

    def _kernel(self, call: Call) -> None:
        try:
            results = self.runtime.run(call, self.values, {i: self.array(i) for i in self._tensors(call.args)})
        except (Refused, Unavailable) as error:
            if isinstance(error, Unavailable):
                self.findings.append(judging.could_not_ask([call.op], str(error)))
            self.stood_in[call.op] = None
            results = self._in_pytorch(call)
        for index in self.program.reached(call.args[-1:]):
            if isinstance(self.values[index], Slot):
                self.array(index)[...] = results[index]
            elif index in results:
                self.values[index] = results[index]

    def _in_pytorch(self, call: Call) -> dict[int, Any]:
        tensors = {
            id(self.values[i]): torch.from_numpy(self.array(i).copy(order="K")) for i in self._tensors(call.args)
        }
        given = [tree_map_only(Slot, lambda s: tensors[id(s)], resolved(self.values, i)) for i in call.args[:-1]]
        op: Any = functools.reduce(getattr, call.op.split("."), torch.ops)
        arguments = dict(zip(internals.schema_of(op).arguments, given, strict=True))
        if op.namespace in ("cortex_m", "quantized_decomposed", "dim_order_ops"):  # their `out` forms only have a name
            op, arguments = op.overloadpacket.default, {a: value for a, value in arguments.items() if not a.is_out}
        result = op(
            *(v for a, v in arguments.items() if not a.kwarg_only),
            **{a.name: v for a, v in arguments.items() if a.kwarg_only},
        )
        return dict(zip(self._tensors(call.args[-1:]), (t.numpy() for t in tree_leaves(result)), strict=True))

    def _region(self, call: Call, number: int, outputs: int) -> None:
        tensors = self._tensors(call.args)
        # TOSA has no strides: it sees a channels-last tensor as one whose shape is NHWC.
        stored = [self.array(index).transpose(self.values[index].dim_order) for index in tensors]
        inputs = len(tensors) - outputs
        try:
            results = _run_tosa(self.build / regions.folder_name(number) / vela.TOSA, number, stored[:inputs])
        except LabError as error:
            if self.mismatches and not isinstance(error, MachineError):
                raise LabError(f"The program is too broken to run. {self.mismatches[0]}") from error
            raise
        for destination, result in zip(stored[inputs:], results, strict=True):
            # Where the types differ, the build has an interface-mismatch finding.
            np.copyto(destination, result.reshape(destination.shape), casting="unsafe")


def _run_tosa(tosa: Path, number: int, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as work:
        sent, received = Path(work, "in.npz"), Path(work, "out.npz")
        np.savez(sent, *(array.copy(order="C") for array in inputs))
        command = [sys.executable, "-P", Path(__file__).with_name("tosa_worker.py"), tosa, sent, received]
        done = time_limits.run(time_limits.TOSA, command)
        if done.returncode != 0:
            said = re.sub(r"Traceback \(most.*\n(?:\s.*\n)*", "", done.stdout.decode(errors="replace"))
            raise LabError(
                f"The TOSA reference model could not run region {number}: "
                f"{' '.join(said.split())[-400:].rstrip('.') or 'it was stopped, perhaps out of memory'}. "
                "The build and its report are still valid; check this program on an FVP instead."
            )
        with np.load(received) as saved:
            return [saved[name] for name in saved.files]
