"""A classifier's labels, from the forms in which people keep them."""

from __future__ import annotations

import numbers
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ...core.errors import LabError
from ...core.files import StrPath, read_json, read_text

_FORMS = 'Give one name on each line, a JSON list such as ["cat", "dog"], or a dict between names and indices.'
_LOOKS_LIKE_JSON = re.compile(r'\s*(\{|\[\s*["\[\]\d])')
_NUMBERED_LINE = re.compile(r"(\d+)\s*[\s:,]\s*(\S.*)")


@dataclass(frozen=True)
class Labels:
    names: tuple[str, ...]  # in the model's order
    ids: tuple[str, ...] = ()  # a second name for each, such as ImageNet's `n01440764`
    are_given: bool = True  # and not the ones that a built-in model comes with


def from_any(given: Any) -> Labels:
    if isinstance(given, str | os.PathLike):
        return from_file(given)
    if isinstance(given, set | frozenset) or not isinstance(given, Iterable):
        raise LabError(f"The labels are a {type(given).__name__}, which gives them no order. {_FORMS}")
    return _from_data(given, "The labels")


def from_file(path: StrPath) -> Labels:
    what = f"The labels in `{path}`"
    if not os.fspath(path).lower().endswith(".json"):
        text = read_text(path, "labels file")
        if not _LOOKS_LIKE_JSON.match(text):
            return _from_lines([line.strip() for line in text.rstrip().splitlines()], what)
    if not isinstance(data := read_json(path, "labels file"), list | dict):
        raise LabError(f"The labels file `{path}` holds no list. {_FORMS}")
    return _from_data(data, what)


def _from_lines(lines: list[str], what: str) -> Labels:
    if "" in lines:
        raise LabError(f"{what} have an empty line, line {lines.index('') + 1}. Remove it, or name its class.")
    numbered = [(int(found[1]), found[2]) for line in lines if (found := _NUMBERED_LINE.fullmatch(line))]
    indices = sorted(index for index, _ in numbered)
    # Names may start with a number too, as `30 km/h` does.
    if not lines or len(numbered) < len(lines) or indices[0] > 1:
        return _from_data(lines, what)
    if indices != list(range(len(lines))):
        raise LabError(
            f"{what} are numbered, but not from 0 to {len(lines) - 1}, each once. Number them as the model's outputs "
            "are. If the numbers are part of the names, give the labels as a JSON list."
        )
    return _from_data(dict(numbered), what)


def _from_data(given: Iterable[Any], what: str) -> Labels:
    entries = _in_order(given, what) if isinstance(given, Mapping) else list(given)
    if entries and all(_is_id_and_name(entry) for entry in entries):
        return Labels(tuple(name for _, name in entries), tuple(code for code, _ in entries))
    if not entries or any(isinstance(entry, list | tuple | dict | None) for entry in entries):
        raise LabError(f"{what} are empty, or are not plain names. {_FORMS}")
    return Labels(tuple(str(entry).encode(errors="replace").decode() for entry in entries))


def _in_order(given: Mapping[Any, Any], what: str) -> list[Any]:
    """A dict may go either way. If the names are numbers too, the side that has real integers holds the indices."""
    by_key, by_value = {str(k): v for k, v in given.items()}, {str(v): k for k, v in given.items()}
    is_class_to_idx = all(isinstance(k, str) and isinstance(v, numbers.Integral) for k, v in given.items())
    wanted = [str(index) for index in range(len(given))]
    for by_index in (by_value, by_key) if is_class_to_idx else (by_key, by_value):
        if by_index.keys() == set(wanted):
            return [by_index[index] for index in wanted]
    raise LabError(f"{what} are a dict whose indices are not 0 to {len(given) - 1}, each once. {_FORMS}")


def _is_id_and_name(entry: Any) -> bool:
    return isinstance(entry, list | tuple) and len(entry) == 2 and all(isinstance(part, str) for part in entry)
