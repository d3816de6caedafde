"""A notebook's cells as HTML, for the worked copies and for the site."""

from __future__ import annotations

import os
import re
from pathlib import Path

import nbformat
from markupsafe import Markup
from nbconvert.filters import markdown2html_mistune
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from ..views import markup

CSS = Markup(
    "".join(
        f"@media(prefers-color-scheme:{scheme}){{{HtmlFormatter(style=style).get_style_defs('.highlight')}}}"
        for scheme, style in (("light", "xcode"), ("dark", "github-dark"))
    )
    + ".highlight{padding:.1em .8em;border-left:3px solid #8888;background:#8881}"
    "pre{white-space:pre-wrap;overflow-wrap:anywhere}"
    "table{border-collapse:collapse}td,th{padding:.25em .7em;text-align:left}"
)


def title(notebook: nbformat.NotebookNode) -> str:
    return notebook.cells[0].source.splitlines()[0].lstrip("# ")


def page_name(notebook: Path) -> str:
    """`notebook` is relative to the course folder. A lab shares its page with its solution."""
    return f"{'lab' if Path(os.path.normpath(notebook)).parts[0] == 'labs' else 'lesson'}_{notebook.stem}.html"


def text(source: str, folder: Path) -> Markup:
    """Markdown, with its links to other notebooks turned into links to their pages."""
    html = re.sub(r'<a class="anchor-link".*?</a>', "", markdown2html_mistune(source))
    return Markup(re.sub(r'href="([^"]+\.ipynb)(?=["#])', lambda link: f'href="{page_name(folder / link[1])}', html))


def code(source: str) -> Markup:
    return Markup(highlight(source, get_lexer_by_name("python"), HtmlFormatter()))


def output(shown: nbformat.NotebookNode) -> Markup:
    data = shown.get("data", {})
    if "text/html" in data:
        return Markup(data["text/html"])
    return markup.styled(markup.code(shown.get("text") or data.get("text/plain", "")))
