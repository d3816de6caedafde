"""Checking an installation: versions, memory, weights, the cache, and a real compile."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from .. import models
from ..core import places
from ..core.errors import LabError
from ..core.progress import silent
from ..models.builtin.weights import PRETRAINED
from ..toolchain import versions
from ..workflows import cache, keys
from ..workflows.artifacts import output_root
from ..workflows.run import run

MIN_MEMORY = 1_000_000_000


def _versions() -> str:
    for requirement in map(Requirement, metadata.requires("delegation-lab") or ()):
        try:
            found = metadata.version(requirement.name)
        except metadata.PackageNotFoundError:
            found = None
        if found is None or not requirement.specifier.contains(found, prereleases=True):
            raise LabError(f"{requirement.name} is {found or 'not installed'}. Run: pip install '{requirement}'")
    return ", ".join(f"{name} {found}" for name, found in {"Python": sys.version.split()[0], **keys.versions()}.items())


def _memory() -> str:
    limits = [os.environ.get("MEM_LIMIT", "")]  # set by JupyterHub and Binder
    if (cgroup := Path("/sys/fs/cgroup/memory.max")).exists():
        limits.append(cgroup.read_text().strip())
    if hasattr(os, "sysconf"):
        limits.append(str(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")))
    size = min((int(limit) for limit in limits if limit.isdecimal()), default=None)
    if size is not None and size < MIN_MEMORY:
        raise LabError(f"{size / 1e9:.1f} GB, but a build needs 1 GB. Raise the limit, or use a larger machine.")
    return "unknown on this system; a build needs 1 GB" if size is None else f"{size / 1e9:.1f} GB"


def _cache() -> str:
    entries, shared = cache.sizes(), places.shared_cache()
    output_root(places.cache())
    if shared and not os.access(shared / "entries", os.R_OK | os.X_OK):
        raise LabError(f"The shared cache `{shared}` is empty or unreadable. Check DELEGATION_LAB_SHARED_CACHE.")
    own = f"{len(entries)} entries, {sum(entries.values()) / 1e6:,.0f} MB, in {places.cache()}"
    return f"{own}; shared cache in {shared}" if shared else own


def _weights(architecture: str) -> Callable[[], str]:
    return lambda: f"{PRETRAINED[architecture].name}, in {PRETRAINED[architecture].fetch()}"


def _compile() -> str:
    with tempfile.TemporaryDirectory() as out:
        result = run(models.small(), out=out, use_cache=False, progress=silent)
    if (
        result.report.delegate_call_sites != 1
        or result.verdict != "pass"
        or result.outcome.stood_in
        or not result.commands_match_tosa
    ):
        raise LabError(
            " ".join(
                [
                    "Two convolutions did not give one region that computes correctly.",
                    *map(str, result.findings),
                    "Reinstall the course.",
                ]
            )
        )
    return f"a tiny model compiled to one region, and ran with a cosine of {result.cosine_vs_int8:.4f}"


def _shortcuts() -> str:
    if untested := versions.untested():
        found = ", ".join(f"{name} {version}" for name, version in untested.items())
        pins = " ".join(f"{name}=={versions.TESTED_ON[name][-1]}" for name in untested)
        raise LabError(
            f"They are off, since they have not been tested on {found}. Results are the same, but a build takes about "
            f"twice as long. To have them back, install {pins}, as requirements.txt does."
        )
    return "on: they roughly halve a build"


def checks() -> Iterator[tuple[str, str, str]]:
    """Yield (state, name, detail). What the lessons run without is only a warning."""
    steps = [
        ("Versions", _versions, "FAIL"),
        ("Shortcuts", _shortcuts, "warn"),
        ("Memory", _memory, "FAIL"),
        ("Cache", _cache, "FAIL"),
        *((f"Weights for {name}", _weights(name), "warn") for name in PRETRAINED),
        ("Toolchain", _compile, "FAIL"),
    ]
    for name, check, on_failure in steps:
        try:
            yield "ok", name, check()
        except LabError as error:
            comfort = " The lessons run without them." if on_failure == "warn" else ""
            yield on_failure, name, f"{error}{comfort}"
