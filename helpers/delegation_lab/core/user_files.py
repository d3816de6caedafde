"""Two rules, so that no command destroys a file of the user's.

1. A file that the user names as an output has that output's suffix, and is not a file that the command reads.
2. A command that fills a folder replaces only what it wrote there itself, and nobody has edited since. It knows those
   files by their digests, which it keeps in the folder.
"""

from __future__ import annotations

import hashlib
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from .errors import LabError
from .files import StrPath, cannot_write, file_digest, write_atomically

RECORD = ".delegation-lab.json"
_Record = dict[str, dict[str, list[str]]]  # by command, and then by file: the digests that it may have


def named_output(given: StrPath, flag: str, suffix: str, read: Iterable[object] = ()) -> Path:
    """Rule 1. Call this before the slow work. Whatever in `read` is no path is passed over."""
    path = Path(given).expanduser()
    if path.suffix.lower() != suffix or path.is_dir():
        raise LabError(f"{flag} writes a file that ends in {suffix}, and `{path}` is not one. Give another name.")
    check_not_read(path, flag, read)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise cannot_write(path, error) from error
    return path


def check_not_read(path: Path, flag: str, read: Iterable[object]) -> None:
    if is_one_of(path, read):
        raise LabError(f"`{path}` is read by this command, and would be lost. Give {flag} another name.")


def is_one_of(path: Path, others: Iterable[object]) -> bool:
    """Under any name, a link's too."""
    names = (os.path.expanduser(other) for other in others if isinstance(other, str | os.PathLike))  # noqa: PTH111
    return path.exists() and any(os.path.exists(name) and path.samefile(name) for name in names)  # noqa: PTH110


def in_the_way(folder: Path, command: str, names: Iterable[str]) -> list[Path]:
    """Rule 2. The files with these names that `command` must not replace."""
    own = _record(folder).get(command, {})

    def is_own(name: str) -> bool:
        return (folder / name).is_file() and file_digest(folder / name) in own.get(name, ())

    return [folder / name for name in names if os.path.lexists(folder / name) and not is_own(name)]


def written_by(command: str, folder: Path) -> set[Path]:
    return {(folder / name).resolve() for name in _record(folder).get(command, {})}


def check_free(folder: Path, command: str, names: Iterable[str]) -> None:
    if paths := in_the_way(folder, command, names):
        others = f", and so would {len(paths) - 1} more" if len(paths) > 1 else ""
        raise LabError(
            f"`{paths[0]}` would be lost{others}. It was edited, or `{command}` did not write it. Move it, or give "
            "another folder."
        )


def free_folder(usual: Path, command: str, names: Iterable[str]) -> Path:
    """`usual`, unless a file there is in the way. Then the first of `usual-2`, `usual-3` and so on that is free."""
    names = list(names)
    folders = (usual if n == 1 else usual.with_name(f"{usual.name}-{n}") for n in itertools.count(1))
    return next(folder for folder in folders if not in_the_way(folder, command, names))


def write_beside(usual: Path, command: str, content: bytes | str) -> Path:
    """Write one file, under a numbered name if `usual` is in the way. Return where it went."""
    paths = (usual if n == 1 else usual.with_stem(f"{usual.stem}-{n}") for n in itertools.count(1))
    path = next(path for path in paths if not in_the_way(usual.parent, command, [path.name]))
    fill(usual.parent, command, {path.name: content})
    return path


def fill(folder: Path, command: str, files: Mapping[str, bytes | str]) -> None:
    """Write all of the files, or none."""
    check_free(folder, command, files)
    record, changed = _record(folder), {}
    own = record.setdefault(command, {})
    for name, content in files.items():
        data = content.encode() if isinstance(content, str) else content
        old = [file_digest(folder / name)] if (folder / name).exists() else []
        if (new := hashlib.sha256(data).hexdigest()) not in old:
            changed[name], own[name] = data, [*old, new]  # either may be there after an interruption
    if changed:
        write_atomically(folder / RECORD, msgspec.json.encode(record))
        try:
            _replace_all(folder, changed)
        except OSError as error:
            raise cannot_write(folder, error) from error


def _record(folder: Path) -> _Record:
    try:
        return msgspec.json.decode((folder / RECORD).read_bytes(), type=_Record)
    except (OSError, msgspec.DecodeError):  # then nothing there is known to be ours
        return {}


def _replace_all(folder: Path, files: Mapping[str, bytes]) -> None:
    with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as staging:
        new, old = Path(staging, "new"), Path(staging, "old")
        for name, data in files.items():
            write_atomically(new / name, data)
            for parent in ((folder / name).parent, (old / name).parent):
                parent.mkdir(parents=True, exist_ok=True)
            if (folder / name).exists():
                shutil.copy2(folder / name, old / name)
        try:
            for name in files:
                (new / name).replace(folder / name)
        except BaseException:
            for name in files:
                if (old / name).exists():
                    (old / name).replace(folder / name)
                else:
                    (folder / name).unlink(missing_ok=True)
            raise
