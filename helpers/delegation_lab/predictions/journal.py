"""A student's locked predictions, in one JSON file. docs/reference.md gives the format.

Every change rereads the file under a lock and replaces it in one step, so several notebooks can
share it and an interruption loses nothing. A file that cannot be read is never overwritten.
"""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec
from filelock import FileLock

from ..support import places
from ..support.errors import LabError
from ..support.files import cannot_write, read_json, write_atomically
from .questions import Answer

KIND = "delegation-lab-journal"
FORMAT = 1
MAX_TEXT = 5000


class Attempt(msgspec.Struct):
    answer: Answer
    at: Annotated[datetime, msgspec.Meta(tz=True)]
    result_seen: bool  # a cell that shows the result had been run, even if its output was folded
    reason: str = ""


class Entry(msgspec.Struct):
    first: Attempt
    latest: Attempt
    result: Answer | None = None  # from the latest reveal


class Contents(msgspec.Struct, kw_only=True):
    kind: str = KIND
    format: int = FORMAT
    student_id: Annotated[str, msgspec.Meta(min_length=1)]
    name: str | None = None
    answers: dict[str, Entry] = {}
    seen: list[str] = []  # quiz ids

    def to_json(self) -> bytes:
        return msgspec.json.format(msgspec.json.encode(self)) + b"\n"


def from_data(data: Any, source: str) -> Contents:
    if not isinstance(data, dict) or data.get("kind") != KIND:
        raise LabError(f"`{source}` is not a Delegation Lab journal. Choose a predictions.json.")
    if isinstance(data.get("format"), int) and data["format"] > FORMAT:
        raise LabError(f"`{source}` was written by a newer Delegation Lab. Upgrade to open it.")
    try:
        contents = msgspec.convert(data, Contents)
        contents.to_json()  # fails on text that is not valid Unicode
    except (msgspec.ValidationError, UnicodeError) as error:
        raise LabError(f"The journal `{source}` is damaged ({error}). Restore it from a copy.") from error
    return contents


def _checked(text: str, what: str) -> str:
    if len(text) > MAX_TEXT:
        raise LabError(f"The {what} has {len(text):,} characters. Shorten it to {MAX_TEXT:,} or fewer.")
    return text.strip()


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

    def lock(self, quiz_id: str, answers: Mapping[str, Answer], reason: str = "") -> None:
        reason = _checked(reason, "reason")
        with self._editing() as contents:
            for question_id, answer in answers.items():
                attempt = Attempt(answer, datetime.now(UTC), quiz_id in contents.seen, reason)
                entry = contents.answers.setdefault(question_id, Entry(attempt, attempt))
                if (entry.latest.answer, entry.latest.reason) != (answer, reason):
                    entry.latest = attempt

    def mark_seen(self, quiz_id: str, results: Mapping[str, Answer]) -> None:
        with self._editing() as contents:
            contents.seen = sorted({*contents.seen, quiz_id})
            for question_id in results.keys() & contents.answers.keys():
                contents.answers[question_id].result = results[question_id]

    def set_name(self, name: str) -> None:
        with self._editing() as contents:
            contents.name = _checked(name, "name") or None

    def merge(self, other: Contents) -> None:
        """Take in a downloaded journal, and its identity. The earliest attempt stays the first."""
        with self._editing() as contents:
            contents.student_id, contents.name = other.student_id, other.name or contents.name
            contents.seen = sorted({*contents.seen, *other.seen})
            for question_id, theirs in other.answers.items():
                ours = contents.answers.setdefault(question_id, theirs)
                ours.first = min(ours.first, theirs.first, key=lambda attempt: attempt.at)
                ours.latest = max(ours.latest, theirs.latest, key=lambda attempt: attempt.at)
                ours.result = theirs.result if ours.result is None else ours.result

    @contextmanager
    def _editing(self) -> Iterator[Contents]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path.with_name(f".{self.path.name}.lock")):
                contents = self.read()
                yield contents
                write_atomically(self.path, contents.to_json())
        except OSError as error:
            raise cannot_write(self.path, error) from error
