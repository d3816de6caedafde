"""What a journal holds. docs/reference.md gives the format.

A field that is UNSET was not recorded, and is left out of the file.
"""

from __future__ import annotations

import re
import unicodedata
from datetime import datetime
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, UnsetType

from ...core.errors import LabError
from .questions import Answer

KIND = "delegation-lab-journal"
FORMAT = 1


class Attempt(msgspec.Struct):
    answer: Answer
    at: Annotated[datetime, msgspec.Meta(tz=True)]
    result_seen: bool  # a cell that shows the result had been run, even if its output was folded
    reason: str = ""
    result_opened: bool | None | UnsetType = UNSET  # the result had been unfolded

    @property
    def opened(self) -> bool | None:
        return None if self.result_opened is UNSET else self.result_opened

    @property
    def late(self) -> bool:
        """Whether it came after the result, by the best evidence that there is."""
        return self.result_seen if self.opened is None else self.opened


class Entry(msgspec.Struct):
    first: Attempt
    latest: Attempt
    result: Answer | None = None  # from the latest reveal
    first_result: Answer | UnsetType = UNSET  # from the first reveal, if a later one differed
    question: str | UnsetType = UNSET
    labels: dict[str, str] | UnsetType = UNSET  # by option id

    @property
    def earliest_result(self) -> Answer | None:
        """What the first attempt was a prediction of. A student may have changed the model since."""
        return self.result if self.first_result is UNSET else self.first_result

    def set_results(self, earliest: Answer | None, latest: Answer | None) -> None:
        self.result = earliest if latest is None else latest
        self.first_result = UNSET if earliest is None or earliest == self.result else earliest


class Contents(msgspec.Struct, kw_only=True):
    kind: str = KIND
    format: int = FORMAT
    student_id: Annotated[str, msgspec.Meta(min_length=1)]
    name: str | None = None
    answers: dict[str, Entry] = {}
    seen: list[str] = []  # quiz ids
    opened: dict[str, bool] | UnsetType = UNSET  # for each of those: whether its result has been unfolded

    def become(self, other: Contents) -> None:
        for name in self.__struct_fields__:
            setattr(self, name, getattr(other, name))

    def was_opened(self, quiz_id: str) -> bool | None:
        """None if a release that kept no such record displayed the result."""
        return (self.opened or {}).get(quiz_id, None if quiz_id in self.seen else False)

    def note_result(self, quiz_id: str, opened: bool | None) -> None:
        """The quiz's result has been displayed: unfolded, folded, or (None) nobody knows which."""
        known = (self.was_opened(quiz_id), opened)
        others = {name: state for name, state in (self.opened or {}).items() if name != quiz_id}
        if any(known) or None not in known:
            others[quiz_id] = any(known)
        self.seen, self.opened = sorted({*self.seen, quiz_id}), dict(sorted(others.items())) or UNSET

    @property
    def file_name(self) -> str:
        """For a download. Of the student's name it keeps letters and digits, in any script."""
        name = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", self.name or "")))[:40].strip("-")
        student = re.sub(r"[^0-9A-Za-z]", "", self.student_id)[:8]
        return "-".join(filter(None, ["predictions", name, student])) + ".json"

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
