"""One delegate call on this computer: run from Vela's commands, and compared with its TOSA where there is one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.errors import LabError, MachineError
from ..core.results.findings import NOT_CHECKED, Finding
from ..core.results.report import Report
from ..ethos_u.errors import UnknownOperation
from ..ethos_u.execution import Npu
from ..pte import interfaces, payload
from ..pte.program import Call, Program, Slot
from ..toolchain import regions, vela
from . import tosa


@dataclass(frozen=True)
class RegionSource:
    """What a build knows of a region, and its .pte does not."""

    tosa: Path
    outputs: int
    complete: bool  # Vela placed all of it on the NPU


def sources(report: Report, build: Path) -> list[RegionSource]:
    steps = [step for step in report.steps if step.kind == "npu"]
    return [
        RegionSource(build / regions.folder_name(number) / vela.TOSA, len(step.exits), not region.vela_cpu_operators)
        for number, (step, region) in enumerate(zip(steps, report.regions, strict=True), 1)
    ]


class HostedRegion:
    def __init__(self, number: int, call: Call, program: Program, source: RegionSource | None) -> None:
        assert call.delegate
        self.number, self.source = number, source
        self.matches_tosa: bool | None = None  # None until the two have been compared
        self.findings: list[Finding] = []
        self.results: Sequence[np.ndarray] = ()  # of the last run
        self.npu: Npu | None = None  # None if TOSA stands in

        compiled = payload.read(call.delegate.payload, f"The payload of region {number}")
        slots = [slot for index in call.args if isinstance(slot := program.values[index], Slot)]
        self.inputs = len(slots) - source.outputs if source else len(compiled.inputs)
        self.mismatch = next(interfaces.mismatches(number, slots, compiled, None), None)
        if self.mismatch is None and (source is None or source.complete):
            try:
                self.npu = compiled.npu(f"region {number}")
            except UnknownOperation as error:
                if source is None:
                    raise
                message = f"{error.fact} That region's TOSA stood in, so its commands were not checked."
                self.findings.append(Finding(NOT_CHECKED, "warning", f"{message} Try an FVP or a board."))

    def run(self, tensors: Sequence[np.ndarray], check: bool) -> None:
        """`tensors` are the inputs and then the outputs, each with its axes in the order that they lie in memory."""
        inputs, outputs = tensors[: self.inputs], tensors[self.inputs :]
        results = self._from_commands(inputs, outputs)
        if results is None:
            results = self._from_tosa(inputs)
        elif check and self.source:
            self._compare(inputs, results)
        self.results = results
        for destination, result in zip(outputs, results, strict=True):
            # Where the types differ, the build has an interface-mismatch finding.
            np.copyto(destination, result.reshape(destination.shape), casting="unsafe")

    def _from_commands(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> list[np.ndarray] | None:
        if self.npu is None:
            return None
        written = self.npu.run([array.tobytes() for array in inputs])
        return [
            np.frombuffer(data, like.dtype).reshape(like.shape) for data, like in zip(written, outputs, strict=True)
        ]

    def _from_tosa(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        if self.source is None:
            raise LabError(f"The program is too broken to run. {self.mismatch}")
        return tosa.run(self.source.tosa, self.number, inputs)

    def _compare(self, inputs: Sequence[np.ndarray], results: Sequence[np.ndarray]) -> None:
        try:
            expected = self._from_tosa(inputs)
        except MachineError:
            raise
        except LabError as error:
            message = f"{error} Its commands ran, with no TOSA result to compare them with."
            self.findings.append(Finding(NOT_CHECKED, "warning", message))
            return
        pairs = zip(results, expected, strict=True)
        errors = np.concatenate([np.abs(ours.ravel().astype(np.int64) - theirs.ravel()) for ours, theirs in pairs])
        self.matches_tosa = self.matches_tosa is not False and not errors.any()
        if errors.any():
            self.findings.append(
                Finding(
                    "commands-differ",
                    "error",
                    f"On the same inputs, region {self.number}'s commands and its TOSA differ in "
                    f"{np.count_nonzero(errors):,} of {errors.size:,} integers, by up to {errors.max():,}. Either Vela "
                    "compiled the region inexactly, or this tool's executor misreads a command. The results here are "
                    "the commands'. An FVP or a board can tell which is at fault.",
                )
            )
