"""An evaluation as text for a terminal."""

from __future__ import annotations

from tabulate import tabulate

from ..analysis import evaluations
from ..results.evaluation import Evaluation
from ..results.inspection import Inspection
from ..results.report import Report
from . import text

MAX_CLASSES = 40


def as_text(result: Evaluation | Report | Inspection) -> str:
    if not isinstance(result, Evaluation):  # the program could not be run
        return text.findings(result)
    report, classes = result.report, evaluations.class_rows(result)
    images = result.scores.preprocessing
    header = text.header(report) if isinstance(report, Report) else text.program_header(report, images)
    parts = [
        text.findings(result),
        f"{header}\n{'Data:':13}{result.scores.data}",
        f"{_table(evaluations.top1_rows(result))}\n{evaluations.INTERVAL}",
        _table(classes[:MAX_CLASSES]),
    ]
    if len(classes) > MAX_CLASSES:
        parts[-1] += f"\nThese are the weakest of {len(classes):,} classes. --json and --html have them all."
    parts.append(evaluations.changes_in_words(result))
    if worst := [change for change, _ in result.scores.worst]:
        parts[-1] += f" The worst:\n{_table(evaluations.change_rows(result, worst))}"
    return "\n\n".join([*parts, evaluations.where_it_ran(result), result.conclusion()])


def _table(rows: list[dict[str, str]]) -> str:
    return tabulate(rows, "keys", disable_numparse=True)
