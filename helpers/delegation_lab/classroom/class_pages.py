"""The class report as HTML and CSV. Whatever a student typed stays text in both."""

from __future__ import annotations

import csv
import io
from html import escape

import pandas as pd

from ..views import markup
from ..views.page import page
from .class_report import Tally

COLUMNS = [
    "question_id",
    "question",
    "first_answer",
    "students",
    "share",
    "after_seeing_result",
    "correct",
    "most_common_misconception",
]


def as_text(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula. A leading apostrophe stops that."""
    if isinstance(value, str) and (value[:1] in ("\t", "\r", "\n") or value.lstrip()[:1] in tuple("=+-@＝＋－＠")):
        return f"'{value}"
    return value


def to_csv(tallies: list[Tally]) -> bytes:
    file = io.StringIO()
    # Every text is quoted, so that a reader which splits on semicolons finds no new cell inside one.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(COLUMNS)
    for tally in tallies:
        correct, common = tally.correct, tally.misconceptions()
        for answer, (count, late) in tally.spread().items():
            is_correct = "" if correct is None else "yes" if answer == correct else "no"
            label = answer if isinstance(answer, int) else tally.label(answer)
            row = [
                tally.id,
                tally.prompt,
                label,
                count,
                round(count / len(tally.entries), 3),
                late,
                is_correct,
            ]
            writer.writerow(map(as_text, [*row, "yes" if answer in common else "no"]))
    return file.getvalue().encode("utf-8-sig")  # the mark makes Excel read it as UTF-8


def to_html(tallies: list[Tally], students: int, skipped: list[tuple[str, str]]) -> str:
    body = markup.paragraph(
        f"First answers from {students:,} journals. “After seeing” counts those who had already run the cell "
        "that shows the result, even folded."
    )
    if skipped:
        table = markup.table(pd.DataFrame(skipped, columns=["File", "Why"]))
        body += markup.folded(f"Skipped files: {len(skipped):,}", table)
    return page("Class report", "<h1>Class report</h1>" + markup.styled(body + "".join(map(_section, tallies))))


def _section(tally: Tally) -> str:
    correct, rows = tally.correct, ""
    for answer, (count, late) in tally.spread().items():
        share = count / len(tally.entries)
        colour = "#009e73" if answer == correct else markup.COLOURS["bookkeeping"]
        rows += (
            f"<tr><td style='width:26em'>{escape(tally.label(answer))} "
            f"{markup.badge(True, 'correct') * (answer == correct)}</td>"
            f'<td style="width:12em"><div style="height:1.1em;width:{share:.0%};background:{colour}"></div></td>'
            + "".join(f'<td class="dl-number">{cell}</td>' for cell in (f"{count:,}", f"{share:.0%}", f"{late:,}"))
            + "</tr>"
        )
    head = "".join(f"<th>{name}</th>" for name in ("First answer", "", "Students", "Share", "After seeing"))
    html = f"<h2 class='dl-title'>{escape(tally.id)}: {escape(tally.prompt)}</h2><table><tr>{head}</tr>{rows}</table>"
    for answer in tally.misconceptions()[:3]:
        feedback = tally.question.feedback(answer, correct) if tally.question and correct is not None else ""
        html += (
            '<div class="dl-callout"><b>Most common misconception:</b> '
            f"“{escape(tally.label(answer))}”. {markup.prose(feedback)}</div>"
        )
    # A reason is written once for a whole quiz, so it is listed under the questions that it got wrong.
    reasons = [(who, e.first.reason) for who, e in tally.entries if e.first.reason and e.first.answer != correct]
    if reasons:
        table = markup.table(pd.DataFrame(reasons, columns=["Student", "Reason"]))
        html += markup.folded(f"Reasons from those who answered otherwise: {len(reasons):,}", table)
    return f'<div class="dl-card">{html}</div>'
