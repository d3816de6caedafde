"""Running one of the course's notebooks from top to bottom, apart from anybody's own work."""

from __future__ import annotations

import os
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from traitlets.config import Config

from ..core import places
from ..core.errors import LabError

JOURNAL = "predictions.json"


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
