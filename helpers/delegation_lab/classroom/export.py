"""Worked copies: every lesson and solution, really executed, as HTML that needs no network."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path

import nbformat
from markupsafe import Markup

from ..core import user_files
from ..lessons.catalogue import QUIZZES
from ..lessons.predictions.journal import Journal
from ..views import markup
from ..views.page import page
from . import cells, course


def export(folder: Path, say: Callable[[str], None]) -> Path:
    """Return the index page. The predictions shown are the right answers, filled in for the purpose."""
    notebooks = [
        name for name in course.files(solutions=True) if name.suffix == ".ipynb" and name.parent.name != "labs"
    ]
    user_files.check_free(folder, "export", [*map(cells.page_name, notebooks), "index.html"])
    pages, files = {}, {}
    with tempfile.TemporaryDirectory() as work:
        journal = Journal(Path(work, course.JOURNAL))
        for quiz in QUIZZES:
            journal.lock(quiz.id, {q.id: q.expected for q in quiz.questions if q.expected is not None})
        for name in notebooks:
            say(f"Running {name}")
            notebook = course.executed(name, Path(work))
            title, file = cells.title(notebook), cells.page_name(name)
            body = markup.join(_cell(cell, name.parent) for cell in notebook.cells)
            files[file] = page(title, body, cells.CSS, heading=False)
            pages[file] = title
    index = markup.render("worked_index.html", pages=pages)
    user_files.fill(folder, "export", files | {"index.html": page("Delegation Lab: worked copies", index)})
    return folder / "index.html"


def _cell(cell: nbformat.NotebookNode, folder: Path) -> Markup:
    if cell.cell_type == "markdown":
        return cells.text(cell.source.replace("<details>", "<details open>"), folder)
    return cells.code(cell.source) + markup.join(map(cells.output, cell.outputs))
