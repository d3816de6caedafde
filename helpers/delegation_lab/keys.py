"""Cache keys: a digest of everything that can change a result."""

from __future__ import annotations

import functools
import hashlib
import json
from importlib import metadata

from .errors import LabError
from .files import file_digest
from .places import PACKAGE
from .targets import vela_ini_path

TOOLS = ("executorch", "ethos-u-vela", "tosa-tools", "torch", "torchvision", "torchao", "numpy", "pillow")
# The code whose output is stored in the cache. Editing any of it makes new keys.
_SOURCES = ("models/*", "toolchain/*", "agreement", "execution", "pipeline", "report", "study", "targets")


@functools.cache
def versions() -> dict[str, str]:
    try:
        return {name: metadata.version(name) for name in (*TOOLS, "delegation-lab")}
    except metadata.PackageNotFoundError as error:
        raise LabError(f"`{error.name}` is not installed. Run `make lab` in the course folder.") from error


def _source_digests() -> list[str]:
    return [file_digest(path) for pattern in _SOURCES for path in sorted(PACKAGE.glob(f"{pattern}.py"))]


_AT_IMPORT = _source_digests()


def key(*parts: object) -> str:
    """`parts` is JSON data. The helpers' own source, the tool versions and Vela's configuration are added."""
    if _source_digests() != _AT_IMPORT:
        # Python is still running the old code, so neither the old key nor a new one would be true.
        raise LabError(
            "The helper modules have changed on disk since they were imported. Restart the kernel "
            "(Kernel > Restart Kernel) so that the new code runs."
        )
    setup = [_AT_IMPORT, versions(), file_digest(vela_ini_path())]  # people edit vela.ini to model their own chip
    return hashlib.sha256(json.dumps([setup, parts], sort_keys=True).encode()).hexdigest()
