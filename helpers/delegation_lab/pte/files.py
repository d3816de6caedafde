"""From a file that somebody has to the program in it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from ..support.errors import LabError
from ..support.files import StrPath, existing_file
from . import payload, program
from .program import Program

MAX_BYTES = 500_000_000
SUFFIXES = (".pte",)


@dataclass(frozen=True)
class ProgramFile:
    path: Path
    size: int  # of the program, in bytes
    methods: tuple[Program, ...]  # `forward` comes first


def is_program(given: object) -> bool:
    """Whether a model, as the user names it, is a finished program."""
    return isinstance(given, str | os.PathLike) and os.fspath(given).lower().endswith(SUFFIXES)


def load(path: StrPath) -> ProgramFile:
    file = existing_file(path, "program")
    if (size := file.stat().st_size) > MAX_BYTES:
        raise LabError(f"`{file}` has {size / 1e6:,.0f} MB, over the limit of 500 MB. Check that it is the right file.")
    methods = (program.read(file.read_bytes(), f"`{file}`"),)
    backends = {call.delegate.backend for method in methods for call in method.calls if call.delegate}
    if others := sorted(backends - {payload.BACKEND}):
        raise LabError(
            f"`{file}` was built for {', '.join(others)}, and this tool knows only the Ethos-U. Lower the model "
            "with EthosUPartitioner, or with `delegation-lab lower`."
        )
    return ProgramFile(file, size, methods)
