"""A student's prediction for one quiz. Its state lives in the journal, so it outlasts the kernel."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from .journal import Journal
from .questions import Answer, Grade, Quiz
from .records import Entry
from .watching import announce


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

    @property
    def fold_id(self) -> str:
        """Names this student's folds of this quiz, in a browser that other students may use too."""
        return f"{self.journal.read().student_id}/{self.quiz.id}"

    def lock(self, answers: Any, reason: str = "") -> None:
        self.journal.lock(self.quiz.id, self.quiz.parse(answers), reason, self.quiz.questions)
        announce(self.journal.path)

    def grade(self, *results: object) -> list[Grade]:
        """Grade the latest answers, and note in the journal that the result has now been shown."""
        grades = self.quiz.grade(self.answers, *results)
        self.mark_seen({grade.question.id: grade.result for grade in grades})
        return grades

    def mark_seen(self, results: Mapping[str, Answer]) -> None:
        """A result is being displayed. It is folded unless this prediction is locked."""
        self.journal.mark_seen(self.quiz.id, results, opened=self.locked)

    def note_opened(self, fold_ids: Collection[str]) -> None:
        """A browser says that these folds have been opened."""
        if self.fold_id in fold_ids:
            self.journal.mark_seen(self.quiz.id, {}, opened=True)
