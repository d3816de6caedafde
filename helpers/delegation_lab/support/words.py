"""Small pieces of sentences."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def some_of(names: list[str], limit: int = 4) -> str:
    distinct = list(dict.fromkeys(names))
    if len(distinct) <= limit:
        return ", ".join(distinct)
    return f"{distinct[0]} and {len(distinct) - 1} more"


def counted(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def as_spelt(given: T, choices: Iterable[str]) -> T | str:
    """The choice that `given` names in any letter case, or `given` itself."""
    return next((choice for choice in choices if isinstance(given, str) and choice.lower() == given.lower()), given)
