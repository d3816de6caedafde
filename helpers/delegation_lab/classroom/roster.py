"""Who handed in. Files with one student id become one student."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime

from ..predictions.merging import absorb, name_key
from ..predictions.records import Contents


@dataclass(eq=False)
class Student:
    journal: Contents
    files: list[str]
    names: list[str]  # each that the files give, the newest first
    shares_name: bool = False

    @property
    def short_id(self) -> str:
        return self.journal.student_id[:8]

    @property
    def label(self) -> str:
        if not self.names:
            return f"No name ({self.short_id})"
        return f"{self.names[0]} ({self.short_id})" if self.shares_name else self.names[0]


def students(journals: list[tuple[str, Contents]]) -> list[Student]:
    """By name, and those without one last."""
    by_id = defaultdict(list)
    for file, journal in sorted(journals, key=lambda item: (_recency(item[1]), item[0]), reverse=True):
        by_id[journal.student_id].append((file, journal))
    everyone = []
    for student_id, files in by_id.items():
        merged, names = Contents(student_id=student_id), dict[str, str]()
        for _, journal in files:
            absorb(merged, journal)
            if journal.name and name_key(journal.name):
                names.setdefault(name_key(journal.name), journal.name)
        everyone.append(Student(merged, sorted(file for file, _ in files), list(names.values())))
    for group in _namesakes(everyone):
        for student in group:
            student.shares_name = True
    return sorted(everyone, key=lambda student: (not student.names, name_key(student.label)))


def doubts(everyone: list[Student]) -> list[str]:
    """Where one student may be counted as two, or two as one."""
    split = [
        f"“{group[0].names[0]}” is the name under {len(group)} ids ({', '.join(s.short_id for s in group)}), which are "
        f"counted as {len(group)} students. If they are one, ask them to load one file into the other and hand that "
        "in instead."
        for group in _namesakes(everyone)
    ]
    joined = [
        f"The id {student.short_id} has {len(student.names)} names ({', '.join(student.names)}), and is counted as "
        "one student. Was a journal passed on, or handed out with the course?"
        for student in everyone
        if len(student.names) > 1
    ]
    return split + joined


def _namesakes(everyone: list[Student]) -> list[list[Student]]:
    by_name = defaultdict(list)
    for student in everyone:
        if student.names:
            by_name[name_key(student.names[0])].append(student)
    return [group for group in by_name.values() if len(group) > 1]


def _recency(journal: Contents) -> tuple[datetime, int]:
    times = (entry.latest.at for entry in journal.answers.values())
    return max(times, default=datetime.min.replace(tzinfo=UTC)), len(journal.answers)
