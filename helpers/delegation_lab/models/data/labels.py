"""A classifier's labels, from the forms in which people keep them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from ...support.errors import LabError
from ...support.files import StrPath, read_json, read_text

_FORMS = 'Give a list such as ["cat", "dog"], a dict between names and indices, or a .json or .txt file of those.'


def from_any(given: Any) -> tuple[str, ...]:
    if isinstance(given, str | os.PathLike):
        return from_file(given)
    if isinstance(given, set | frozenset) or not isinstance(given, Iterable):
        raise LabError(f"The labels are a {type(given).__name__}, which gives them no order. {_FORMS}")
    return _in_order(given, "The labels")


def from_file(path: StrPath) -> tuple[str, ...]:
    """JSON, or text with one name on each line."""
    if os.fspath(path).lower().endswith(".txt"):
        return _in_order(
            [line.strip() for line in read_text(path, "labels file").rstrip().splitlines()], f"The labels in `{path}`"
        )
    if not isinstance(data := read_json(path, "labels file"), list | dict):
        raise LabError(f"The labels file `{path}` holds no list. {_FORMS}")
    return _in_order(data, f"The labels in `{path}`")


def _in_order(given: Iterable[Any], what: str) -> tuple[str, ...]:
    if isinstance(given, Mapping):
        wanted = [str(index) for index in range(len(given))]
        ways = ({str(k): v for k, v in given.items()}, {str(v): k for k, v in given.items()})
        if (by_index := next((way for way in ways if way.keys() == set(wanted)), None)) is None:
            raise LabError(f"{what} are a dict whose indices are not 0 to {len(given) - 1}, each once. {_FORMS}")
        given = [by_index[index] for index in wanted]
    names = list(given)
    if not names or any(isinstance(name, list | tuple | dict | None) for name in names):
        raise LabError(f"{what} are empty, or are not plain names. {_FORMS}")
    return tuple(map(str, names))
