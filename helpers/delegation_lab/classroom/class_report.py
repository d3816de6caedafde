"""Reading a class's journals, and tallying the first answers to each question."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from ..lessons.catalogue import QUESTIONS
from ..lessons.playground import OUTCOMES, PREFIX
from ..predictions.journal import Contents, Entry, from_data
from ..predictions.questions import Answer, Question
from ..support.errors import LabError
from ..support.files import read_json

MAX_FILES = 20_000


@dataclass
class Tally:
    id: str
    question: Question | None  # None for a student's own model, or another release's question
    entries: list[tuple[str, Entry]] = field(default_factory=list)  # with each student's name or id

    @property
    def prompt(self) -> str:
        return self.question.prompt if self.question else "(not a question of the lessons)"

    @property
    def correct(self) -> Answer | None:
        if self.question and self.question.expected is not None:
            return self.question.expected
        results = Counter(entry.result for _, entry in self.entries if entry.result is not None)
        return results.most_common(1)[0][0] if results else None

    def label(self, answer: Answer) -> str:
        return self.question.label(answer) if self.question else str(answer)

    def spread(self) -> dict[Answer, tuple[int, int]]:
        """For each answer: how many gave it first, and how many of those had the result on screen."""
        given = Counter(entry.first.answer for _, entry in self.entries)
        late = Counter(entry.first.answer for _, entry in self.entries if entry.first.result_seen)
        options: list[Answer] = [option.id for option in self.question.options] if self.question else []
        others = sorted(given.keys() - set(options), key=lambda answer: (isinstance(answer, str), answer))
        return {answer: (given[answer], late[answer]) for answer in [*options, *others]}

    def misconceptions(self) -> list[Answer]:
        """The most common wrong first answer; several if they tie."""
        wrong = {answer: n for answer, (n, _) in self.spread().items() if n and answer != self.correct}
        return [] if self.correct is None else [answer for answer, n in wrong.items() if n == max(wrong.values())]


def read_journals(folder: Path, ignore: set[Path]) -> tuple[list[Contents], list[tuple[str, str]]]:
    """The journals, one for each student; and the name of every other file, with why it was skipped."""
    if not folder.is_dir():
        raise LabError(f"The folder `{folder}` does not exist. Give the folder that holds the students' journals.")
    found, skipped = [], []
    for path in _files(folder):
        name = os.fsencode(path.relative_to(folder)).decode(errors="replace")
        if path.resolve() in ignore:
            continue
        try:
            if path.suffix.lower() not in (".json", ".txt", ""):
                raise LabError("It is not a .json file.")
            found.append((name, from_data(read_json(path, "file"), name)))
        except LabError as error:
            skipped.append((name, os.fsencode(str(error).replace(str(path), name)).decode(errors="replace")))
    # Of one student's several hand-ins, the fullest and then the latest counts.
    found.sort(key=lambda item: _completeness(item[1]), reverse=True)
    kept: dict[str, tuple[str, Contents]] = {}
    for name, journal in found:
        if (other := kept.setdefault(journal.student_id, (name, journal))[0]) != name:
            skipped.append((name, f"It is a duplicate: `{other}` has the same student id, and is as full or fuller."))
    return [journal for _, journal in kept.values()], sorted(skipped)


def tally(journals: list[Contents]) -> list[Tally]:
    tallies: dict[str, Tally] = {}
    for journal in journals:
        for name, entry in journal.answers.items():
            question = OUTCOMES if name.startswith(PREFIX) else QUESTIONS.get(name)
            student = journal.name or journal.student_id[:8]
            tallies.setdefault(name, Tally(name, question)).entries.append((student, entry))
    return [tallies[name] for name in sorted(tallies)]


def _completeness(journal: Contents) -> tuple[int, float]:
    return len(journal.answers), max((entry.latest.at.timestamp() for entry in journal.answers.values()), default=0)


def _files(folder: Path) -> list[Path]:
    paths: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        paths += [Path(parent, name) for name in sorted(names) if not name.startswith(".")]
        if len(paths) > MAX_FILES:
            raise LabError(
                f"`{folder}` holds more than {MAX_FILES:,} files. Copy the journals into a folder of their own."
            )
    return paths
