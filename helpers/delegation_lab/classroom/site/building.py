"""From the notebooks to the site's files.

A notebook says in two ways what differs on the site. A cell tagged `jupyter-only`, or a span of that class, is left
out. A cell tagged `needs-notebook` asks the reader to run something, and is followed by a link to a real notebook.
"""

from __future__ import annotations

import hashlib
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import nbformat
from markupsafe import Markup

from ...core import user_files
from ...core.errors import LabError
from ...lessons import playground
from ...views import markup
from ...views.widget import front
from ...workflows.keys import versions
from .. import cells, course
from . import pieces, stand_ins

INDEX = "index.html"
_TOOLS = {"delegation-lab": "Delegation Lab", "executorch": "ExecuTorch", "ethos-u-vela": "Vela", "torch": "PyTorch"}
_JUPYTER_ONLY = re.compile(r' ?<span class="jupyter-only">.*?</span>')


def build(folder: Path, notebooks_url: str | None, say: Callable[[str], None]) -> Path:
    """Return the index page. Nothing in `folder` changes until every page is ready."""
    if notebooks_url and not notebooks_url.startswith(("https://", "http://")):
        raise LabError(f"--notebooks is `{notebooks_url}`. Give the https:// address of your hub, or a Binder link.")
    names = [name for name in course.files(solutions=False) if name.suffix == ".ipynb"]
    pages = dict(zip([INDEX, *map(cells.page_name, names[1:])], names, strict=True))
    files = assets()
    user_files.check_free(folder, "site", [*files, *pages])
    common = {
        "edition": hashlib.sha256("".join(files.values()).encode()).hexdigest()[:8],  # so that no old script is reused
        "versions": ", ".join(f"{title} {versions()[tool]}" for tool, title in _TOOLS.items()),
        "notebooks": notebooks_url,
    }
    with tempfile.TemporaryDirectory() as work:
        for file, name in pages.items():
            runs = name.parent.name != "labs" or name.as_posix() == playground.LESSON.notebook
            say(f"{'Running' if runs else 'Reading'} {name}")
            notebook = course.executed(name, Path(work), stand_ins.SET_UP) if runs else course.read(name)
            body = Markup("\n").join(_body(notebook, name.parent))
            page = {"title": cells.title(notebook), "body": body, "was_run": runs, "is_index": file == INDEX}
            files[file] = str(markup.render("site/page.html", **page, **common))
    user_files.fill(folder, "site", files)
    return folder / INDEX


def assets() -> dict[str, str]:
    """One plain script, since a browser loads no modules from a folder on disk."""
    shared = front("storage.js", "fields.js", "site/records.js", "site/merging.js", "site/book.js", "site/link.js")
    widgets = [
        front(f"{kind}.js").replace("export default", f"WIDGETS.{kind} =") for kind in ("form", "journal", "playground")
    ]
    script = ['"use strict";', "const WIDGETS = {};", shared, *widgets, front("site/reveal.js", "site/page.js")]
    style = [str(cells.CSS), str(markup.CSS), front("form.css", "site/site.css")]
    return {"site.js": "\n".join(script), "site.css": "\n".join(style)}


def _body(notebook: nbformat.NotebookNode, folder: Path) -> Iterator[Markup]:
    for cell in notebook.cells:
        tags = cell.metadata.get("tags", ())
        if "jupyter-only" in tags:
            continue
        if cell.cell_type == "markdown":
            yield _text(_JUPYTER_ONLY.sub("", cell.source), folder)
        else:
            yield cells.code(cell.source)
        for output in cell.get("outputs", ()):
            if _is_of_the_moment(output):
                continue
            yield cells.output(output).replace(Markup("<style>{}</style>").format(markup.CSS), "")
        if "needs-notebook" in tags:
            yield pieces.needs_notebook()


def _is_of_the_moment(output: nbformat.NotebookNode) -> bool:
    """A line of progress; or a library's warning, which has the path of its file."""
    is_progress = output.get("data", {}).get("text/html", "").startswith('<div role="status"')
    return is_progress or output.get("name") == "stderr"


def _text(source: str, folder: Path) -> Markup:
    """A wide table scrolls by itself, so that the page does not."""
    around = r'<div class="dl"><div class="dl-scroll" tabindex="0" role="group" aria-label="Table">\g<0></div></div>'
    html = str(cells.text(source, folder))  # on Markup, re.sub would escape what it puts in
    html = html.replace(cells.page_name(Path(course.START)), INDEX)
    return Markup(re.sub(r"<table>.*?</table>", around, html, flags=re.DOTALL))
