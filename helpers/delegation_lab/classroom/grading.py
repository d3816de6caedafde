"""Marking a class's hand-ins for lab 5. No student's Python is run, and no figure of theirs is read."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.errors import LabError
from ..core.files import parse_json
from ..lessons import design_lab, marking
from ..lessons.marking import HandIn, Marked
from . import hand_ins

NEAR_CHANCE = 0.5
_ID = re.compile(rb'\{\s*"student"\s*:\s*"([^"\\]+)"')  # it comes first, so a file that was cut short still has it


@dataclass(frozen=True)
class Entry:
    file: str
    student: str  # empty if the file does not tell
    marked: Marked
    digest: str = ""  # of its program
    flags: tuple[str, ...] = ()  # for the instructor to look at


def grade(source: Path, seed: int, ignore: Collection[Path], say: Callable[[str], None]) -> list[Entry]:
    """An entry for every file, by student."""

    def take(name: str, data: bytes) -> Entry:
        say(f"Marking {name}")
        try:
            hand_in = HandIn.of(parse_json(data, "file"))
        except LabError as error:
            return Entry(name, _id_in(data), Marked(problem=str(error)))
        marked = marking.mark(hand_in, f"marking {seed}")
        return Entry(name, hand_in.student, marked, hashlib.sha256(hand_in.program).hexdigest())

    found = hand_ins.search(source, ignore, hand_ins.Wanted("hand-in", marking.MAX_HAND_IN_BYTES), take)
    entries = [entry for _, entry in found.taken] + [
        Entry(name, "", Marked(problem=why)) for name, why in found.skipped
    ]
    if not any(entry.student for entry in entries):
        raise LabError(f"`{source}` holds no hand-in of lab 5. Collect each student's lab5-ID.json into it.")
    return sorted(_flagged(entries), key=lambda entry: (not entry.student, entry.student, entry.file))


def _id_in(data: bytes) -> str:
    with suppress(LabError, UnicodeDecodeError):
        if found := _ID.search(data[:500]):
            return design_lab.checked_id(found[1].decode())
    return ""


def _flagged(entries: list[Entry]) -> list[Entry]:
    files_of, students_of = defaultdict(list), defaultdict(set)
    for entry in entries:
        files_of[entry.student].append(entry.file)
        students_of[entry.digest].add(entry.student)

    def flags(entry: Entry) -> tuple[str, ...]:
        found = []
        if entry.student and (count := len(files_of[entry.student])) > 1:
            found.append(f"{count} hand-ins have this id. Keep one of their rows.")
        if entry.digest and (others := sorted(students_of[entry.digest] - {entry.student})):
            found.append(f"The same program was handed in by {', '.join(others[:5])}{' and more' * (len(others) > 5)}.")
        if entry.marked.accuracy is not None and entry.marked.accuracy < NEAR_CHANCE:
            found.append("It scores near chance, as a program does that was trained for another id.")
        return tuple(found)

    return [replace(entry, flags=flags(entry)) for entry in entries]
