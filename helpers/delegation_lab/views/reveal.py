"""The prediction beside the result. Until a prediction is locked, results stay folded.

These are ordinary outputs, not widgets, so they are still there when a saved notebook is reopened.
"""

from __future__ import annotations

from collections.abc import Callable

from IPython.display import DisplayHandle
from markupsafe import Markup

from ..predictions.guess import Guess, watch
from ..results.report import Report
from ..support.errors import LabError
from . import markup
from .labels import small_print
from .markup import View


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
    html = markup.join(view.html for view in views)
    _gated(after, lambda: html, markup.EMPTY, "Folded until you lock in your prediction above (or click to look now)")


def _checked(guess: Guess) -> Guess:
    if not isinstance(guess, Guess):
        raise LabError("Give the prediction that lab.predict returned, as in lab.reveal(guess, report).")
    return guess


def _gated(guess: Guess, render: Callable[[], Markup], invitation: Markup, summary: str) -> None:
    def current() -> View:
        return View(render() if guess.locked else invitation + markup.folded(summary, render()))

    handle = DisplayHandle()
    handle.display(current())
    watch(guess.journal, guess.quiz.id, lambda: handle.update(current()))


def comparison(guess: Guess, *results: object) -> Markup:
    grades = guess.grade(*results)
    html = markup.render("reveal.html", grades=grades, entries=guess.entries(), reason=guess.reason)
    given = [one for r in results for one in (r if isinstance(r, list) else [getattr(r, "report", r)])]
    reports = [one for one in given if isinstance(one, Report)]
    return html + small_print(reports, estimates=any("estimated" in grade.evidence for grade in grades))
