"""What a question id in a journal stands for: its lesson, its text and its options."""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

from ..lessons import own_model, playground
from ..lessons.catalogue import LESSONS, QUESTIONS
from ..lessons.old_questions import OLD_QUESTIONS
from ..lessons.predictions.questions import Answer, Question
from ..lessons.predictions.records import Entry
from ..models.builtin.operators import OPERATORS

OTHER = "Other questions"
_LESSON_OF = {question.id: lesson.title for lesson in LESSONS for quiz in lesson.quizzes for question in quiz.questions}
_OWN = re.compile(r"own\.(?P<slug>[^.]*)-(?P<crc>[0-9a-f]{8})(?P<rest>[.-].*)", re.DOTALL)
_ANY_MODEL = "their model"


@dataclass(frozen=True)
class Asked:
    id: str
    lesson: str  # its title
    prompt: str
    labels: dict[str, str]  # by option id
    question: Question | None  # None if this release does not ask it
    expected: Answer | None = None  # the lesson's own result

    @property
    def is_round(self) -> bool:
        return self.id.startswith(playground.PREFIX)

    @property
    def set_up(self) -> str:
        return _set_up(self.id)

    def label(self, answer: Answer) -> str:
        return self.labels.get(answer, answer) if isinstance(answer, str) else str(answer)


def asked(question_id: str, entries: Sequence[Entry]) -> Asked:
    """The course's own wording where it has one, and otherwise what the journals recorded."""
    prompt = next((entry.question for entry in entries if entry.question), "")
    labels = next((entry.labels for entry in entries if entry.labels), {})
    question, lesson = QUESTIONS.get(question_id), _LESSON_OF.get(question_id, OTHER)
    if old := OLD_QUESTIONS.get(question_id):
        title = next(one.title for one in LESSONS if one.notebook.startswith(f"notebooks/{question_id[:2]}"))
        return Asked(question_id, title, old.prompt, old.labels, None, old.expected)
    if question:
        prompt = question.prompt
    elif question_id.startswith(playground.PREFIX):
        question, lesson = playground.OUTCOMES, playground.LESSON.title
        prompt = f"{question.prompt} ({_set_up(question_id)})"
    elif own := _OWN.fullmatch(question_id):
        question, lesson = _about(f"“{own['slug']}”", own["rest"]), own_model.LESSON.title
        prompt = prompt or (question.prompt if question else "")
    if question:
        labels = {option.id: option.label for option in question.options}
    prompt = prompt or f"Question {question_id} (its text was not recorded)"
    return Asked(question_id, lesson, prompt, labels, question, question.expected if question else None)


def topic(question_id: str) -> str:
    """The same for one question about different students' own models."""
    own = _OWN.fullmatch(question_id)
    return f"own{own['rest']}" if own else question_id


def of_any_model(one: Asked) -> Asked:
    """Without the model's name, which can tell whose it is."""
    if not (own := _OWN.fullmatch(one.id)):
        return one
    known = _about(_ANY_MODEL, own["rest"])
    prompt = known.prompt if known else _without_name(one.prompt, int(own["crc"], 16)).replace(one.id, topic(one.id))
    return Asked(topic(one.id), one.lesson, prompt, one.labels, one.question)


def _set_up(round_id: str) -> str:
    operator, *setting = round_id.removeprefix(playground.PREFIX).split(".")
    return ", ".join([f"`{OPERATORS.get(operator, operator)}`", *setting])


def _about(name: str, rest: str) -> Question | None:
    quizzes = own_model.about(name), own_model.about_repair(name), own_model.about_accuracy(name)
    questions = (question for quiz in quizzes for question in quiz.questions)
    return next((question for question in questions if topic(question.id) == f"own{rest}"), None)


def _without_name(prompt: str, crc: int) -> str:
    """A question's id ends in the checksum of the model's name, which picks that name out of the text."""
    prompt = prompt[:600]
    parts = (prompt[start:end] for start in range(len(prompt)) for end in range(start + 1, len(prompt) + 1))
    name = next((part for part in parts if zlib.crc32(part.encode()) == crc), None)
    return re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", _ANY_MODEL, prompt) if name else prompt
