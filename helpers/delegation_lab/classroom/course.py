"""The course's notebooks, and copying them into a work folder."""

from __future__ import annotations

from pathlib import Path

from ..core import places
from ..core.files import write_atomically

START = "notebooks/00_start_here.ipynb"
_PATTERNS = ("notebooks/*.ipynb", "labs/*.ipynb", "labs/README.md", "artifacts/README.md")


def files(solutions: bool) -> list[Path]:
    """Paths relative to the course folder."""
    root = places.course()
    patterns = (*_PATTERNS, "labs/solutions/*.ipynb") if solutions else _PATTERNS
    return [path.relative_to(root) for pattern in patterns for path in sorted(root.glob(pattern))]


def copy_to(folder: Path, solutions: bool) -> tuple[list[Path], list[Path]]:
    """Return what was copied, and what was kept because it was already there."""
    copied, kept = [], []
    for name in files(solutions):
        if (folder / name).exists() or (folder / name).is_symlink():
            kept.append(name)
        else:
            write_atomically(folder / name, (places.course() / name).read_bytes())
            copied.append(name)
    return copied, kept
