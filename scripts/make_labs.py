"""Write the student copies in labs/ from labs/solutions/, which are the only ones to edit.

A cell tagged `solution-only` is left out. Inside a cell, the lines from
`# Solution, in place of: STUB` to `# End of solution` become STUB. In C, those comments start with `//`.
"""

from __future__ import annotations

import re
from pathlib import Path

import nbformat

LABS = Path(__file__).resolve().parent.parent / "labs"
_SOLUTION = re.compile(r"(?:#|//) Solution, in place of: (.*?)\n.*?(?:#|//) End of solution", re.DOTALL)


def student_copy(solution: Path) -> str:
    notebook = nbformat.read(solution, as_version=4)
    notebook.cells = [cell for cell in notebook.cells if "solution-only" not in cell.metadata.get("tags", ())]
    for cell in notebook.cells:
        cell.source = _SOLUTION.sub(r"\1", cell.source).replace("](../../", "](../")
    return nbformat.writes(notebook) + "\n"


if __name__ == "__main__":
    for path in sorted(LABS.glob("solutions/*.ipynb")):
        (LABS / path.name).write_text(student_copy(path), encoding="utf-8")
