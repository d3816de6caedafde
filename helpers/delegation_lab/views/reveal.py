"""The prediction beside the result. Until a prediction is locked, results stay folded.

These are ordinary outputs, not widgets, so they are still there when a saved notebook is reopened.
"""

from __future__ import annotations

from collections.abc import Callable
from html import escape

from IPython.display import DisplayHandle

from ..errors import LabError
from ..predictions.guess import Guess, watch
from ..predictions.journal import Entry
from ..predictions.questions import Grade
from ..report import Report
from . import markup
from .labels import small_print
from .markup import View

_CHANGED = (
    "This result is not the one that the lesson was written for, so its explanation is left out. Did you "
    "change the model or the target?"
)


def reveal(guess: Guess, *results: object) -> None:
    """Show each prediction beside the real result, the evidence and the reason."""
    _checked(guess)
    invitation = markup.callout(
        "**Predict first.** Lock in your answers in the form above, and the results will unfold here. "
        "You learn more from a wrong guess than from none."
    )
    _gated(guess, lambda: comparison(guess, *results), invitation, "Show the results without predicting")


def show(*views: View, after: Guess) -> None:
    """Show views that would give a prediction away: folded until `after` is locked."""
    if not all(isinstance(view, View) for view in views):
        raise LabError("Give views, as in lab.show(views.summary(report), after=guess).")
    _checked(after).journal.mark_seen(after.quiz.id, {})
    html = "".join(view.html for view in views)
    _gated(after, lambda: html, "", "Folded until you lock in your prediction above (or click to look now)")


def _checked(guess: Guess) -> Guess:
    if not isinstance(guess, Guess):
        raise LabError("Give the prediction that lab.predict returned, as in lab.reveal(guess, report).")
    return guess


def _gated(guess: Guess, render: Callable[[], str], invitation: str, summary: str) -> None:
    def current() -> View:
        return View(render() if guess.locked else invitation + markup.folded(summary, render()))

    handle = DisplayHandle()
    handle.display(current())
    watch(guess.journal, guess.quiz.id, lambda: handle.update(current()))


def comparison(guess: Guess, *results: object) -> str:
    grades, entries = guess.grade(*results), guess.entries()
    html = "".join(_card(n, grade, entries.get(grade.question.id)) for n, grade in enumerate(grades, 1))
    if entries and len(grades) > 1:
        right = sum(grade.correct for grade in grades)
        html = markup.title(f"{right} of your {len(grades)} predictions matched the result") + html
    if guess.reason:
        html += f"<p>Your reasoning was: <q>{escape(guess.reason)}</q> Does it still hold?</p>"
    given = [one for r in results for one in (r if isinstance(r, list) else [getattr(r, "report", r)])]
    reports = [one for one in given if isinstance(one, Report)]
    return html + small_print(reports, estimates=any("estimated" in grade.evidence for grade in grades))


def _card(number: int, grade: Grade, entry: Entry | None) -> str:
    question, predicted, feedback = grade.question, markup.paragraph("None made."), ""
    if entry:
        predicted = f"<p>{escape(question.label(entry.latest.answer))}</p>"
        predicted += markup.badge(grade.correct, "matches" if grade.correct else "differs")
        if entry.first.answer != entry.latest.answer:
            predicted += f'<p class="dl-note">At first: {escape(question.label(entry.first.answer))}</p>'
        if grade.as_written and (text := question.feedback(entry.latest.answer, grade.result)):
            feedback = markup.callout(f"**About your answer.** {text}")
    columns = {
        "Your prediction": predicted,
        "Result": f"<p><b>{escape(question.label(grade.result))}</b></p>",
        "Evidence": markup.paragraph(grade.evidence),
        "Why": markup.paragraph(question.why if grade.as_written else _CHANGED),
    }
    cells = "".join(f'<div><div class="dl-label">{name}</div>{html}</div>' for name, html in columns.items())
    heading = markup.title(f"{number}. {question.prompt}")
    return f'<div class="dl-card">{heading}<div class="dl-columns">{cells}</div>{feedback}</div>'
