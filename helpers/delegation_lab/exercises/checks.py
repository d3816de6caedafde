"""The checks of a student's answer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from markupsafe import Markup

from ..views import markup


@dataclass(frozen=True)
class Check:
    passed: bool | None  # None: not run
    finding: str
    hint: str = ""
    listing: str = ""  # a compiler's own words


class Checklist:
    """`TITLES` has the name of each attribute that holds a Check, and its heading."""

    TITLES: ClassVar[dict[str, str]]

    @property
    def passed(self) -> bool:
        return all(check.passed for _, check in self._titled())

    def __repr__(self) -> str:
        return "\n".join(f"{title}: {check.finding}" for title, check in self._titled())

    def _cards(self) -> Markup:
        return markup.render("checks.html", checks=self._titled())

    def _titled(self) -> list[tuple[str, Check]]:
        return [(title, getattr(self, name)) for name, title in self.TITLES.items()]
