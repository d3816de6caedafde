"""Cache keys: a digest of everything that can change a result."""

from __future__ import annotations

import functools
import hashlib
from importlib import metadata

import msgspec

from ..core.errors import LabError
from ..core.files import file_digest
from ..core.places import PACKAGE

TOOLS = ("executorch", "ethos-u-vela", "tosa-tools", "torch", "torchvision", "torchao", "numpy", "pillow")
# A key covers all of the package's source, at any depth, except these parts. They only present what is
# cached (the import rules in pyproject.toml keep it so), and rewording a lesson should rebuild nothing.
_UNKEYED = (
    "classroom/",
    "cli/",
    "course/",
    "exercises/",
    "lessons/",
    "views/",
    "workflows/bundle/",
    "workflows/explorer/",
)


@functools.cache
def versions() -> dict[str, str]:
    try:
        return {name: metadata.version(name) for name in (*TOOLS, "delegation-lab")}
    except metadata.PackageNotFoundError as error:
        raise LabError(f"`{error.name}` is not installed. Run `make lab` in the course folder.") from error


def _source_digests() -> dict[str, str]:
    names = (path.relative_to(PACKAGE) for path in PACKAGE.rglob("*") if path.suffix in (".py", ".json"))
    return {
        name.as_posix(): file_digest(PACKAGE / name)
        for name in names
        if not name.as_posix().startswith(_UNKEYED) and not any(part.startswith(".") for part in name.parts)
    }


_AT_IMPORT = _source_digests()


def key(*parts: object) -> str:
    """`parts` is JSON data, or dataclasses, of which every field counts. The helpers' own source
    and the tool versions are added."""
    if _source_digests() != _AT_IMPORT:
        # Python is still running the old code, so neither the old key nor a new one would be true.
        raise LabError(
            "The helper modules have changed on disk since they were imported. Restart the kernel "
            "(Kernel > Restart Kernel) so that the new code runs."
        )
    setup = [_AT_IMPORT, versions()]
    return hashlib.sha256(msgspec.json.encode([setup, parts], order="sorted")).hexdigest()
