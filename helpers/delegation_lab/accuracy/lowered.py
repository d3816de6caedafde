"""The lowered program on real values, whether it is a build of ours or anybody's file."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..core import state
from ..core.errors import LabError, MachineError
from ..core.process import stage
from ..core.results.findings import NOT_CHECKED, Finding, errors, ids_of
from ..core.results.report import Report
from ..ethos_u.errors import DamagedStream, IndexOutOfRange, UnknownOperation
from ..pte import judging, program
from ..pte.runtime import Runtime
from . import regions
from .host import Host

_REMEDY = "Try the program on an FVP or a board instead."


class CannotRun(LabError):
    """The program has an error that keeps it from running. `finding` adds to those that were known."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.message)
        self.finding = finding


class LoweredProgram:
    def __init__(self, host: Host, known: Sequence[Finding] = ()) -> None:
        """`known` is what its build, or `check`, found."""
        self.host, self.known = host, known
        self.takes, self.gives = (judging.ports(host.program, side) for side in ("input", "output"))
        self._is_first_call = True

    def __call__(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        """With integer inputs and outputs, this converts them as the application would.

        The first call also compares each region with its TOSA, which is slow.
        """
        check, self._is_first_call = self._is_first_call, False
        with _blaming_its_errors(self.known), stage("The host run", _REMEDY):
            raw = self.host.run([port.stored(x) for port, x in zip(self.takes, inputs, strict=True)], check)
        return [port.real(y) for port, y in zip(self.gives, raw, strict=True)]

    def giving(self, count: int) -> state.Call:
        """Only the model's own outputs. Any input that the model changes comes out before those."""
        return lambda inputs: self(inputs)[-count:]


@contextmanager
def of_build(report: Report, build: Path) -> Iterator[LoweredProgram]:
    method = program.read((build / "model.pte").read_bytes())
    with of_file(method, report.findings or (), regions.sources(report, build)) as lowered:
        yield lowered


@contextmanager
def of_file(
    method: program.Program, known: Sequence[Finding] = (), sources: Sequence[regions.RegionSource] | None = None
) -> Iterator[LoweredProgram]:
    with Runtime() as runtime:
        with _blaming_its_errors(known):
            host = Host(method, runtime, sources)
        yield LoweredProgram(host, known)


@contextmanager
def _blaming_its_errors(known: Sequence[Finding]) -> Iterator[None]:
    """If a program has an error and then fails to run, that is a result, and no failure of this tool."""
    try:
        yield
    except (MachineError, UnknownOperation, IndexOutOfRange):  # of this computer, this tool or the input
        raise
    except LabError as error:
        if isinstance(error, DamagedStream) and "bad-commands" not in ids_of(known):
            raise CannotRun(Finding("bad-commands", "error", error.fact)) from error
        if not errors(known):
            raise
        message = "The program could not be run here, so none of its numbers were checked. Fix its errors first."
        raise CannotRun(Finding(NOT_CHECKED, "warning", message)) from error
