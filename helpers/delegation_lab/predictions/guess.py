"""A student's prediction for one quiz. Its state lives in the journal, so it outlasts the kernel."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .journal import Entry, Journal
from .questions import Answer, Grade, Quiz

# What to redraw when a journal changes: forms, folded results and download links.
_WATCHERS: dict[Path, list[tuple[str | None, Callable[[], None]]]] = {}


def watch(journal: Journal, quiz_id: str | None, redraw: Callable[[], None]) -> None:
    _WATCHERS.setdefault(journal.path, []).append((quiz_id, redraw))


def announce(journal: Journal, quiz_id: str | None = None) -> None:
    for watched, redraw in _WATCHERS.get(journal.path, []):
        if quiz_id is None or watched in (None, quiz_id):
            redraw()


@dataclass(frozen=True, repr=False)
class Guess:
    quiz: Quiz
    journal: Journal

    def __repr__(self) -> str:
        return f"<Prediction for {self.quiz.id}: {'locked' if self.locked else 'not made yet'}>"

    def entries(self) -> dict[str, Entry]:
        saved = self.journal.read().answers
        return {question.id: saved[question.id] for question in self.quiz.questions if question.id in saved}

    @property
    def answers(self) -> dict[str, Answer]:
        return {question_id: entry.latest.answer for question_id, entry in self.entries().items()}

    @property
    def reason(self) -> str:
        return next((entry.latest.reason for entry in self.entries().values()), "")

    @property
    def locked(self) -> bool:
        return len(self.entries()) == len(self.quiz.questions)

    def lock(self, answers: Any, reason: str = "") -> None:
        self.journal.lock(self.quiz.id, self.quiz.parse(answers), reason)
        announce(self.journal, self.quiz.id)

    def grade(self, *results: object) -> list[Grade]:
        """Grade the latest answers, and note in the journal that the result has now been shown."""
        grades = self.quiz.grade(self.answers, *results)
        self.journal.mark_seen(self.quiz.id, {grade.question.id: grade.result for grade in grades})
        return grades
