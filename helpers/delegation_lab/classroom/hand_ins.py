"""Finding the journals in what a class handed in: folders, zips, and zips inside them. Nothing is unpacked to disk."""

from __future__ import annotations

import io
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Generic, NamedTuple, TypeVar

from ..core.errors import LabError, MachineError
from ..core.files import MAX_JSON_BYTES, is_hidden, parse_json, walk
from ..lessons.predictions.records import Contents, from_data

MAX_FILES = 20_000
MAX_EXPANDED_BYTES = 500_000_000  # for one zip, with the zips inside it
MAX_DEPTH = 4
_UNREADABLE_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OverflowError)
T = TypeVar("T")


class Wanted(NamedTuple):
    name: str
    max_bytes: int


@dataclass
class HandIns(Generic[T]):
    taken: list[tuple[str, T]] = field(default_factory=list)  # with each one's file name
    skipped: list[tuple[str, str]] = field(default_factory=list)  # a file's name, and why


class _TooManyFiles(LabError):
    """Unlike a fault in one file, this ends the search."""


def read(source: Path, ignore: Collection[Path] = ()) -> HandIns[Contents]:
    """The journals in a folder, or in one file."""
    return search(
        source,
        ignore,
        Wanted("journal", MAX_JSON_BYTES),
        lambda name, data: from_data(parse_json(data, f"file `{name}`"), name),
    )


def search(source: Path, ignore: Collection[Path], wanted: Wanted, take: Callable[[str, bytes], T]) -> HandIns[T]:
    """`take` gets each JSON file in turn, so only one is in memory. If it raises a LabError, that file is skipped."""
    if not source.exists():
        raise LabError(f"`{source}` does not exist. Give the folder, or the zip, that holds the students' files.")
    reader = _Finder(source, wanted, take)
    for path in reader.files() if source.is_dir() else [source]:
        name = os.fsencode(path.relative_to(source) if source.is_dir() else path.name).decode(errors="replace")
        if Path(os.path.realpath(path)) in ignore:
            continue
        if path.is_file():
            reader.room = MAX_EXPANDED_BYTES
            reader.take(name, path.stat().st_size, partial(_open_file, path), depth=0)
        else:
            reader.found.skipped.append((name, "It is a broken link, or not an ordinary file."))
    reader.found.skipped.sort()
    return reader.found


class _Finder(Generic[T]):
    def __init__(self, source: Path, wanted: Wanted, parse: Callable[[str, bytes], T]) -> None:
        self.source, self.wanted, self.parse = source, wanted, parse
        self.found: HandIns[T] = HandIns()
        self.counted = 0
        self.room = 0  # how much more the present zip may expand

    def files(self) -> list[Path]:
        paths: list[Path] = []
        for here in walk(self.source, self._closed_folder):
            self._count(len(here))
            paths += here
        return paths

    def take(self, name: str, size: int, open_it: Callable[[], IO[bytes]], depth: int) -> None:
        """A file is judged by how it starts, since browsers and learning platforms rename them."""
        base = name.rpartition("/")[2].lower()
        try:
            with open_it() as file:
                start = file.read(256)
                # Word and Excel files are zips too.
                if re.search(r"\.zip\b(?!\.(json|txt))", base) or (start.startswith(b"PK\3\4") and "." not in base):
                    self._unzip(name, io.BytesIO(start + file.read(size)) if depth else file, depth + 1)
                elif ".json" not in base and not start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{"):
                    raise LabError(f"It is neither a {self.wanted.name} nor a zip.")
                elif size > self.wanted.max_bytes:
                    raise LabError(
                        f"It is over the limit of {self.wanted.max_bytes // 10**6} MB for a {self.wanted.name}."
                    )
                else:
                    self.found.taken.append((name, self.parse(name, start + file.read(size))))
        except (_TooManyFiles, MachineError):
            raise
        except LabError as error:
            self.found.skipped.append((name, str(error)))
        except _UNREADABLE_ZIP:
            self.found.skipped.append((name, "The zip is damaged. Download it again."))
        except OSError as error:
            self.found.skipped.append((name, f"It cannot be read: {error.strerror}."))

    def _unzip(self, name: str, file: IO[bytes], depth: int) -> None:
        if depth > MAX_DEPTH:
            raise LabError(f"Zips are read {MAX_DEPTH} deep, and this one is deeper. Unpack it yourself.")
        with zipfile.ZipFile(file) as archive:
            members = {m: m.filename.replace("\\", "/") for m in archive.infolist()}
            members = {
                m: n for m, n in members.items() if not n.endswith("/") and not any(map(is_hidden, n.split("/")))
            }
            # No more than a member's declared size is ever read, so a false one gains nothing.
            if (size := sum(member.file_size for member in members)) > self.room:
                raise LabError(
                    f"It expands to {size / 1e6:,.0f} MB, and a zip with the zips inside it may expand to "
                    f"{MAX_EXPANDED_BYTES / 1e6:,.0f} MB. Take the files out of it yourself."
                )
            if len(members) > MAX_FILES:
                raise LabError(f"It holds more than {MAX_FILES:,} files. Take the files out of it yourself.")
            self.room -= size
            self._count(len(members))
            for member, inner in sorted(members.items(), key=lambda item: item[1]):
                self.take(f"{name}/{inner}", member.file_size, partial(_open_member, archive, member), depth)

    def _count(self, files: int) -> None:
        self.counted += files
        if self.counted > MAX_FILES:
            raise _TooManyFiles(
                f"`{self.source}` holds more than {MAX_FILES:,} files. Give the students' files a folder of their own."
            )

    def _closed_folder(self, error: OSError) -> None:
        name = os.fsencode(os.path.relpath(error.filename, self.source)).decode(errors="replace")
        self.found.skipped.append((name, f"The folder cannot be read: {error.strerror}."))


def _open_file(path: Path) -> IO[bytes]:
    return path.open("rb")


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & 1:
        raise LabError("It is locked with a password. Unpack the zip yourself.")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile cannot bound the others
        raise LabError("It is compressed in an unusual way. Unpack the zip yourself.")
    return archive.open(member)
