"""A student's locked predictions, in one JSON file.

Every change rereads the file under a lock and replaces it in one step, so several notebooks can
share it and an interruption loses nothing. A file that cannot be read is never overwritten.
"""

from __future__ import annotations

import copy
import itertools
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from msgspec import UNSET

from ...core import places
from ...core.errors import LabError
from ...core.files import cannot_write, read_json, write_atomically
from . import merging
from .questions import Answer, Question
from .records import Attempt, Contents, Entry, from_data

MAX_TEXT = 5000
_REPLACED = "-replaced"


def checked_text(text: str, what: str) -> str:
    if not isinstance(text, str):
        raise LabError(f"The {what} is `{text!r}`, which is not text. Put it in quotes.")
    if len(text) > MAX_TEXT:
        raise LabError(f"The {what} has {len(text):,} characters. Shorten it to {MAX_TEXT:,} or fewer.")
    return text.strip().encode(errors="replace").decode()  # half an emoji cannot be saved


def was_replaced(kept: Path) -> bool:
    """Whether this copy is of a journal that was replaced, and not merged into."""
    return kept.stem.endswith(_REPLACED)


class Journal:
    def __init__(self, path: Path | None = None) -> None:
        self.path = path or places.journal()

    def read(self) -> Contents:
        if not self.path.exists():
            return Contents(student_id=str(uuid.uuid4()))
        try:
            return from_data(read_json(self.path, "journal"), str(self.path))
        except LabError as error:
            raise LabError(f"{error} It is untouched; rename it to start a new journal.") from error

    def lock(
        self, quiz_id: str, answers: Mapping[str, Answer], reason: str = "", questions: Iterable[Question] = ()
    ) -> None:
        """The wording of `questions` is kept too, for a reader who does not have them."""
        reason = checked_text(reason, "reason")
        with self._editing() as contents:
            opened = contents.was_opened(quiz_id)
            for question_id, answer in answers.items():
                attempt = Attempt(
                    answer, datetime.now(UTC), quiz_id in contents.seen, reason, UNSET if opened is None else opened
                )
                entry = contents.answers.setdefault(question_id, Entry(attempt, attempt))
                if (entry.latest.answer, entry.latest.reason) != (answer, reason):
                    entry.latest = attempt
            for question in questions:
                entry = contents.answers[question.id]
                entry.question = question.prompt
                entry.labels = {option.id: option.label for option in question.options} or UNSET

    def mark_seen(self, quiz_id: str, results: Mapping[str, Answer], opened: bool = False) -> None:
        with self._editing() as contents:
            contents.note_result(quiz_id, opened)
            for question_id in results.keys() & contents.answers.keys():
                entry = contents.answers[question_id]
                entry.set_results(entry.earliest_result, results[question_id])

    def set_name(self, name: str) -> None:
        with self._editing() as contents:
            contents.name = checked_text(name, "name") or None

    def merge(self, other: Contents, confirmed: bool = False) -> str:
        """Take in a downloaded journal, and its identity. Keep a copy of what was here, and say what changed."""
        with self._editing() as contents:
            if not confirmed:
                merging.check_same_student(contents, other)
            before = copy.deepcopy(contents)
            contents.student_id, contents.name = other.student_id, other.name or contents.name
            merging.absorb(contents, other)
            if contents == before:
                return "Everything in it was here already."
            said = merging.changes(before, contents)
            kept = self._keep_for_undo(before, "")
            if before.answers:
                said.append(f"What was here is kept beside the journal, as {kept.name}.")
        return " ".join(said)

    def replace(self, other: Contents | None) -> str:
        """Put another student's journal, or a new one, in this one's place. Nothing of this one is carried over."""
        with self._editing() as contents:
            kept = self._keep_for_undo(contents, _REPLACED)
            contents.become(other or Contents(student_id=str(uuid.uuid4())))
        return f"What was here is kept beside the journal, as {kept.name}."

    def last_load(self) -> Path | None:
        """The copy that the latest load or replacement kept, unless that has been undone."""
        return next(reversed(self._copies_for_undo()), None)

    def undo_load(self, kept: str) -> str:
        """Go back to that copy. After a merge, whatever was answered since then stays answered."""
        with self._editing() as contents:
            if (file := self.last_load()) is None or file.name != kept:
                return "That load has been undone already."
            restored = from_data(read_json(file, "journal"), str(file))
            if not was_replaced(file):  # or those answers would be another student's
                merging.carry_over(contents, restored, since=datetime.fromtimestamp(file.stat().st_mtime, UTC))
            names = (self._copy_name(f"undo-{n}") for n in itertools.count(1))
            aside = next(path for path in names if not os.path.lexists(path))
            write_atomically(aside, contents.to_json())
            contents.become(restored)
        file.unlink()
        return f"The load is undone. The journal as it was just now is kept beside it, as {aside.name}."

    def _copy_name(self, before: str) -> Path:
        return self.path.with_name(f"{self.path.stem}-before-{before}.json")

    def _copies_for_undo(self) -> list[Path]:
        """The oldest first."""
        copies: list[Path] = []
        while True:
            names = (self._copy_name(f"load-{len(copies) + 1}{kind}") for kind in ("", _REPLACED))
            if (found := next(filter(os.path.lexists, names), None)) is None:
                return copies
            copies.append(found)

    def _keep_for_undo(self, contents: Contents, kind: str) -> Path:
        path = self._copy_name(f"load-{len(self._copies_for_undo()) + 1}{kind}")
        write_atomically(path, self.path.read_bytes() if self.path.exists() else contents.to_json())
        return path

    @contextmanager
    def _editing(self) -> Iterator[Contents]:
        file = Path(os.path.realpath(self.path))  # replacing a symbolic link would cut it
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(file.with_name(f".{file.name}.lock")):
                contents = self.read()
                before = contents.to_json()
                yield contents
                if (after := contents.to_json()) != before:
                    write_atomically(file, after)
        except OSError as error:
            raise cannot_write(self.path, error) from error
