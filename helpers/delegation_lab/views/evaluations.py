"""A program's accuracy on a labelled set."""

from __future__ import annotations

import pandas as pd
from markupsafe import Markup

from ..analysis import evaluations, explanations
from ..results.evaluation import Evaluation
from ..results.report import Report
from ..support.errors import LabError
from . import judgements, markup
from .labels import small_print
from .markup import View

MAX_CHANGES = 500


def accuracy(result: Evaluation) -> View:
    """Top-1 for each version, the worst changes, and each class's accuracy."""
    if not isinstance(result, Evaluation):
        raise LabError("Give the result of lab.evaluate. If that is None, did the cell that makes it fail?")
    frame = pd.DataFrame(evaluations.top1_rows(result))
    html = markup.title(f"{result.report.name} on {result.scores.data}") + markup.paragraph(result.conclusion())
    html += markup.table(frame) + markup.note(evaluations.INTERVAL)
    html += markup.paragraph(evaluations.changes_in_words(result)) + _changes(result)
    html += markup.folded("Each class, the weakest first", markup.table(pd.DataFrame(evaluations.class_rows(result))))
    if result.findings:
        html += judgements.listed(result.findings, explanations.findings_line(result))
    if result.scores.preprocessing:
        html += markup.note(f"Images were {result.scores.preprocessing}.")
    html += markup.note(evaluations.where_it_ran(result))
    if isinstance(result.report, Report):
        html += small_print([result.report], estimates=False)
    return View(html, frame)


def _changes(result: Evaluation) -> Markup:
    if not result.changed:
        return markup.EMPTY
    changes, pictures = zip(*result.scores.worst, strict=True)
    rows = evaluations.change_rows(result, changes)
    html = markup.title("The worst changes, starting with right answers of which FP32 was surest")
    if all(pictures):
        sources = [markup.data_uri(picture, "image/jpeg") for picture in pictures]
        html += markup.render("changes.html", cards=zip(rows, sources, strict=True))
    else:
        html += markup.table(pd.DataFrame(rows))
    if len(result.changed) > len(rows):
        listed = pd.DataFrame(evaluations.change_rows(result, result.changed[:MAX_CHANGES]))
        summary = "Every change" if len(listed) == len(result.changed) else f"The first {MAX_CHANGES} changes"
        html += markup.folded(summary, markup.table(listed))
    return html
