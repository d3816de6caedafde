"""The class report as a page: with names for the instructor, and without them for the projector."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from markupsafe import Markup

from ..core.words import counted
from ..views import markup
from ..views.page import page
from .class_report import TEACH_AGAIN_BELOW, Response, Score, Tally, sections
from .roster import Student, doubts

_CSS = Markup(Path(__file__).with_name("class_pages.css").read_text(encoding="utf-8"))


def named(tallies: list[Tally], students: list[Student], skipped: list[tuple[str, str]]) -> str:
    given: dict[Student, list[Response]] = defaultdict(list)
    for tally in tallies:
        for response in tally.responses:
            given[response.student].append(response)
    scores = {student: Score(given[student]) for student in students}
    return _page(tallies, len(students), named=True, scores=scores, doubts=doubts(students), skipped=skipped)


def anonymous(tallies: list[Tally], students: list[Student]) -> str:
    """A file of its own, so that it can be passed on: no name, id, file or model's name is hidden in it."""
    return _page(tallies, len(students), named=False)


def _page(tallies: list[Tally], students: int, **values: object) -> str:
    unsure = sum(r.entry.first.opened is None and r.entry.first.late for tally in tallies for r in tally.responses)
    body = markup.render(
        "class_report.html",
        sections=sections(tallies),
        students=students,
        unsure=unsure,
        threshold=TEACH_AGAIN_BELOW,
        counted=counted,
        **values,
    )
    return page("Class report", markup.styled(body), _CSS)
