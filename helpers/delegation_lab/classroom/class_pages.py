"""The class report as HTML and CSV. Whatever a student typed stays text in both."""

from __future__ import annotations

import csv
import io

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
    body = markup.render("class_report.html", tallies=tallies, students=students, skipped=skipped)
    return page("Class report", markup.styled(body))
