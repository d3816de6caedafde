"""Reading files as people save them, and writing files so that an interruption loses nothing."""

from __future__ import annotations

import hashlib
import json
import os
import re
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .errors import DamagedFile, LabError

StrPath = str | os.PathLike[str]
MAX_JSON_BYTES = 50_000_000


def write_atomically(path: Path, data: bytes | str) -> None:
    """Replace `path` in one step: a reader sees the old contents or the new, never a part."""
    temporary = path.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temporary.open("wb") as file:
                file.write(data.encode() if isinstance(data, str) else data)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from error


def cannot_write(path: Path, error: OSError) -> LabError:
    return LabError(
        f"Cannot write `{path}`: {error.strerror}. Check the free space and permissions, or choose another place."
    )


def existing_file(path: StrPath, what: str) -> Path:
    found = Path(os.path.expanduser(path))  # noqa: PTH111 - unlike Path's, these never raise on an odd name
    if not os.path.isfile(found):  # noqa: PTH113
        problem = "is a folder, not a file" if os.path.isdir(found) else "does not exist"  # noqa: PTH112
        raise LabError(f"The {what} `{found}` {problem}. Check the path; the current folder is {Path.cwd()}.")
    if not os.access(found, os.R_OK):
        raise LabError(f"The {what} `{found}` cannot be read. Check its permissions.")
    return found


def is_hidden(name: str) -> bool:
    return name.startswith((".", "__MACOSX")) and name not in (".", "..")


def walk(
    top: Path, on_error: Callable[[OSError], None] | None = None, outside: Path | None = None
) -> Iterator[list[Path]]:
    """The files of each folder under `top`, in a fixed order, without hidden ones.

    Links are followed, but no folder is entered twice, and the folder `outside` never.
    """
    visited = {outside.resolve()} if outside else set()
    for parent, folders, names in os.walk(top, onerror=on_error, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        yield [Path(parent, name) for name in sorted(names, key=lambda n: (n.lower(), n)) if not is_hidden(name)]


def parse_json(data: bytes, source: str) -> Any:
    """JSON in UTF-8, -16 or -32, with or without a byte-order mark. `source` names it in errors."""
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
    except (ValueError, RecursionError):
        problem = "it is not UTF-8 or UTF-16 text, or nests too deeply"
    is_empty = not data.strip(b" \t\r\n\0\xef\xbb\xbf\xff\xfe")  # of all but spaces and a byte-order mark
    problem = "it is empty" if is_empty else problem
    raise DamagedFile(f"The {source} is not valid JSON: {problem}. Correct it, or restore it from a copy.", is_empty)


def read_json(path: StrPath, what: str) -> Any:
    file = _small_file(path, what)
    return parse_json(file.read_bytes(), f"{what} `{file}`")


def read_text(path: StrPath, what: str, errors: str = "strict") -> str:
    try:
        return _small_file(path, what).read_text(encoding="utf-8-sig", errors=errors)
    except UnicodeDecodeError as error:
        raise LabError(f"The {what} `{path}` is not UTF-8 text. Save it again as UTF-8.") from error


def _small_file(path: StrPath, what: str) -> Path:
    file = existing_file(path, what)
    if file.stat().st_size > MAX_JSON_BYTES:
        raise LabError(f"The {what} `{file}` is over the limit of 50 MB. Check that it is the right file.")
    return file


def read_unchanged(path: Path, digest: str) -> bytes:
    """The bytes that a cache key was made from. `digest` is their SHA-256, or its start."""
    data = existing_file(path, "file").read_bytes()
    if not hashlib.sha256(data).hexdigest().startswith(digest):
        raise LabError(f"`{path}` changed while it was being used. Nothing was cached; run this again.")
    return data


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def slug(text: str) -> str:
    """Any text as a short file name that needs no quoting."""
    return re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-")[:60] or "model"
