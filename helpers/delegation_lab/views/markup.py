"""The few HTML pieces that every view is made of. All text is escaped here."""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass
from html import escape, unescape
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

CSS = Path(__file__).with_name("style.css").read_text(encoding="utf-8")
# From the Okabe-Ito palette, which stays distinct for colour-blind readers.
COLOURS = {"npu": "#0072b2", "model": "#d55e00", "boundary": "#cc79a7", "bookkeeping": "#8c8c8c"}


@dataclass(frozen=True, repr=False)
class View:
    """Something to show. `frame` is its data as a pandas DataFrame, if it has any."""

    html: str
    frame: pd.DataFrame | None = None

    def _repr_html_(self) -> str:
        return styled(self.html)

    def __repr__(self) -> str:
        visible = re.sub(r"<(svg|details).*</\1>", " ", self.html, flags=re.DOTALL)
        return " ".join(unescape(re.sub(r"<[^>]+>", " ", visible)).split())[:2000] or "<View>"


def styled(html: str) -> str:
    return f'<style>{CSS}</style><div class="dl tex2jax_ignore mathjax_ignore">{html}</div>'


def prose(text: str) -> str:
    """Text in which `backticks` mark code and **stars** mark emphasis."""
    marked = re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
    return re.sub(r"\*\*(\w[^*<]*)\*\*", r"<b>\1</b>", marked)


def title(text: str) -> str:
    return f'<div class="dl-title">{prose(text)}</div>'


def paragraph(text: str) -> str:
    return f"<p>{prose(text)}</p>"


def note(text: str) -> str:
    return f'<p class="dl-note">{prose(text)}</p>'


def status(text: str) -> str:
    """A message that a screen reader announces when it changes."""
    return f'<div role="status">{prose(text)}</div>'


def callout(text: str, warning: bool = False) -> str:
    lead = "<b>Warning.</b> " if warning else ""
    return f'<div class="dl-callout{" dl-warning" * warning}">{lead}{prose(text)}</div>'


def badge(good: bool, text: str) -> str:
    return f'<span class="dl-badge{" dl-good" * good}">{"✓" if good else "✗"} {escape(text)}</span>'


def code(text: str) -> str:
    return f"<pre>{escape(text)}</pre>"


def folded(summary: str, html: str) -> str:
    return f"<details><summary>{prose(summary)}</summary>{html}</details>"


def side_by_side(parts: list[str]) -> str:
    return '<div class="dl-row">' + "".join(f"<div>{part}</div>" for part in parts) + "</div>"


def data_uri(data: bytes, mime: str) -> str:
    return f"data:{mime};base64,{base64.b64encode(data).decode()}"


def download_link(text: str, name: str, data: bytes) -> str:
    href = data_uri(data, "application/octet-stream")
    style = "text-decoration:underline;color:var(--jp-content-link-color,inherit)"
    return f'<a download="{escape(name)}" href="{href}" style="{style}">{escape(text)}</a>'


def table(frame: pd.DataFrame, decimals: int = 2) -> str:
    """Numbers are right-aligned, with thousands separators. The index is shown if it has a name."""

    def cell(tag: str, value: Any, numeric: bool) -> str:
        if isinstance(value, float):
            value = "–" if value != value else f"{value:,.{decimals}f}"
        text = f"{value:,}" if isinstance(value, int) else "–" if value is None else str(value)
        kind = ' class="dl-number"' if numeric else ""
        return f"<{tag}{kind}>{escape(text)}</{tag}>"

    shown = frame.reset_index(allow_duplicates=True) if frame.index.name is not None else frame
    rows = shown.astype(object).to_numpy().tolist()
    numeric = [any(isinstance(row[i], int | float) for row in rows) for i in range(shown.shape[1])]
    head = "".join(cell("th", name, right) for name, right in zip(shown.columns, numeric, strict=True))
    body = "".join("<tr>" + "".join(map(cell, ["td"] * len(row), row, numeric)) + "</tr>" for row in rows)
    return f'<div class="dl-scroll"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'
