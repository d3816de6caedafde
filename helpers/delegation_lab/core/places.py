"""The DELEGATION_LAB_ settings, and where things live: artifacts, the journal, the cache and data."""

from __future__ import annotations

import importlib.util
import os
from pathlib import Path

import platformdirs

from .errors import LabError

PACKAGE = Path(__file__).resolve().parents[1]


def _setting(name: str) -> Path | None:
    value = os.environ.get(f"DELEGATION_LAB_{name}")
    return Path(value).expanduser().absolute() if value else None


def whole_number(name: str, default: int, unit: str) -> int:
    value = os.environ.get(f"DELEGATION_LAB_{name}") or str(default)
    if not value.isdecimal():
        raise LabError(f"DELEGATION_LAB_{name} is `{value}`. Set it to a whole number of {unit}.")
    return int(value)


def megabytes(name: str, default: int) -> int:
    """A size limit from the environment, in bytes."""
    return whole_number(name, default, "megabytes") * 1_000_000


def artifacts() -> Path:
    """The course's artifacts/ from anywhere inside a course folder; otherwise ./artifacts."""
    here = Path.cwd()
    roots = (p for p in (here, *here.parents) if (p / "notebooks").is_dir() and (p / "labs").is_dir())
    return _setting("ARTIFACTS") or next(roots, here) / "artifacts"


def journal() -> Path:
    return _setting("JOURNAL") or artifacts() / "predictions.json"


def cache() -> Path:
    return _setting("CACHE") or platformdirs.user_cache_path("delegation-lab")


def shared_cache() -> Path | None:
    return _setting("SHARED_CACHE")


def explorer() -> Path:
    return _setting("EXPLORER") or platformdirs.user_data_path("delegation-lab") / "model-explorer"


def course() -> Path:
    """The folder that holds notebooks/ and labs/: inside a wheel, or the checkout."""
    return PACKAGE / "course" if (PACKAGE / "course").is_dir() else PACKAGE.parents[1]


def package_file(package: str, relative: str) -> Path:
    """A data file of an installed package, found without the cost of importing that package."""
    spec = importlib.util.find_spec(package)
    for folder in (spec and spec.submodule_search_locations) or ():
        if (path := Path(folder, relative)).exists():
            return path
    raise LabError(
        f"The package `{package}` is not installed, or lacks `{relative}`. Reinstall the course: "
        "delete .venv and run `make lab`, or run `pip install -r requirements.txt`."
    )
