"""One check of a student's answer."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    passed: bool | None  # None: not run
    finding: str
    hint: str = ""
    listing: str = ""  # a compiler's own words
