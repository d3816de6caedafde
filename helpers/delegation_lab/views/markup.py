"""HTML, from the Jinja2 templates beside this file.

Everything here returns Markup. Any other string is text, and is escaped wherever it meets Markup.
"""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup, escape

from ..support.keywords import for_the_reader

if TYPE_CHECKING:
    import pandas as pd

CSS = Markup(Path(__file__).with_name("style.css").read_text(encoding="utf-8"))
EMPTY = Markup()
# From the Okabe-Ito palette, which stays distinct for colour-blind readers.
COLOURS = {"npu": "#0072b2", "model": "#d55e00", "boundary": "#cc79a7", "bookkeeping": "#8c8c8c"}


@dataclass(frozen=True, repr=False)
class View:
    """Something to show. `frame` is its data as a pandas DataFrame, if it has any."""

    html: Markup
    frame: pd.DataFrame | None = None

    def _repr_html_(self) -> str:
        return str(styled(self.html))

    def __repr__(self) -> str:
        visible = re.sub(r"<(svg|details).*</\1>", " ", self.html, flags=re.DOTALL)
        return Markup(visible.replace("<", " <")).striptags()[:2000] or "<View>"


def prose(text: str) -> Markup:
    """Text in which `backticks` mark code and **stars** mark emphasis."""
    marked = re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text)))
    return Markup(re.sub(r"\*\*(\w[^*<]*)\*\*", r"<b>\1</b>", marked))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["prose"] = prose
_TEMPLATES.filters["for_the_reader"] = for_the_reader
_PIECES: Any = _TEMPLATES.get_template("pieces.html").module


def render(template: str, /, **values: object) -> Markup:
    return Markup(_TEMPLATES.get_template(template).render(values))


def join(parts: Iterable[Markup]) -> Markup:
    return EMPTY.join(parts)


def styled(html: Markup) -> Markup:
    return _PIECES.styled(CSS, html)


def title(text: str) -> Markup:
    return _PIECES.title(text)


def paragraph(text: str) -> Markup:
    return _PIECES.paragraph(text)


def note(text: str) -> Markup:
    return _PIECES.note(text)


def status(text: str) -> Markup:
    """A message that a screen reader announces when it changes."""
    return _PIECES.status(text)


def callout(text: str, warning: bool = False) -> Markup:
    return _PIECES.callout(for_the_reader(text), warning)


def code(text: str) -> Markup:
    return _PIECES.code(text)


def folded(summary: str, html: Markup) -> Markup:
    return _PIECES.folded(summary, html)


def side_by_side(parts: list[Markup]) -> Markup:
    return _PIECES.side_by_side(parts)


def data_uri(data: bytes, mime: str) -> str:
    return f"data:{mime};base64,{base64.b64encode(data).decode()}"


def download_link(text: str, name: str, data: bytes) -> Markup:
    return _PIECES.download_link(text, name, data_uri(data, "application/octet-stream"))


def table(frame: pd.DataFrame, decimals: int = 2, first: Sequence[str] = ()) -> Markup:
    """Numbers are right-aligned, with thousands separators. The index is shown if it has a name.

    The columns in `first` come first, so that they stay in view on a narrow screen.
    """

    def text(value: Any) -> str:
        if isinstance(value, float):
            return "–" if value != value else f"{value:,.{decimals}f}"
        return f"{value:,}" if isinstance(value, int) else "–" if value is None else str(value)

    if first:
        frame = frame[[name for name in first if name in frame] + [name for name in frame if name not in first]]
    shown = frame.reset_index(allow_duplicates=True) if frame.index.name is not None else frame
    rows = shown.astype(object).to_numpy().tolist()
    numeric = [any(isinstance(row[i], int | float) for row in rows) for i in range(shown.shape[1])]
    return _PIECES.table(list(map(text, shown.columns)), (map(text, row) for row in rows), numeric)
