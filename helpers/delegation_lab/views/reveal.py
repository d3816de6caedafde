"""The prediction beside the result. Until a prediction is locked, results stay folded.

These are ordinary outputs, not widgets, so they are still there when a saved notebook is reopened.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..core.errors import LabError
from ..core.results.report import Report
from ..lessons.predictions.guess import Guess
from ..lessons.predictions.questions import Grade, Quiz
from . import markup
from .labels import TIME_METHOD, report_of, small_print
from .markup import Piece, View
from .outputs import Output

INVITATION = (
    "**Predict first.** Lock in your answers in the form above, and the results will unfold here. "
    "You learn more from a wrong guess than from none."
)
REVEAL_FOLD = "Show the results without predicting"
SHOW_FOLD = "Folded until you lock in your prediction above (or click to look now)"


def reveal(guess: Guess, *results: object) -> None:
    """Show each prediction beside the real result, the evidence and the reason."""
    _checked(guess)
    invitation = markup.callout(f"{INVITATION} If they stay folded, run this cell again.")
    _gated(guess, lambda: comparison(guess, *results), invitation, REVEAL_FOLD)


def show(*views: View, after: Guess) -> None:
    """Show views that would give a prediction away: folded until `after` is locked."""
    if not all(isinstance(view, View) for view in views):
        raise LabError("Give views, as in lab.show(views.summary(report), after=guess).")
    _checked(after)

    def render() -> Piece:
        after.mark_seen({})
        return markup.join(view.body for view in views)

    _gated(after, render, markup.EMPTY, SHOW_FOLD)


def _checked(guess: Guess) -> Guess:
    if not isinstance(guess, Guess):
        raise LabError("Give the prediction that lab.predict returned, as in lab.reveal(guess, report).")
    return guess


def _gated(guess: Guess, render: Callable[[], Piece], invitation: Piece, summary: str) -> None:
    def current() -> View:
        html = render()
        if guess.locked:
            return View(html)
        return View(invitation + markup.render("fold.html", fold_id=guess.fold_id, summary=summary, html=html))

    def basis() -> object:
        # Not the results in the journal: two kernels that showed different ones would overwrite each other for ever.
        return [(entry.first, entry.latest) for entry in guess.entries().values()] or guess.fold_id

    output = Output(current(), guess)
    drawn_for = basis()

    def redraw() -> None:
        nonlocal drawn_for
        if guess.journal.path.exists() and (now := basis()) != drawn_for:
            output.update(current())
            drawn_for = now

    output.follow(guess.journal, redraw)


def comparison(guess: Guess, *results: object) -> Piece:
    grades = guess.grade(*results)
    entries = guess.entries()
    at_first = sum(g.question.id in entries and entries[g.question.id].first.answer == g.result for g in grades)
    html = markup.render("reveal.html", grades=grades, entries=entries, at_first=at_first, reason=guess.reason)
    return Piece(html) + footnotes(guess.quiz, grades, results)


def footnotes(quiz: Quiz, grades: Sequence[Grade], results: Sequence[object]) -> Piece:
    given = [one for result in results for one in (result if isinstance(result, list) else [report_of(result)])]
    reports = [one for one in given if isinstance(one, Report)]
    if quiz.timed:
        return markup.note(TIME_METHOD) + small_print(reports, estimates=False)
    return small_print(reports, estimates=any("estimated" in grade.evidence for grade in grades))
