"""A question is graded against a live result, never against a stored answer."""

from __future__ import annotations

import string
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...core.errors import LabError

Answer = str | int  # an option's id, or a whole number
MAX_NUMBER = 1_000_000


@dataclass(frozen=True)
class Option:
    id: str  # stored in journals: never rename one
    label: str
    feedback: str = ""  # for a student who chose this and was wrong


@dataclass(frozen=True)
class Question:
    """`result` and `evidence` take the same arguments: what the quiz `needs`."""

    id: str  # stored in journals: a question whose meaning changes gets a new id
    prompt: str
    result: Callable[..., Answer]
    evidence: Callable[..., str]
    why: str
    options: tuple[Option, ...] = ()  # none: the answer is a whole number
    expected: Answer | None = None  # the result that `why` and the feedback were written for
    too_low: str = ""
    too_high: str = ""

    def lettered(self) -> dict[str, Option]:
        return dict(zip(string.ascii_uppercase, self.options, strict=False))

    def parse(self, given: object) -> Answer:
        """An answer as typed: a number, or an option's letter or id."""
        text = str(given).strip()
        if not self.options:
            if text.isdecimal() and len(text) < 10 and int(text) <= MAX_NUMBER:
                return int(text)
            raise LabError(f"“{self.prompt}” needs a whole number from 0 to {MAX_NUMBER:,}, not `{text}`.")
        for letter, option in self.lettered().items():
            if text.upper() == letter or text == option.id:
                return option.id
        raise LabError(f"“{self.prompt}” has no option `{text}`. Give one of: {', '.join(self.lettered())}.")

    def label(self, answer: Answer) -> str:
        return next((option.label for option in self.options if option.id == answer), str(answer))

    def feedback(self, answer: Answer, result: Answer) -> str:
        if answer == result:
            return ""
        if isinstance(answer, int) and isinstance(result, int):
            return self.too_low if answer < result else self.too_high
        return next((option.feedback for option in self.options if option.id == answer), "")


@dataclass(frozen=True)
class Grade:
    question: Question
    answer: Answer | None
    result: Answer
    evidence: str

    @property
    def correct(self) -> bool:
        return self.answer == self.result

    @property
    def as_written(self) -> bool:
        """False if the model or toolchain was changed so that the lesson's explanation no longer fits."""
        return self.question.expected in (None, self.result)


def check_results(lead: str, needs: Mapping[str, type], results: Sequence[object]) -> None:
    if len(results) != len(needs) or not all(map(isinstance, results, needs.values())):
        wanted = ", ".join(f"{name} (a {kind.__name__})" for name, kind in needs.items())
        failed = any(result is None for result in results)
        remedy = "One is None: did the cell that makes it fail?" if failed else "Give exactly those, in that order."
        raise LabError(f"{lead}: {wanted}. {remedy}")


@dataclass(frozen=True, repr=False)
class Quiz:
    """Questions that are locked, and revealed, together."""

    id: str
    needs: Mapping[str, type]  # the results to grade against, in order
    questions: tuple[Question, ...]
    timed: bool = False  # its evidence has total times, which include the CPU's

    def __repr__(self) -> str:
        return f"<Quiz {self.id}: {len(self.questions)} questions>"

    def parse(self, answers: Any) -> dict[str, Answer]:
        """One answer for each question: a list in order, or a dict by question id."""
        if isinstance(answers, Mapping):
            answers = [answers[question.id] for question in self.questions if question.id in answers]
        elif isinstance(answers, str) or not isinstance(answers, Sequence):
            answers = [answers]
        if len(answers) != len(self.questions):
            example = ["A" if question.options else 0 for question in self.questions]
            raise LabError(f"Give {len(self.questions)} answers, one for each question, in the form {example}.")
        return {q.id: q.parse(answer) for q, answer in zip(self.questions, answers, strict=True)}

    def check(self, results: Sequence[object]) -> None:
        check_results("These questions are graded against", self.needs, results)

    def grade(self, answers: Mapping[str, Answer], *results: object) -> list[Grade]:
        self.check(results)
        return [Grade(q, answers.get(q.id), q.result(*results), q.evidence(*results)) for q in self.questions]
