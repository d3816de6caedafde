"""The operations that a program hands to the NPU."""

from __future__ import annotations

import dataclasses

import pandas as pd

from ..analysis import commands as words
from ..results.inspection import Inspection
from ..results.report import Report
from ..support.words import counted
from ..workflows import commands as listing
from . import markup
from .labels import checked, report_of
from .markup import View

MAX_ROWS = 12  # the rest are folded
MAX_FOLDED_ROWS = 1000


def commands(report: Report | Inspection, module: str | None = None) -> View:
    """A row for each NPU operation, read from the .pte. `module` keeps one module's, as in "features.0"."""
    report = report_of(report)
    if isinstance(report, Inspection):
        rows = listing.of_path(report.pte_path)
    else:
        rows = listing.of_report(checked([report])[0])
    if not rows:
        return View(markup.paragraph(words.NO_COMMANDS), pd.DataFrame())
    if module is not None:
        rows = listing.of_module(rows, module)
    whose = report.name if module is None else f"`{module}` in {report.name}"
    html = markup.title(f"{whose}: {counted(len(rows), 'NPU operation')}")
    if len(rows) == 1:  # upright, so that two fit side by side
        html += markup.table(pd.DataFrame({"": words.rows(rows)[0]}).rename_axis("Field"))
    else:
        html += markup.table(pd.DataFrame(words.rows(rows[:MAX_ROWS])))
    if rest := rows[MAX_ROWS:MAX_FOLDED_ROWS]:
        summary = f"The next {len(rest):,}" + ("; `.frame` has them all" if len(rows) > MAX_FOLDED_ROWS else "")
        html += markup.folded(summary, markup.table(pd.DataFrame(words.rows(rest))))
    return View(html + markup.note(words.KEY), pd.DataFrame(map(dataclasses.asdict, rows)))
