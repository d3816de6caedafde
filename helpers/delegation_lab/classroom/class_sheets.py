"""The class report as CSV files. Whatever a student typed stays text."""

from __future__ import annotations

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..lessons.predictions.questions import Answer
from .class_questions import Asked
from .class_report import Response, Tally
from .roster import Student

SPREAD_COLUMNS = [
    "question_id",
    "question",
    "first_answer",
    "students",
    "share",
    "after_seeing_result",
    "correct",
    "most_common_misconception",
]
ANSWER_COLUMNS = [
    "name",
    "student_id",
    "files",
    "lesson",
    "question_id",
    "question",
    "first_answer",
    "reason",
    "result",
    "correct",
    "result_seen",
    "result_opened",
    "answered_at",
    "latest_answer",
    "latest_reason",
]
_YES_NO = {True: "yes", False: "no", None: ""}


def as_text(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula. A leading apostrophe stops that."""
    if isinstance(value, str) and (value[:1] in ("\t", "\r", "\n") or value.lstrip()[:1] in tuple("=+-@＝＋－＠")):
        return f"'{value}"
    return value


def spread(tallies: list[Tally]) -> bytes:
    """A row for each answer to each question."""
    rows = (
        [
            tally.asked.id,
            tally.asked.prompt,
            _cell(tally.asked, row.answer),
            row.students,
            round(row.students / len(tally.responses), 3),
            row.late,
            _YES_NO[row.correct],
            _YES_NO[row in tally.misconceptions],
        ]
        for tally in tallies
        for row in tally.rows
    )
    return sheet(SPREAD_COLUMNS, rows)


def answers(tallies: list[Tally], students: list[Student]) -> bytes:
    """A row for each answer of each student, and one for a student who answered nothing."""
    given = defaultdict(list)
    for tally in tallies:
        for response in tally.responses:
            given[response.student].append(_answer(response))
    rows = (
        [student.name, student.journal.student_id, "; ".join(student.files), *answer]
        for student in students
        for answer in given[student] or [[""] * (len(ANSWER_COLUMNS) - 3)]
    )
    return sheet(ANSWER_COLUMNS, rows)


def _answer(response: Response) -> list[object]:
    asked, first, latest = response.asked, response.entry.first, response.entry.latest
    return [
        asked.lesson,
        asked.id,
        asked.prompt,
        _cell(asked, first.answer),
        first.reason,
        _cell(asked, response.result),
        _YES_NO[response.correct],
        _YES_NO[first.result_seen],
        _YES_NO[first.opened],
        first.at.isoformat(timespec="seconds"),
        _cell(asked, latest.answer),
        latest.reason,
    ]


def _cell(asked: Asked, answer: Answer | None) -> Answer:
    return "" if answer is None else answer if isinstance(answer, int) else asked.label(answer)


def sheet(columns: list[str], rows: Iterable[Sequence[object]]) -> bytes:
    file = io.StringIO()
    # Every text is quoted, so that a reader which splits on semicolons finds no new cell inside one.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows(map(as_text, row) for row in rows)
    return file.getvalue().encode("utf-8-sig")  # the mark makes Excel read it as UTF-8
