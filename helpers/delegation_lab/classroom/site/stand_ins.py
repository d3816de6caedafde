"""What a lesson calls, in the kernel that runs it for the site, where it would show a widget or a download."""

from __future__ import annotations

import importlib

from IPython.display import display
from markupsafe import Markup

from ...lessons.predictions.guess import Guess
from ...lessons.predictions.journal import Journal
from ...lessons.predictions.questions import Quiz
from ...views import markup
from ...views.markup import View
from . import pieces, playground

SET_UP = f"import {__name__}; {__name__}.install()"


def install() -> None:
    lab = importlib.import_module("delegation_lab")
    for stand_in in (predict, reveal, show, journal, download, Playground):
        setattr(lab, stand_in.__name__, stand_in)


def _display(html: Markup) -> None:
    display({"text/html": str(html)}, raw=True)


def predict(quiz: Quiz) -> Guess:
    _display(pieces.form(quiz))
    return Guess(quiz, Journal())


def reveal(guess: Guess, *results: object) -> None:
    _display(pieces.reveal(guess.quiz, results))


def show(*views: View, after: Guess) -> None:
    _display(pieces.folded(markup.join(view.body for view in views).html, after.quiz.id))


def journal() -> None:
    _display(pieces.journal())


def download(_result: object) -> None:
    _display(pieces.needs_notebook())


class Playground:
    def panel(self) -> None:
        _display(playground.panel())

    def score(self) -> None:
        _display(playground.score(with_table=True))
