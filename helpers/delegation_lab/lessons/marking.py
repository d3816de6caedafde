"""Marking a program for lab 5. Every figure is read, counted or run from the program's own bytes."""

from __future__ import annotations

import base64
import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ..accuracy import lowered
from ..core.errors import LabError, MachineError, cause
from ..core.results.findings import errors, unchecked
from ..core.results.report import Report
from ..ethos_u.operations import Computation, Convolution, Operation, Pooling, Transfer
from ..pte import files, payload
from ..pte.program import Call, Program, Slot
from ..workflows.check import inspect
from . import design_lab as task

KIND, FORMAT = "delegation-lab-design", 1
MAX_HAND_IN_BYTES = 4_000_000
TEST_SAMPLES = 300
# A program that is far over the limits is not run, so that no hand-in can take the marker's time or memory.
MAX_TENSOR_BYTES, MAX_WORK_TO_RUN, MAX_SECONDS = 4_000_000, 100_000_000, 120
MARKS = {"accuracy": 40, "sram": 20, "size": 20, "work": 20}


@dataclass(frozen=True)
class HandIn:
    student: str
    program: bytes
    kind: str = KIND
    format: int = FORMAT

    def to_json(self) -> bytes:
        return msgspec.json.encode(self)  # which writes bytes in base64

    @staticmethod
    def of(data: Any) -> HandIn:
        if not isinstance(data, dict) or data.get("kind") != KIND or data.get("format") != FORMAT:
            raise LabError("It is not a hand-in of lab 5.")
        try:
            return HandIn(task.checked_id(data["student"]), base64.b64decode(data["program"], validate=True))
        except (KeyError, TypeError, ValueError) as error:
            raise LabError(f"It is damaged ({cause(error)}).") from error


@dataclass(frozen=True)
class Marked:
    """None stands for what could not be measured."""

    program_bytes: int | None = None
    sram_bytes: int | None = None
    macs: int | None = None
    cpu_instructions: int | None = None
    accuracy: float | None = None
    problem: str = ""  # why it was not run

    @property
    def within(self) -> dict[str, bool]:
        """Whether it meets each limit."""

        def at_most(value: int | None, limit: int) -> bool:
            return value is not None and value <= limit

        return {
            "accuracy": (self.accuracy or 0) >= task.GOOD_ACCURACY,
            "sram": at_most(self.sram_bytes, task.MAX_SRAM_BYTES),
            "size": at_most(self.program_bytes, task.MAX_PROGRAM_BYTES),
            "work": at_most(self.macs, task.MAX_MACS) and at_most(self.cpu_instructions, task.MAX_CPU_INSTRUCTIONS),
        }

    @property
    def marks(self) -> dict[str, int]:
        """A program that does nothing meets every other limit, so those count only with a fair accuracy."""
        if (self.accuracy or 0) < task.FAIR_ACCURACY:
            return dict.fromkeys(MARKS, 0)
        marks = {name: MARKS[name] if is_within else 0 for name, is_within in self.within.items()}
        return marks | {"accuracy": marks["accuracy"] or MARKS["accuracy"] // 2}

    @property
    def total(self) -> int:
        return sum(self.marks.values())


def mark(hand_in: HandIn, draw: str) -> Marked:
    """`draw` chooses the test samples. Only a fault of this computer is raised."""
    figures: dict[str, Any] = {"program_bytes": len(hand_in.program)}
    try:
        loaded = files.from_bytes(hand_in.program, Path("model.pte"))
        program, macs = loaded.methods[0], _counted_work(loaded)
        report = inspect(loaded, None)
        sram = report.scratch_bytes + (report.fast_scratch_bytes or 0) + report.planned_bytes
        figures |= {"sram_bytes": sram, "macs": macs}
        figures["cpu_instructions"] = None if _unpriced(report) else report.cpu_instructions
        _check_fit_to_run(report, macs)
        return Marked(**figures, accuracy=_accuracy(program, *task.samples(hand_in.student, TEST_SAMPLES, draw)))
    except MachineError:
        raise
    except Exception as error:  # whatever a hand-in holds, the others are still marked
        problem = str(error) if isinstance(error, LabError) else f"It cannot be read or run ({cause(error)})."
        return Marked(**figures, problem=problem)


def _counted_work(loaded: files.ProgramFile) -> int:
    """This comes first, because it runs nothing."""
    loaded.require_its_constants()
    program = loaded.methods[0]
    if len(loaded.methods) > 1 or not all(step is None or isinstance(step, Call) for step in program.instructions):
        raise LabError(
            "It has a loop, a branch or a second method, so it might never end, and its work cannot be counted."
        )
    regions = [payload.read(call.delegate.payload, "A region") for call in program.calls if call.delegate]
    sizes = [slot.tensor.bytes for slot in program.values if isinstance(slot, Slot)]
    if sum([*sizes, *program.buffers, *(region.scratch_bytes for region in regions)]) > MAX_TENSOR_BYTES:
        raise LabError(f"Its tensors take over {MAX_TENSOR_BYTES // 10**6} MB, which is too much to try.")
    decoded = [region.decoded("a region") for region in regions]
    if any(f"ethos-{one.chip.family}-{one.chip.macs}" != task.TARGET for one in decoded):
        raise LabError(f"It was built for another NPU. Build it for {task.TARGET}.")
    if (macs := sum(_macs(operation) for one in decoded for operation in one.operations)) > MAX_WORK_TO_RUN:
        raise LabError(f"It has {macs:,} MACs, which is too much to try.")
    return macs


def _macs(operation: Operation) -> int:
    """A pool counts one for each place in each window, and any other operation one for each output."""
    if isinstance(operation, Transfer):
        return 0
    if not isinstance(operation, Computation):
        raise LabError("It has an NPU operation whose work cannot be counted.")
    window = math.prod(operation.window.size) if isinstance(operation, Convolution | Pooling) else 1
    depth = operation.input.shape.depth if isinstance(operation, Convolution) and not operation.depthwise else 1
    return math.prod(operation.output.shape) * window * depth


def _unpriced(report: Report) -> list[str]:
    return [step.op for step in report.timeline or () if step.kind != "npu" and step.left_out]


def _check_fit_to_run(report: Report, macs: int) -> None:
    if failed := unchecked(report.findings):
        raise LabError(f"It got stuck or ran out of memory. {failed[0].message}")
    if fatal := errors(report.findings):
        raise LabError(f"It has the error {fatal[0].id}. {fatal[0].message}")
    takes, gives = ([port.shape for port in ports or ()] for ports in (report.inputs, report.outputs))
    if takes != [(1, task.AXES, task.LENGTH)] or gives != [(1, task.CLASSES)]:
        raise LabError(f"It has to take one tensor of 1×{task.AXES}×{task.LENGTH}, and return one of 1×{task.CLASSES}.")
    if macs + (report.cpu_instructions or 0) > MAX_WORK_TO_RUN:
        raise LabError(f"It takes {report.cpu_instructions:,} CPU instructions, which is too much to try.")


def _accuracy(program: Program, windows: np.ndarray, labels: np.ndarray) -> float:
    answers, deadline = [], time.monotonic() + MAX_SECONDS
    with lowered.of_file(program) as running:
        running.host.may_stand_in = False
        for window in windows:
            answers.append(running([window[None]])[0].argmax())
            if time.monotonic() > deadline:
                raise LabError(f"It had not finished after {MAX_SECONDS} seconds, and was stopped.")
    return float(np.mean(np.array(answers) == labels))
