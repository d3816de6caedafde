"""The prediction form. Nothing is preselected, and a locked prediction comes back after a restart."""

from __future__ import annotations

from typing import Any

import ipywidgets as widgets
from IPython.display import display
from markupsafe import Markup

from ..predictions.guess import Guess, watch
from ..predictions.journal import Journal
from ..predictions.questions import Question, Quiz
from ..support.errors import LabError
from . import markup


def predict(quiz: Quiz, answers: Any = None, *, reason: str = "") -> Guess:
    """Show a quiz's questions. To answer in code, give `answers` in order, as in ["B", 3]."""
    if not isinstance(quiz, Quiz):
        raise LabError("Give a quiz, such as lessons.LRN.")
    guess = Guess(quiz, Journal())
    if answers is not None:
        guess.lock(answers, reason)
    show_widget(Form(guess).box, _as_text(guess))
    return guess


def show_widget(widget: widgets.Widget, fallback_html: Markup) -> None:
    """Display a widget, with plain HTML for exported copies and viewers that have no kernel."""
    bundle = {
        **widget._repr_mimebundle_(),
        "text/plain": "<a form>",
        "text/html": str(markup.styled(fallback_html)),
    }
    display(bundle, raw=True)


def html_widget(html: Markup) -> widgets.HTML:
    return widgets.HTML(markup.styled(html))


def answer_field(question: Question) -> widgets.ValueWidget:
    if not question.options:  # a number field would start at 0, which is an answer
        return widgets.Text(placeholder="a whole number", layout={"width": "11em"})
    options = [(f"{letter}. {option.label}", option.id) for letter, option in question.lettered().items()]
    return widgets.RadioButtons(options=options, value=None, layout={"width": "auto"})


class Form:
    def __init__(self, guess: Guess) -> None:
        self.guess = guess
        questions = guess.quiz.questions
        self.fields = [answer_field(question) for question in questions]
        self.reason = widgets.Textarea(
            placeholder="Why do you think so? (Optional: kept, but not graded.)",
            rows=2,
            layout={"width": "auto", "margin": "12px 2px 6px"},
        )
        self.button = widgets.Button(layout={"width": "15em"})
        self.button.on_click(self._clicked)
        self.message = widgets.HTML()
        rows = []
        for number, (question, field) in enumerate(zip(questions, self.fields, strict=True), 1):
            rows += [html_widget(markup.title(f"{number}. {question.prompt}")), field]
        self.box = widgets.VBox([*rows, self.reason, self.button, self.message]).add_class("dl-form")
        self._restore()
        watch(guess.journal, guess.quiz.id, self._restore)

    def _restore(self) -> None:
        answers, locked = self.guess.answers, self.guess.locked
        for question, field in zip(self.guess.quiz.questions, self.fields, strict=True):
            saved = answers.get(question.id)
            if saved is not None and (not question.options or saved in [o.id for o in question.options]):
                field.value = str(saved)
        if locked:
            self.reason.value = self.guess.reason
        self._set_locked(locked, "Locked and saved. Now run the next cell." if locked else "")

    def _set_locked(self, locked: bool, message: str) -> None:
        for field in (*self.fields, self.reason):
            field.disabled = locked
        self.button.description = "Change my prediction" if locked else "Lock in my prediction"
        self.button.button_style = "" if locked else "primary"
        self._say(message)

    def _say(self, message: str) -> None:
        self.message.value = markup.status(message)

    def _clicked(self, _button: widgets.Button) -> None:
        if self.reason.disabled:
            self._set_locked(False, "Your first attempt stays in the journal.")
        elif blank := [str(n) for n, field in enumerate(self.fields, 1) if not (field.value or "").strip()]:
            self._say(f"Still to answer: question {', '.join(blank)}. A guess is fine.")
        else:
            try:
                self.guess.lock([field.value for field in self.fields], self.reason.value)
            except LabError as error:  # raised in a callback, it would only reach the log console
                self._say(str(error))


def _as_text(guess: Guess) -> Markup:
    return markup.render("questions.html", questions=guess.quiz.questions, answers=guess.answers)
