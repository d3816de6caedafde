"""Self-contained HTML pages: no script, no link to anything, readable offline."""

from __future__ import annotations

from html import escape
from pathlib import Path

from ..agreement import Run
from ..files import StrPath, write_atomically
from ..handoff.download import folder_of
from ..report import Report
from . import charts, flow, markup, runs, tables
from .labels import checked

_PAGE_CSS = (
    ":root{color-scheme:light dark}"
    "body{font:15px/1.5 system-ui,sans-serif;max-width:64rem;margin:2rem auto;padding:0 1rem}"
)


def page(title: str, body: str, css: str = "") -> str:
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_PAGE_CSS}{css}</style></head><body>{body}</body></html>\n"
    )


def save_html(result: Report | Run, path: StrPath | None = None) -> Path:
    """Write a report, or a run with its report, as one HTML file: by default, beside the .pte."""
    report = checked([result.report if isinstance(result, Run) else result])[0]
    parts = [
        tables.settings(report),
        tables.summary(report),
        tables.reasons(report),
        tables.suggestions(report),
        flow.diagram(report),
        tables.boundaries(report),
        tables.regions(report),
        charts.layers(report),
        *([runs.agreement(result)] if isinstance(result, Run) else []),
    ]
    title = f"{report.name} on {report.provenance.target}"
    file = folder_of(report) / "report.html" if path is None else Path(path).expanduser()
    write_atomically(file, page(title, f"<h1>{escape(title)}</h1>" + markup.styled("".join(p.html for p in parts))))
    return file
