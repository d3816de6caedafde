"""Making one journal of two: when that is safe to do unasked, how it is done, and what it changed."""

from __future__ import annotations

import copy
import unicodedata
from datetime import datetime

from ...core.errors import LabError
from ...core.words import counted
from .records import Contents, Entry


class OtherStudent(LabError):
    """A journal may be somebody else's, so merging it needs a yes. `doubt` says why, without a remedy."""

    def __init__(self, doubt: str) -> None:
        super().__init__(
            f"{doubt} Nothing was changed. If the answers here are somebody else's, add `replace=True`, as in "
            "lab.journal(load=..., replace=True). If both journals are yours, add `merge=True`."
        )
        self.doubt = doubt


def name_key(name: str | None) -> str:
    """The same for two ways of typing one name."""
    return " ".join(unicodedata.normalize("NFKC", name or "").casefold().split())


def check_same_student(here: Contents, other: Contents) -> None:
    names = name_key(here.name), name_key(other.name)
    if all(names) and names[0] != names[1]:  # two students who share a computer have one id
        why = "The names differ."
    elif here.answers and here.student_id != other.student_id and not all(names):
        why = "Their ids differ, as yours also would after an earlier visit to Binder."
    else:
        return
    raise OtherStudent(
        f"That journal may be another student's. It has {_described(other)}; the one here has {_described(here)}. {why}"
    )


def _described(journal: Contents) -> str:
    return f"{counted(len(journal.answers), 'answer')} and " + (
        f"the name “{journal.name}”" if journal.name else "no name"
    )


def absorb(here: Contents, other: Contents) -> None:
    """Add the other's answers. The earliest attempt stays the first, and `here` wins a tie."""
    for quiz_id in other.seen:
        here.note_result(quiz_id, other.was_opened(quiz_id))
    for question_id, theirs in other.answers.items():
        ours = here.answers.get(question_id)
        here.answers[question_id] = copy.copy(theirs) if ours is None else _joined(ours, theirs)


def _joined(ours: Entry, theirs: Entry) -> Entry:
    # Of two copies of one attempt, a release that knew fewer fields may have rewritten one.
    older = sorted((ours, theirs), key=lambda entry: (entry.first.at, entry.first.opened is None))
    newer = sorted((ours, theirs), key=lambda entry: (entry.latest.at, entry.latest.opened is not None), reverse=True)
    joined = Entry(
        older[0].first, newer[0].latest, question=ours.question or theirs.question, labels=ours.labels or theirs.labels
    )
    joined.set_results(
        next((entry.earliest_result for entry in older if entry.earliest_result is not None), None),
        next((entry.result for entry in newer if entry.result is not None), None),
    )
    return joined


def carry_over(now: Contents, restored: Contents, since: datetime) -> None:
    """When a merge is undone, give `restored` every answer that was locked after it."""
    for question_id, entry in now.answers.items():
        if entry.latest.at <= since:
            continue
        kept = copy.copy(entry)
        if (earlier := restored.answers.get(question_id)) is not None:
            kept.first = earlier.first
            kept.set_results(earlier.earliest_result, entry.result)
        elif entry.first.at <= since:  # that attempt came with the file
            kept.first = entry.latest
            kept.set_results(None, entry.result)
        restored.answers[question_id] = kept


def changes(before: Contents, after: Contents) -> list[str]:
    """What a merge did, in sentences for the student."""
    pairs = [(entry, after.answers[name]) for name, entry in before.answers.items()]
    earlier = sum(old.first.at != new.first.at for old, new in pairs)
    later = sum(old.latest.at != new.latest.at for old, new in pairs)
    added = len(after.answers) - len(pairs)
    said = [f"{counted(added, 'answer')} added, making {len(after.answers):,}." if added else "It had no new answers."]
    if earlier:
        said.append(
            f"For {counted(earlier, 'question')}, the file's first attempt was earlier, and now counts as first."
        )
    if later:
        said.append(f"For {counted(later, 'question')}, the file's answer was newer, and is now the one shown.")
    if after.name != before.name:
        said.append(f"The name is now “{after.name}”" + (f", not “{before.name}”." if before.name else "."))
    if after.student_id != before.student_id and before.answers:
        said.append("This journal now has the file's id.")
    return said
