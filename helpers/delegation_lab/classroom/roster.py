"""Who handed in. Files with one student id and one name are one student's.

Two students who share a computer can have one id, so two names are never joined.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from ..lessons.predictions.merging import absorb, name_key
from ..lessons.predictions.records import Contents

HandIn = tuple[str, Contents]  # a file's name, and what it holds


@dataclass(eq=False)
class Student:
    journal: Contents
    files: list[str]
    name: str  # as the newest file spells it; empty if none has one
    shares_name: bool = False

    @property
    def short_id(self) -> str:
        return self.journal.student_id[:8]

    @property
    def label(self) -> str:
        if not self.name:
            return f"No name ({self.short_id})"
        return f"{self.name} ({self.short_id})" if self.shares_name else self.name


def students(journals: list[HandIn]) -> list[Student]:
    """By name, and those without one last."""
    newest_first = sorted(journals, key=lambda item: (_recency(item[1]), item[0]), reverse=True)
    names: dict[str, set[str]] = defaultdict(set)
    for _, journal in journals:
        names[journal.student_id] |= {name_key(journal.name)} - {""}
    by_student = defaultdict(list)
    for file, journal in newest_first:
        # A file with no name goes with the id's only name. Among several, it is not known whose it is.
        known = names[journal.student_id]
        name = min(known) if len(known) == 1 else name_key(journal.name)
        by_student[journal.student_id, name].append((file, journal))
    everyone = list(map(_student, by_student.values()))
    for group in _groups(everyone, lambda student: name_key(student.name)):
        for student in group:
            student.shares_name = True
    return sorted(everyone, key=lambda student: (not student.name, name_key(student.label)))


def _student(files: list[HandIn]) -> Student:
    merged = Contents(student_id=files[0][1].student_id)
    for _, journal in files:
        absorb(merged, journal)
    name = next((journal.name for _, journal in files if journal.name and name_key(journal.name)), "")
    return Student(merged, sorted(file for file, _ in files), name)


def doubts(everyone: list[Student]) -> list[str]:
    """Where one student may be counted as two, or have another's answers."""
    one_name = [
        f"“{group[0].name}” is the name under {len(group)} ids ({', '.join(s.short_id for s in group)}), which are "
        f"counted as {len(group)} students. If they are one, ask them to load one file into the other and hand that "
        "in instead."
        for group in _groups(everyone, lambda student: name_key(student.name))
    ]
    one_id = [
        f"The id {group[0].short_id} has {len(group)} names ({', '.join(s.name or 'none' for s in group)}), which are "
        f"counted as {len(group)} students. If they shared a computer, the later one's first answers may be the "
        "earlier one's. If one student changed their name, remove the older file."
        for group in _groups(everyone, lambda student: student.journal.student_id)
    ]
    return one_name + one_id


def _groups(everyone: list[Student], key: Callable[[Student], str]) -> list[list[Student]]:
    """Those that share a key, which is not empty."""
    by_key = defaultdict(list)
    for student in everyone:
        by_key[key(student)].append(student)
    return [group for shared, group in by_key.items() if shared and len(group) > 1]


def _recency(journal: Contents) -> tuple[datetime, int]:
    times = (entry.latest.at for entry in journal.answers.values())
    return max(times, default=datetime.min.replace(tzinfo=UTC)), len(journal.answers)
