"""Tallying a class's first answers. Each student is graded against their own result."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..lessons.catalogue import LESSONS, QUESTIONS
from ..lessons.predictions.questions import Answer
from ..lessons.predictions.records import Entry
from .class_questions import OTHER, Asked, asked, of_any_model, topic
from .roster import Student

TEACH_AGAIN_BELOW = 0.7  # the share of first answers that matched
_LESSON_ORDER = {title: place for place, title in enumerate([*(lesson.title for lesson in LESSONS), OTHER])}
_QUESTION_ORDER = {name: place for place, name in enumerate(QUESTIONS)}


@dataclass(frozen=True)
class Response:
    student: Student
    asked: Asked
    entry: Entry

    @property
    def answer(self) -> Answer:
        return self.entry.first.answer

    @property
    def changed(self) -> bool:
        first, latest = self.entry.first, self.entry.latest
        return (first.answer, first.reason) != (latest.answer, latest.reason)

    @property
    def result(self) -> Answer | None:
        """Their own. For a student who stopped before the reveal, the lesson's, if it has one."""
        own = self.entry.earliest_result
        return self.asked.expected if own is None else own

    @property
    def correct(self) -> bool | None:
        return None if self.result is None else self.answer == self.result


class Row(NamedTuple):
    """One answer has two rows if it was right for some students' builds and wrong for others'."""

    answer: Answer
    correct: bool | None
    students: int
    late: int


@dataclass
class Score:
    responses: list[Response]

    @cached_property
    def matched(self) -> int:
        return sum(response.correct is True for response in self.responses)

    @cached_property
    def graded(self) -> int:
        return sum(response.correct is not None for response in self.responses)

    @property
    def share(self) -> float | None:
        return self.matched / self.graded if self.graded else None

    @property
    def late(self) -> int:
        return sum(response.entry.first.late for response in self.responses)

    @property
    def students(self) -> int:
        return len({response.student for response in self.responses})


@dataclass
class Tally(Score):
    asked: Asked

    @cached_property
    def results(self) -> list[Answer]:
        """Those that students got, the most common first."""
        return [result for result, _ in Counter(r.result for r in self.responses).most_common() if result is not None]

    @cached_property
    def rows(self) -> list[Row]:
        given = Counter((r.answer, r.correct) for r in self.responses)
        late = Counter((r.answer, r.correct) for r in self.responses if r.entry.first.late)
        rows = [Row(*key, count, late[key]) for key, count in given.items()]
        for option in self.asked.labels.keys() - {row.answer for row in rows}:
            verdicts = {option == result for result in self.results}
            rows.append(Row(option, verdicts.pop() if len(verdicts) == 1 else None, 0, 0))
        place: dict[Answer, int] = {option: n for n, option in enumerate(self.asked.labels)}
        rows.sort(key=lambda row: (True, False, None).index(row.correct))
        return sorted(rows, key=lambda r: (place.get(r.answer, len(place)), isinstance(r.answer, str), r.answer))

    @cached_property
    def misconceptions(self) -> list[Row]:
        """The most common wrong first answer; several if they tie."""
        wrong = [row for row in self.rows if row.students and row.correct is False]
        most = max((row.students for row in wrong), default=0)
        return [row for row in wrong if row.students == most]

    def feedback(self, answer: Answer) -> str:
        """What most of the students who gave this wrong answer were told."""
        question = self.asked.question
        if question is None:
            return ""
        results = (r.result for r in self.responses if r.answer == answer and r.correct is False)
        told = Counter(
            question.feedback(answer, result)
            for result in results
            if result is not None and question.expected in (None, result)
        )
        return told.most_common(1)[0][0] if told else ""


@dataclass
class Section(Score):
    """One lesson's part of the report."""

    title: str
    questions: list[Tally]
    rounds: list[Tally]  # of the playground

    @property
    def teach_again(self) -> list[Tally]:
        """The worst first. A round that one student got wrong says nothing about a class."""
        tallies = [*self.questions, *(tally for tally in self.rounds if tally.graded > 1)]
        weak = [tally for tally in tallies if tally.share is not None and tally.share < TEACH_AGAIN_BELOW]
        return sorted(weak, key=lambda tally: (tally.share, -tally.graded))


def tally(students: list[Student]) -> list[Tally]:
    """One for each question id, in course order."""
    by_id = defaultdict(list)
    for student in students:
        for name, entry in student.journal.answers.items():
            by_id[name].append((student, entry))
    tallies = []
    for name, answers in by_id.items():
        question = asked(name, [entry for _, entry in answers])
        tallies.append(Tally([Response(student, question, entry) for student, entry in answers], question))
    return sorted(
        tallies,
        key=lambda t: (_LESSON_ORDER[t.asked.lesson], _QUESTION_ORDER.get(t.asked.id, len(QUESTIONS)), t.asked.id),
    )


def sections(tallies: list[Tally]) -> list[Section]:
    """By lesson. A question about students' own models is one question, whatever they called them."""
    lessons: dict[str, dict[str, Tally]] = defaultdict(dict)
    for one in tallies:
        topics, name = lessons[one.asked.lesson], topic(one.asked.id)
        if name not in topics:
            topics[name] = Tally([], of_any_model(one.asked))
        topics[name].responses += one.responses
    return [
        Section(
            [response for one in topics.values() for response in one.responses],
            title,
            [one for one in topics.values() if not one.asked.is_round],
            [one for one in topics.values() if one.asked.is_round],
        )
        for title, topics in lessons.items()
    ]
