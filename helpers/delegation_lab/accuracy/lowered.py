"""The lowered program on real values, whether it is a build of ours or anybody's file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..pte import interfaces, judging, program
from ..pte.runtime import Runtime
from ..results.findings import Finding
from ..results.report import Report
from ..support.errors import LabError, MachineError
from ..support.quiet import stage
from . import regions
from .host import Host

_REMEDY = "Try the program on an FVP or a board instead."


@dataclass(frozen=True)
class LoweredProgram:
    host: Host
    mismatch: Finding | None = None  # in a build's words, which name the layer

    def __call__(self, inputs: Sequence[np.ndarray], check: bool = True) -> list[np.ndarray]:
        """With integer inputs and outputs, this converts them as the application would."""
        takes, gives = (judging.ports(self.host.program, side) for side in ("input", "output"))
        try:
            with stage("The host run", _REMEDY):
                raw = self.host.run([port.stored(x) for port, x in zip(takes, inputs, strict=True)], check)
        except LabError as error:
            if self.mismatch and not isinstance(error, MachineError):
                raise LabError(f"The program is too broken to run. {self.mismatch}") from error
            raise
        return [port.real(y) for port, y in zip(gives, raw, strict=True)]


@contextmanager
def of_build(report: Report, build: Path) -> Iterator[LoweredProgram]:
    mismatch = next((finding for finding in report.findings or () if finding.id == interfaces.ID), None)
    with Runtime() as runtime:
        host = Host(program.read((build / "model.pte").read_bytes()), runtime, regions.sources(report, build))
        yield LoweredProgram(host, mismatch)


@contextmanager
def of_file(method: program.Program) -> Iterator[LoweredProgram]:
    with Runtime() as runtime:
        yield LoweredProgram(Host(method, runtime))
