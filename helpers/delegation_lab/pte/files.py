"""From a file that somebody has to the program in it."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from ..core.errors import LabError
from ..core.files import StrPath, existing_file
from . import containers, payload, program
from .program import Program

MAX_BYTES = 500_000_000
SUFFIXES = (".pte", ".bpte", *containers.C_SUFFIXES)


@dataclass(frozen=True)
class ProgramFile:
    path: Path
    data: bytes = field(repr=False)  # the program alone, without any container
    methods: tuple[Program, ...]  # `forward` comes first

    @property
    def size(self) -> int:
        return len(self.data)

    @property
    def needs_data_file(self) -> str | None:
        """In words, if some of its constants are kept outside it."""
        if not any(method.has_external_constants for method in self.methods):
            return None
        return f"`{self.path.name}` was built with external constants, so it needs its .ptd file, which holds them."

    def require_its_constants(self) -> None:
        if self.needs_data_file:
            raise LabError(f"{self.needs_data_file} This tool reads none. Build it again with the constants inside.")


def is_program(given: object) -> bool:
    """Whether a model, as the user names it, is a finished program."""
    return isinstance(given, str | os.PathLike) and os.fspath(given).lower().endswith(SUFFIXES)


def load(path: StrPath) -> ProgramFile:
    file = existing_file(path, "program")
    if (size := file.stat().st_size) > MAX_BYTES:
        raise LabError(f"`{file}` has {size / 1e6:,.0f} MB, over the limit of 500 MB. Check that it is the right file.")
    return from_bytes(containers.program_in(file), file)


def from_bytes(data: bytes, file: Path) -> ProgramFile:
    """`file` names it in messages."""
    methods = program.read_all(data, f"`{file}`")
    backends = {call.delegate.backend for method in methods for call in method.calls if call.delegate}
    if others := sorted(backends - {payload.BACKEND}):
        raise LabError(
            f"`{file}` was built for {', '.join(others)}, and this tool knows only the Ethos-U. Lower the model "
            "with EthosUPartitioner, or with `delegation-lab lower`."
        )
    return ProgramFile(file, data, methods)
