"""The pieces that every view is made of: titles, paragraphs, tables and notes.

Each piece is made once, and has two forms: HTML from the Jinja2 templates beside this file, and text for a terminal.
Pieces are joined with `+`. Markup may be joined to them too, and shows only in the HTML. Any other string is text, and
is escaped wherever it meets Markup.
"""

from __future__ import annotations

import base64
import functools
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup, escape
from tabulate import tabulate

from ..core.keywords import for_the_reader
from ..core.words import two_digits

if TYPE_CHECKING:
    import pandas as pd

CSS = Markup(Path(__file__).with_name("style.css").read_text(encoding="utf-8"))
# From the Okabe-Ito palette, which stays distinct for colour-blind readers.
COLOURS = {"npu": "#0072b2", "model": "#d55e00", "boundary": "#cc79a7", "bookkeeping": "#8c8c8c"}
_WIDEST_CELL = 70  # in a terminal
_COUNTS = re.compile("cycles|MACs|multiply-acc|instructions|Bound by", re.IGNORECASE)  # pandas makes floats of them
Rows = Sequence[Mapping[str, Any]]  # each by column


@dataclass(frozen=True)
class Piece:
    html: Markup = Markup()
    text: str = ""

    def __add__(self, other: Piece | Markup) -> Piece:
        other = other if isinstance(other, Piece) else Piece(other)
        return Piece(self.html + other.html, "\n\n".join(filter(None, (self.text, other.text))))

    def __bool__(self) -> bool:
        return bool(self.html or self.text)

    def __html__(self) -> Markup:
        """So that a template, or Markup, takes it as HTML."""
        return self.html


EMPTY = Piece()


class View:
    """Something to show, with its data if it has any. `index` names the columns that label the rows."""

    def __init__(
        self, body: Piece | Markup, data: Rows | pd.DataFrame | None = None, index: Sequence[str] = ()
    ) -> None:
        self.body, self._data, self._index = EMPTY + body, data, list(index)

    @property
    def html(self) -> Markup:
        return self.body.html

    @functools.cached_property
    def frame(self) -> pd.DataFrame | None:
        import pandas as pd

        if self._data is None:
            return None
        frame = pd.DataFrame(self._data)
        return frame.set_index(self._index) if self._index and len(frame) else frame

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


def join(parts: Iterable[Piece | Markup]) -> Piece:
    pieces = [EMPTY + part for part in parts]
    return Piece(Markup().join(pieces), "\n\n".join(piece.text for piece in pieces if piece.text))


def styled(html: Piece | Markup) -> Markup:
    return _PIECES.styled(CSS, html)


def _plain(text: str) -> str:
    return re.sub(r"\*\*(\w[^*]*)\*\*", r"\1", text)


def title(text: str) -> Piece:
    return Piece(_PIECES.title(text), _plain(text))


def paragraph(text: str) -> Piece:
    return Piece(_PIECES.paragraph(text), _plain(text))


def note(text: str) -> Piece:
    """Small print. An empty one shows nothing."""
    return Piece(_PIECES.note(text), _plain(text)) if text else EMPTY


def status(text: str) -> Piece:
    """A message that a screen reader announces when it changes."""
    return Piece(_PIECES.status(text), _plain(text))


def callout(text: str, warning: bool = False) -> Piece:
    return Piece(_PIECES.callout(for_the_reader(text), warning), f"{'Warning. ' if warning else ''}{_plain(text)}")


def judged(is_good: bool, badge: str, text: str) -> Piece:
    """A paragraph that starts with a tick or a cross. `text` must say the same in words."""
    return Piece(_PIECES.judged(is_good, badge, for_the_reader(text)), _plain(text))


def code(text: str, language: str = "") -> Piece:
    """In a terminal it is not indented, so that it can be pasted."""
    return Piece(_PIECES.code(text), f"```{language}\n{text}\n```")


def card(body: Piece) -> Piece:
    return Piece(_PIECES.card(body), body.text)


def folded(summary: str, body: Piece | Markup, in_a_terminal: bool = False) -> Piece:
    """A terminal has no folds, so it leaves this out unless asked."""
    return Piece(_PIECES.folded(summary, body), (title(summary) + body).text if in_a_terminal else "")


def side_by_side(parts: Sequence[Piece | Markup]) -> Piece:
    return Piece(_PIECES.side_by_side(parts), join(parts).text)


def data_uri(data: bytes, mime: str) -> str:
    return f"data:{mime};base64,{base64.b64encode(data).decode()}"


def download_link(text: str, name: str, data: bytes | str) -> Markup:
    """`data` is the file itself, or its address."""
    return _PIECES.download_link(
        text, name, data if isinstance(data, str) else data_uri(data, "application/octet-stream")
    )


def facts(values: Mapping[str, object]) -> Piece:
    """Names, each with its value."""
    lines = (f"{name + ':':12} {value}" for name, value in values.items())
    return Piece(_PIECES.facts(values), "\n".join(lines))


def table(rows: Rows, decimals: int | None = 2, first: Sequence[str] = ()) -> Piece:
    """Numbers are right-aligned, with thousands separators. With `decimals=None`, a float shows two digits.

    The columns in `first` come first, so that they stay in view on a narrow screen.
    """

    def as_text(value: Any, column: str) -> str:
        if isinstance(value, float) and value.is_integer() and _COUNTS.search(column):
            return f"{value:,.0f}"
        if isinstance(value, float):
            return "–" if value != value else two_digits(value) if decimals is None else f"{value:,.{decimals}f}"
        return f"{value:,}" if isinstance(value, int) else "–" if value is None else str(value)

    if not rows:
        return EMPTY
    names = list(dict.fromkeys(name for row in rows for name in row))
    columns = list(dict.fromkeys([*(name for name in first if name in names), *names]))
    cells = [[as_text(row.get(name), str(name)) for name in columns] for row in rows]
    is_numeric = [any(isinstance(row.get(name), int | float) for row in rows) for name in columns]
    in_lines = [[textwrap.fill(cell, _WIDEST_CELL, break_long_words=False) for cell in row] for row in cells]
    alignment = ["right" if numeric else "left" for numeric in is_numeric]
    text = tabulate(in_lines, columns, disable_numparse=True, colalign=alignment)
    return Piece(_PIECES.table(columns, cells, is_numeric), text)


def frame_table(frame: pd.DataFrame, decimals: int = 2, first: Sequence[str] = ()) -> Piece:
    """The index is shown if it has a name."""
    rows = frame.astype(object).to_dict("records")
    if (name := frame.index.name) is None:
        return table(rows, decimals, first)
    return table([{name: label} | row for label, row in zip(frame.index, rows, strict=True)], decimals, [name, *first])
