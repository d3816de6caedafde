"""Worked copies: every lesson and solution, really executed, as HTML that needs no network."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import nbformat
from markupsafe import Markup
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbconvert.filters import markdown2html_mistune
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from ..lessons.catalogue import QUIZZES
from ..predictions.journal import Journal
from ..support import places
from ..support.errors import LabError
from ..support.files import write_atomically
from ..views import markup
from ..views.page import page
from . import course

_CSS = Markup(
    ".highlight{padding:.1em .8em;overflow-x:auto;border-left:3px solid #8888}"
    "table{border-collapse:collapse}td,th{padding:.25em .7em;text-align:left}"
    + HtmlFormatter(style="default").get_style_defs(".highlight")
    + "@media(prefers-color-scheme:dark){"
    + HtmlFormatter(style="github-dark").get_style_defs(".highlight")
    + "}"
)


def export(folder: Path, say: Callable[[str], None]) -> Path:
    """Return the index page. The predictions shown are the right answers, filled in for the purpose."""
    notebooks = [
        name for name in course.files(solutions=True) if name.suffix == ".ipynb" and name.parent.name != "labs"
    ]
    pages = {}
    with tempfile.TemporaryDirectory() as work:
        journal = Journal(Path(work, "predictions.json"))
        for quiz in QUIZZES:
            journal.lock(quiz.id, {q.id: q.expected for q in quiz.questions if q.expected is not None})
        settings = {
            "DELEGATION_LAB_JOURNAL": str(journal.path),
            "DELEGATION_LAB_ARTIFACTS": str(Path(work, "artifacts")),
        }
        for name in notebooks:
            say(f"Running {name}")
            notebook = nbformat.read(places.course() / name, as_version=4)
            client = NotebookClient(notebook, store_widget_state=False, resources={"metadata": {"path": work}})
            try:
                client.execute(env={**os.environ, **settings})
            except (CellExecutionError, DeadKernelError) as error:
                problem = getattr(error, "evalue", error)
                raise LabError(f"`{name}` failed: {problem}\nOpen it in JupyterLab to see the cell.") from error
            title, file = notebook.cells[0].source.splitlines()[0].lstrip("# "), _page_name(name)
            body = markup.join(Markup(_cell(cell, name.parent)) for cell in notebook.cells)
            write_atomically(folder / file, page(title, body, _CSS, heading=False))
            pages[file] = title
    index = markup.render("worked_index.html", pages=pages)
    write_atomically(folder / "index.html", page("Delegation Lab: worked copies", index))
    return folder / "index.html"


def _page_name(notebook: Path) -> str:
    """`notebook` is relative to the course folder. A lab shares its page with its solution."""
    return f"{'lab' if Path(os.path.normpath(notebook)).parts[0] == 'labs' else 'lesson'}_{notebook.stem}.html"


def _cell(cell: nbformat.NotebookNode, folder: Path) -> str:
    if cell.cell_type == "markdown":
        html = markdown2html_mistune(cell.source).replace("<details>", "<details open>")
        html = re.sub(r'<a class="anchor-link".*?</a>', "", html)
        return re.sub(r'href="([^"]+\.ipynb)"', lambda link: f'href="{_page_name(folder / link[1])}"', html)
    html = highlight(cell.source, get_lexer_by_name("python"), HtmlFormatter())
    for output in cell.get("outputs", []):
        data = output.get("data", {})
        html += data.get("text/html") or str(
            markup.styled(markup.code(output.get("text") or data.get("text/plain", "")))
        )
    return html
