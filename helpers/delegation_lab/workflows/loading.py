"""A program that can be called many times, from Python."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..accuracy import lowered
from ..core.errors import CheckFailed, LabError
from ..core.files import StrPath
from ..core.process import TURN
from ..core.request import allowed_ids
from ..core.results.findings import allowing, blocking
from ..core.results.report import Report
from ..models.data import tensor_files
from ..pte import files
from .artifacts import folder_of, program_in
from .check import inspect


class LoadedProgram:
    """Call it with a tensor for each input. It takes and gives real values, also where the program has integers."""

    def __init__(self, report: Report, file: files.ProgramFile) -> None:
        self.report, self.inputs, self.outputs = report, report.inputs or (), report.outputs or ()
        held = ExitStack()
        self._program = held.enter_context(lowered.of_file(file.methods[0], report.findings or ()))
        self.close = weakref.finalize(self, held.close)  # it ends the runtime's process

    def __repr__(self) -> str:
        return f"<Program {self.report.name}>"

    def __call__(self, *inputs: Any) -> tuple[np.ndarray, ...]:
        if not self.close.alive:
            raise LabError("This program has been closed. Load it again, with lab.load.")
        arrays = tensor_files.fitted(tensor_files.as_arrays(inputs), self.inputs, "The input")
        with TURN:
            return tuple(self._program(arrays))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def load(path: StrPath | Report, *, allow: str | Sequence[str] = ()) -> LoadedProgram:
    """Any .pte, a build or its folder. A program with an error is refused, unless `allow` has that error's id."""
    file = folder_of(path) if isinstance(path, Report) else Path(path).expanduser()
    loaded = files.load(program_in(file) if file.is_dir() else file)
    loaded.require_its_constants()
    report = inspect(loaded, None)
    known = [*(report.findings or ()), *(path.findings or () if isinstance(path, Report) else ())]
    if fatal := {found.id: found for found in blocking(allowing(allowed_ids(allow), known))}:
        raise CheckFailed(
            [f"{found.message} To load it anyway, add --allow {id}" for id, found in fatal.items()], report
        )
    return LoadedProgram(report, loaded)
