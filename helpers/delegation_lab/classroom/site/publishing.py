"""Putting the site's files into a folder: all of them or none, and never over anything else."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

from ...support.errors import LabError
from ...support.files import cannot_write

MARK = "Made by delegation-lab site, which replaces this file."


def check_free(folder: Path, names: Iterable[str]) -> None:
    for path in (folder / name for name in names):
        if os.path.lexists(path) and not (path.is_file() and MARK.encode() in path.read_bytes()[:200]):
            raise LabError(f"`{path}` is not from an earlier site, and would be lost. Move it, or give another folder.")


def publish(folder: Path, files: Mapping[str, str]) -> None:
    check_free(folder, files)
    try:
        with tempfile.TemporaryDirectory(prefix=".site-", dir=folder) as staging:
            new, old = Path(staging, "new"), Path(staging, "old")
            new.mkdir()
            old.mkdir()
            for name, text in files.items():
                (new / name).write_text(text, encoding="utf-8")
                if (folder / name).exists():
                    shutil.copy2(folder / name, old / name)
            _swap(folder, new, old, files)
    except OSError as error:
        raise cannot_write(folder, error) from error


def _swap(folder: Path, new: Path, old: Path, names: Iterable[str]) -> None:
    try:
        for name in names:
            (new / name).replace(folder / name)
    except BaseException:
        for name in names:
            if (old / name).exists():
                (old / name).replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)
        raise
