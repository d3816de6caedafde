"""The course's notebooks: copying them into a work folder, and running one apart from anybody's own work."""

from __future__ import annotations

import os
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from traitlets.config import Config

from ..core import places
from ..core.errors import LabError
from ..core.files import write_atomically

JOURNAL = "predictions.json"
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


def read(name: Path) -> nbformat.NotebookNode:
    """`name` is relative to the course folder."""
    return nbformat.read(places.course() / name, as_version=4)


def executed(name: Path, work: Path, set_up: str = "") -> nbformat.NotebookNode:
    """Its journal and its artifacts are in the folder `work`. The code in `set_up` runs first, and is not kept."""
    notebook = read(name)
    notebook.cells.insert(0, nbformat.v4.new_code_cell(set_up))
    settings = {"DELEGATION_LAB_JOURNAL": str(work / JOURNAL), "DELEGATION_LAB_ARTIFACTS": str(work / "artifacts")}
    # Sockets in a private folder, since other users of this computer could listen in on a port.
    config = Config(KernelManager={"transport": "ipc", "ip": str(work / "kernel")} if os.name == "posix" else {})
    resources = {"metadata": {"path": str(work)}}
    client = NotebookClient(notebook, store_widget_state=False, resources=resources, config=config)
    try:
        client.execute(env={**os.environ, **settings})
    except (CellExecutionError, DeadKernelError) as error:
        problem = getattr(error, "evalue", error)
        raise LabError(f"`{name}` failed: {problem}\nOpen it in JupyterLab to see the cell.") from error
    del notebook.cells[0]
    return notebook
