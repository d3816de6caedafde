"""How long a child process may take. Each limit is far above real use, so reaching one means that it is stuck."""

from __future__ import annotations

import subprocess
from collections.abc import Sequence
from typing import Any

from .errors import MachineError
from .places import whole_number

VELA = "Vela"
RUNTIME = "ExecuTorch's runtime"
TOSA = "The TOSA reference model"
C_COMPILER = "The C compiler"
WEIGHT_DECODER = "Vela's weight decoder"
EXPLORER = "Model Explorer's converter"
_SECONDS = {EXPLORER: 600, WEIGHT_DECODER: 600, VELA: 1800, RUNTIME: 600, TOSA: 3600, C_COMPILER: 600}
_SETTING = "TIME_LIMIT_SECONDS"


def seconds(child: str) -> int:
    return whole_number(_SETTING, _SECONDS[child], "seconds")


def exceeded(child: str) -> str:
    return (
        f"{child} had not finished after {seconds(child):,} seconds, and was stopped. If this computer is slow or "
        f"busy, set DELEGATION_LAB_{_SETTING} higher; otherwise try a smaller model or input."
    )


def run(child: str, command: Sequence[object], **options: Any) -> subprocess.CompletedProcess[bytes]:
    """Its output and its errors come back together, as `stdout`."""
    streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        return subprocess.run(list(map(str, command)), timeout=seconds(child), check=False, **streams, **options)
    except subprocess.TimeoutExpired as error:
        raise MachineError(exceeded(child)) from error
