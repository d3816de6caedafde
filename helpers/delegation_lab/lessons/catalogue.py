"""Every lesson of the course, found by looking in this package: adding one needs no edit here."""

from __future__ import annotations

import importlib
import pkgutil
from pathlib import Path

from .lesson import Lesson


def _found() -> list[Lesson]:
    names = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
    modules = (importlib.import_module(f".{name}", __package__) for name in names if name != "verifying")
    return [module.LESSON for module in modules if hasattr(module, "LESSON")]


# In course order: the lessons by number, then the labs.
LESSONS = tuple(sorted(_found(), key=lambda lesson: (lesson.notebook.startswith("labs/"), lesson.notebook)))
QUIZZES = tuple(quiz for lesson in LESSONS for quiz in lesson.quizzes)
QUESTIONS = {question.id: question for quiz in QUIZZES for question in quiz.questions}
CLAIMS = {claim.id: claim for lesson in LESSONS for claim in lesson.claims}
NOTICES = {notice.id: notice for lesson in LESSONS for notice in lesson.notices}
