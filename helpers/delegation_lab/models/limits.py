"""How large a model may be. Past these limits a build is refused, instead of running out of memory."""

from __future__ import annotations

import os
import zipfile
from contextlib import suppress
from pathlib import Path

from ..core.errors import LabError
from ..core.places import megabytes

DEFAULT_MB = 300


def _default_mb() -> int:
    """Lower where Binder or JupyterHub caps memory: the tools take 700 MB, and a build ten times the model."""
    cap = os.environ.get("MEM_LIMIT", "")
    return min(DEFAULT_MB, max(20, (int(cap) // 1_000_000 - 700) // 10)) if cap.isdecimal() else DEFAULT_MB


def check_size(size: int, what: str) -> None:
    if size > (limit := megabytes("MAX_MODEL_MB", _default_mb())):
        raise LabError(
            f"{what}: {size / 1e6:,.0f} MB, over the limit of {limit // 1_000_000} MB. A build needs roughly "
            "ten times that much memory. Use a smaller model or input; or, if you have the memory, raise "
            "DELEGATION_LAB_MAX_MODEL_MB."
        )


def check_file(path: Path, what: str) -> None:
    """An .npz, a .pt and a .pt2 are zips, which may hold far more than their own size."""
    size = path.stat().st_size
    with path.open("rb") as file, suppress(zipfile.BadZipFile, NotImplementedError, ValueError):  # its reader says so
        if file.read(4) == b"PK\3\4":
            size = max(size, sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
    check_size(size, what)
