"""Telling what is on screen that its journal has changed, in this process or in another."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ...core.errors import LabError

_WATCHERS: dict[Path, list[Callable[[], None]]] = {}
_STAMPS: dict[Path, object] = {}


def watch(journal: Path, redraw: Callable[[], None]) -> Callable[[], None]:
    """Return a function that ends the watch."""
    _WATCHERS.setdefault(journal, []).append(redraw)
    return lambda: _WATCHERS[journal].remove(redraw)


def announce(journal: Path) -> None:
    _STAMPS[journal] = _stamp(journal)
    for redraw in list(_WATCHERS.get(journal, [])):
        with suppress(LabError):  # the change itself is saved, and forms report a journal that cannot be read
            redraw()


def look_for_changes() -> None:
    """Announce whatever another notebook's kernel has written."""
    for journal in list(_WATCHERS):
        if _STAMPS.get(journal) != _stamp(journal):
            announce(journal)


def _stamp(journal: Path) -> object:
    try:
        status = journal.stat()
    except OSError:
        return "absent"
    return status.st_ino, status.st_mtime_ns, status.st_size
