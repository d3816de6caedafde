"""A content-addressed store of finished work.

An entry is a folder named by its key, with a manifest of file digests that is written last. An
entry that does not match its manifest, whether unfinished or damaged, is made again. A shared
cache is only ever read.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from filelock import FileLock, Timeout

from ..core import places
from ..core.errors import LabError
from ..core.files import file_digest, write_atomically
from ..core.process import release_memory
from ..core.progress import Progress

DEFAULT_LIMIT_MB = 2000
_MANIFEST, _NOT_TO_KEEP, _RESULT = "manifest.json", "not-to-keep", "result.json"
T = TypeVar("T")


@contextmanager
def entry(
    key: str, make: Callable[[Path], None], progress: Progress, enabled: bool = True
) -> Iterator[tuple[Path, bool]]:
    """Yield the entry's folder and whether it was already there. `make` fills an empty folder."""
    if not enabled:
        with tempfile.TemporaryDirectory(prefix="delegation-lab-") as scratch:
            make(Path(scratch))
            yield Path(scratch), False
        return
    shared = places.shared_cache()
    if shared and _whole(shared / "entries" / key):
        yield shared / "entries" / key, True
        return
    limit, folder = limit_bytes(), places.cache() / "entries" / key
    with _locked(folder, progress):
        hit = _whole(folder)
        if hit:
            os.utime(folder)
        else:
            _fill(folder, make)
            if "torch" in sys.modules:
                release_memory()
            shrink(limit)
        try:
            yield folder, hit
        finally:
            if (folder / _NOT_TO_KEEP).exists():
                shutil.rmtree(folder, ignore_errors=True)


def remembered(
    key: str,
    kind: type[T],
    measure: Callable[[], T],
    progress: Progress,
    enabled: bool = True,
    worth_keeping: Callable[[T], bool] = lambda _: True,
) -> tuple[T, bool]:
    """For a result that is plain data: what `measure` returns, and whether that was already in the cache."""

    def make(folder: Path) -> None:
        (folder / _RESULT).write_bytes(msgspec.json.encode(result := measure()))
        if not worth_keeping(result):
            do_not_keep(folder)

    with entry(key, make, progress, enabled) as (folder, hit):
        return msgspec.json.decode((folder / _RESULT).read_bytes(), type=kind), hit


def do_not_keep(folder: Path) -> None:
    """For a `make` to call: its folder serves this once, and is made again next time."""
    (folder / _NOT_TO_KEEP).touch()


def limit_bytes() -> int:
    return places.megabytes("CACHE_MB", DEFAULT_LIMIT_MB)


def sizes() -> dict[Path, int]:
    """Every entry's size in bytes, least recently used first."""
    found = []
    for folder in (places.cache() / "entries").glob("*"):
        if re.fullmatch("[0-9a-f]{64}", folder.name):
            with suppress(OSError):  # another process is removing it
                size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
                found.append((folder.stat().st_mtime, folder, size))
    return {folder: size for _, folder, size in sorted(found)}


def shrink(limit: int) -> None:
    """Remove the least recently used entries until the rest fit. Entries in use are left alone."""
    entries = sizes()
    total = sum(entries.values())
    for folder, size in entries.items():
        if limit and total <= limit:
            break
        with suppress(Timeout), _lock(folder).acquire(blocking=False):
            shutil.rmtree(folder, ignore_errors=True)
            total -= size


def _lock(folder: Path) -> FileLock:
    return FileLock(folder.parent.parent / "locks" / folder.name)


@contextmanager
def _locked(folder: Path, progress: Progress) -> Iterator[None]:
    lock = _lock(folder)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0.5)
        except Timeout:
            progress("Waiting for another process that is doing the same work")
            lock.acquire()
    except OSError as error:
        raise LabError(
            f"Cannot use the cache at `{places.cache()}`: {error.strerror}. Set DELEGATION_LAB_CACHE to a "
            "folder that you can write to, or pass --no-cache."
        ) from error
    try:
        yield
    finally:
        lock.release()


def _fill(folder: Path, make: Callable[[Path], None]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        make(folder)
        if (folder / _NOT_TO_KEEP).exists():
            return
        files = (path for path in folder.rglob("*") if path.is_file())
        digests = {path.relative_to(folder).as_posix(): file_digest(path) for path in files}
        write_atomically(folder / _MANIFEST, json.dumps({"key": folder.name, "files": digests}))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _whole(folder: Path) -> bool:
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        files = manifest["files"]
        intact = all(file_digest(folder / name) == digest for name, digest in files.items())
        return bool(files) and intact and manifest["key"] == folder.name
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return False
