"""The operations that a program hands to the NPU."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import pandas as pd

from ..analysis import commands as words
from ..ethos_u.listing import Row
from ..results.inspection import Inspection
from ..results.report import Report
from ..support.errors import LabError
from ..support.words import counted
from ..workflows import commands as listing
from . import markup
from .labels import checked, names, report_of
from .markup import View

MAX_ROWS = 12  # the rest are folded
MAX_FOLDED_ROWS = 1000


def commands(report: Report | Inspection | Sequence[Report], module: str | None = None) -> View:
    """A row for each NPU operation, read from the .pte. `module` keeps one module's, as in "features.0".

    A list of reports sets their operations side by side, for a module that has few.
    """
    if isinstance(report, list | tuple):
        return _side_by_side(checked(report), module)
    found = report_of(report)
    rows = _rows(found, module)
    if not rows:
        return View(markup.paragraph(words.NO_COMMANDS), pd.DataFrame())
    whose = found.name if module is None else f"`{module}` in {found.name}"
    html = markup.title(f"{whose}: {counted(len(rows), 'NPU operation')}")
    if len(rows) == 1:
        html += markup.table(pd.DataFrame({"": words.rows(rows)[0]}).rename_axis("Field"))
    else:
        html += markup.table(pd.DataFrame(words.rows(rows[:MAX_ROWS])))
    if rest := rows[MAX_ROWS:MAX_FOLDED_ROWS]:
        summary = f"The next {len(rest):,}" + ("; `.frame` has them all" if len(rows) > MAX_FOLDED_ROWS else "")
        html += markup.folded(summary, markup.table(pd.DataFrame(words.rows(rest))))
    return View(html + markup.note(words.KEY), pd.DataFrame(map(dataclasses.asdict, rows)))


def _rows(report: Report | Inspection, module: str | None) -> list[Row]:
    if isinstance(report, Inspection):
        rows = listing.of_path(report.pte_path)
    else:
        rows = listing.of_report(checked([report])[0])
    return listing.of_module(rows, module) if rows and module is not None else rows


def _side_by_side(reports: list[Report], module: str | None) -> View:
    listed: dict[str, Row] = {}
    for name, report in zip(names(reports), reports, strict=True):
        rows = _rows(report, module)
        listed |= {name if len(rows) == 1 else f"{name}, {n}": row for n, row in enumerate(rows, 1)}
    if not 0 < len(listed) <= MAX_ROWS:
        raise LabError(f"There is room for 1 to {MAX_ROWS} operations, and these have {len(listed)}. Name a `module`.")
    frame = pd.DataFrame(words.rows(list(listed.values())), list(listed)).drop(columns="Offset").T
    frame[""] = ["differs" if count > 1 else "" for count in frame.nunique(axis=1)]
    title = f"The NPU's operations for `{module}`" if module else "The NPU's operations"
    key = "Read from the commands in each .pte. Shapes are height × width × channels."
    return View(markup.title(title) + markup.table(frame.rename_axis("Field")) + markup.note(key), frame)
