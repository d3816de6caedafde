"""Putting a build where the user can find it: a folder of its own, under artifacts/."""

from __future__ import annotations

import dataclasses
import tempfile
from pathlib import Path

from ..results.report import Report
from ..support import places
from ..support.files import StrPath, cannot_write, file_digest, slug, write_atomically
from ..toolchain import regions
from .assembling import PTE, UNCALIBRATED_PTE
from .job import Built


def output_root(out: StrPath | None) -> Path:
    """Made now, so that an unwritable folder is reported before the slow work, not after."""
    root = places.artifacts() if out is None else Path(out).expanduser().absolute()
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError as error:
        raise cannot_write(root, error) from error
    return root


def publish(built: Built, root: Path) -> Report:
    """Copy a build out of the cache. Its key is in the folder's name, so no other build is touched."""
    folder, report = built.folder, built.report
    about = report.provenance
    home = root / f"{slug(report.name)}-{about.target}-{about.key[:10]}"
    program = home / (UNCALIBRATED_PTE if about.uncalibrated else PTE)
    copies = {program: folder / PTE} if report.pte_path else {}
    for region in map(regions.folder_name, range(1, len(report.regions) + 1)):
        copies |= {home / region / file: folder / region / file for file in regions.FILES}
    for copy, original in copies.items():
        if not copy.is_file() or file_digest(copy) != file_digest(original):
            write_atomically(copy, original.read_bytes())
    if report.pte_path:
        report = dataclasses.replace(report, pte_path=str(program))
    write_atomically(home / "report.json", report.to_json())
    return report


def program_in(folder: Path) -> Path:
    """The .pte in a build's folder."""
    return folder / UNCALIBRATED_PTE if (folder / UNCALIBRATED_PTE).is_file() else folder / PTE
