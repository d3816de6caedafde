"""The forms in which people keep a program: a .pte, a bundled .bpte, or an array in a C file."""

from __future__ import annotations

import re
import struct
from pathlib import Path

import flatbuffers

from ..core.errors import LabError

C_SUFFIXES = (".c", ".cc", ".cpp", ".h", ".hpp", ".inc")
_PROGRAM_FIELD = 8  # in a bundle's root table: the third
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*|^[ \t]*#[^\n]*", re.DOTALL | re.MULTILINE)


def program_in(file: Path) -> bytes:
    data = file.read_bytes()
    if data.startswith(b"version https://git-lfs"):
        raise LabError(
            f"`{file}` is a Git LFS pointer: a few lines of text that stand for a large file which was not "
            "downloaded. Run `git lfs pull` in its repository."
        )
    if file.suffix.lower() in C_SUFFIXES:
        data = _from_c(data.decode("utf-8-sig", errors="replace"), file)
    return _from_bundle(data, file) if data[4:6] == b"BP" else data


def _from_bundle(data: bytes, file: Path) -> bytes:
    try:
        root = flatbuffers.table.Table(data, struct.unpack_from("<I", data)[0])
        field = root.Offset(_PROGRAM_FIELD)
        start, length = root.Vector(field), root.VectorLen(field)
        if field and start + length <= len(data):
            return data[start : start + length]
    except (struct.error, TypeError):
        pass
    raise LabError(f"`{file}` is a bundled program, but is cut short or damaged. Copy it again, or build it again.")


def _from_c(text: str, file: Path) -> bytes:
    arrays = map(_as_bytes, re.split("[{}]", _COMMENT.sub("", text)))
    found = [data for data in arrays if data[4:6] in (b"ET", b"BP")]
    if len(found) != 1:
        raise LabError(
            f"`{file}` holds {len(found) or 'no'} arrays of bytes that are ExecuTorch programs. Give a file with one, "
            "written as numbers between commas, or give the .pte itself."
        )
    return found[0]


def _as_bytes(initializer: str) -> bytes:
    """Empty if the text is anything but a list of bytes, signed or not."""
    try:
        numbers = [int(word.strip().rstrip("uU"), 0) for word in initializer.rstrip().rstrip(",").split(",")]
        return bytes(number + 256 if number < 0 else number for number in numbers)
    except ValueError:
        return b""
