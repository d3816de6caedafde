"""The site's forms, folds and reveals. The browser completes them from the student's journal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from markupsafe import Markup

from ...lessons.predictions.questions import Quiz
from ...views import markup
from ...views.journal_panel import MAX_UPLOAD_MB
from ...views.reveal import INVITATION, REVEAL_FOLD, SHOW_FOLD, footnotes


def widget(kind: str, html: Markup, settings: object) -> Markup:
    return markup.render("site/widget.html", kind=kind, html=html, settings=settings)


def form(quiz: Quiz) -> Markup:
    return widget("form", markup.render("form.html", questions=quiz.questions, draft=quiz.id), _as_data(quiz))


def journal() -> Markup:
    return widget("journal", markup.render("journal.html", said="", limit_mb=MAX_UPLOAD_MB, draft="name"), {})


def comparison(quiz: Quiz, results: Sequence[object]) -> Markup:
    grades, data = quiz.grade({}, *results), _as_data(quiz)
    for question, grade in zip(data["questions"], grades, strict=True):
        question["result"] = grade.result
    return markup.render("site/reveal.html", quiz=data, grades=grades) + footnotes(quiz, grades, results)


def reveal(quiz: Quiz, results: Sequence[object]) -> Markup:
    html, invitation = comparison(quiz, results), markup.callout(INVITATION)
    return markup.render("site/gate.html", quiz_id=quiz.id, html=html, invitation=invitation, summary=REVEAL_FOLD)


def folded(html: Markup, quiz_id: str) -> Markup:
    return markup.render("site/gate.html", quiz_id=quiz_id, html=html, invitation=None, summary=SHOW_FOLD)


def needs_notebook() -> Markup:
    return markup.render("site/needs_notebook.html")


def _as_data(quiz: Quiz) -> dict[str, Any]:
    questions = [
        {"id": question.id, "prompt": question.prompt, "labels": {o.id: o.label for o in question.options}}
        for question in quiz.questions
    ]
    return {"id": quiz.id, "questions": questions}
