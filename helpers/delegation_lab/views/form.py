"""The prediction form. Nothing is preselected, and a locked prediction comes back after a restart."""

from __future__ import annotations

from typing import Any

from ..core.errors import LabError
from ..lessons.predictions.guess import Guess
from ..lessons.predictions.journal import Journal
from ..lessons.predictions.questions import Quiz
from . import markup
from .markup import View
from .outputs import show_widget, stand_in
from .widget import Widget, front


def predict(quiz: Quiz, answers: Any = None, *, reason: str = "") -> Guess:
    """Show a quiz's questions. To answer in code, give `answers` in order, as in ["B", 3]."""
    if not isinstance(quiz, Quiz):
        raise LabError("Give a quiz, such as lessons.LRN.")
    guess = Guess(quiz, Journal())
    if answers is not None:
        guess.lock(answers, reason)
    saved = _as_text(guess)
    form = PredictionForm(guess)
    output = show_widget(form, saved, guess)
    output.follow(guess.journal, form.refresh)
    output.follow(guess.journal, lambda: output.update(_as_text(guess)))
    return guess


class PredictionForm(Widget):
    _esm = front("storage.js", "kernel.js", "fields.js", "form.js")
    _css = front("form.css")

    def __init__(self, guess: Guess) -> None:
        self.guess = guess
        draft = f"{guess.journal.path}/{guess.quiz.id}"
        super().__init__(markup.render("form.html", questions=guess.quiz.questions, draft=draft))

    def read_state(self) -> dict[str, Any]:
        try:
            values = {**{name: str(answer) for name, answer in self.guess.answers.items()}, "reason": self.guess.reason}
            return {"values": values, "locked": self.guess.locked}
        except LabError as error:
            return {"values": {}, "locked": False, "problem": str(error)}

    def on_lock(self, values: dict[str, str], folds: list[str]) -> None:
        """`folds` had been opened when the button was pressed."""
        questions = self.guess.quiz.questions
        if blank := [str(n) for n, question in enumerate(questions, 1) if not values.get(question.id, "").strip()]:
            raise LabError(f"Still to answer: question {', '.join(blank)}. A guess is fine.")
        self.guess.note_opened(folds)
        self.guess.lock([values[question.id] for question in questions], values.get("reason", ""))
        self.refresh()


def _as_text(guess: Guess) -> View:
    html = markup.render("questions.html", questions=guess.quiz.questions, answers=guess.answers, reason=guess.reason)
    return stand_in(
        html,
        f"**This is a saved copy of the form.** To {'change your prediction' if guess.locked else 'answer'}, run the "
        "cells from the top of the notebook down to this one. Whatever you have locked in will come back. "
        "If no form appears, give `lab.predict` a letter or number for each question, as `answers=[...]`.",
    )
