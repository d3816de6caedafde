"""Each notebook's peak memory, and its slowest cell that builds or reveals a built-in model.

With --cold, each notebook starts from an empty cache, which is the worst case for memory.
Other arguments choose the notebooks whose paths contain them.
"""

from __future__ import annotations

import os
import re
import resource
import sys
import tempfile
from datetime import datetime
from pathlib import Path

import nbformat
from measure import checked, plain_recipe_seconds
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parent.parent
FOLDERS = ("notebooks", "labs", "labs/solutions")
LIMIT_MIB, LIMIT_RATIO = 1e9 / 2**20, 0.10
_BUILDS = re.compile(r"lab\.(build|sweep|run|repair|study_calibration|reveal|show|fvp_bundle)\(")


def execute(path: str) -> None:
    """Print the slowest such cell's seconds, and the CPU seconds of the kernel with its children."""
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook).execute()
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    slowest = 0.0
    if not any("models.custom(" in cell.source for cell in cells):
        for cell in (cell for cell in cells if _BUILDS.search(cell.source)):
            times = cell.metadata.execution
            start, end = (datetime.fromisoformat(times[f"iopub.status.{state}"]) for state in ("busy", "idle"))
            slowest = max(slowest, (end - start).total_seconds())
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(slowest, usage.ru_utime + usage.ru_stime)


def main(cold: bool, chosen: list[str]) -> None:
    plain = 0.0
    if not cold:
        checked([sys.executable, "-m", "delegation_lab", "warm"])
        plain = plain_recipe_seconds()
        print(f"The plain recipe took {plain:.1f} s.\n")
    print("| Notebook | Peak memory (MiB) | CPU seconds | Slowest built-in cell, against the plain recipe |")
    print("|---|---|---|---|")
    for path in (path for folder in FOLDERS for path in sorted(ROOT.glob(f"{folder}/*.ipynb"))):
        if chosen and not any(part in str(path.relative_to(ROOT)) for part in chosen):
            continue
        with tempfile.TemporaryDirectory() as work:
            env = {**os.environ, "DELEGATION_LAB_ARTIFACTS": work, "DELEGATION_LAB_JOURNAL": ""}
            env |= {"DELEGATION_LAB_CACHE": work, "DELEGATION_LAB_SHARED_CACHE": ""} if cold else {}
            done = checked([sys.executable, __file__, "--execute", str(path)], 0.1, own_memory=False, cwd=work, env=env)
        slowest, cpu = map(float, done.stdout.split()[-2:])
        memory = f"{done.peak_mib:.0f}{(', OVER 1 GB' if done.peak_mib > LIMIT_MIB else '')}"
        speed = (
            f"{slowest / plain:.3f}{(', MISSED' if slowest / plain > LIMIT_RATIO else '')}"
            if plain and slowest
            else "–"
        )
        print(f"| {path.relative_to(ROOT).with_suffix('')} | {memory} | {cpu:.0f} | {speed} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--execute"]:
        execute(sys.argv[2])
    else:
        main("--cold" in sys.argv, [argument for argument in sys.argv[1:] if argument != "--cold"])
