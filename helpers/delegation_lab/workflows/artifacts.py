"""Putting a build where the user can find it: a folder of its own under artifacts/, or a zip of that."""

from __future__ import annotations

import dataclasses
import io
import tempfile
import zipfile
from pathlib import Path

from ..core import places, user_files
from ..core.errors import LabError
from ..core.files import StrPath, cannot_write, slug
from ..core.results.report import Report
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
    program = UNCALIBRATED_PTE if about.uncalibrated else PTE
    files: dict[str, bytes | str] = {program: (folder / PTE).read_bytes()} if report.pte_path else {}
    for region in map(regions.folder_name, range(1, len(report.regions) + 1)):
        files |= {f"{region}/{file}": (folder / region / file).read_bytes() for file in regions.FILES}
    usual = root / f"{slug(report.name)}-{about.target}-{about.key[:10]}"
    home = user_files.free_folder(usual, "build", [*files, "report.json"])
    if report.pte_path:
        report = dataclasses.replace(report, pte_path=str(home / program))
    user_files.fill(home, "build", files | {"report.json": report.to_json()})
    return report


def program_in(folder: Path) -> Path:
    """The .pte in a build's folder."""
    return folder / UNCALIBRATED_PTE if (folder / UNCALIBRATED_PTE).is_file() else folder / PTE


def folder_of(result: Report) -> Path:
    if not isinstance(result, Report) or result.pte_path is None or result.source is None:
        raise LabError("Give a report from lab.build, a run or a bundle. A sweep point has no .pte.")
    if not Path(result.pte_path).is_file():
        raise LabError(f"`{result.pte_path}` is gone. Build again to bring it back from the cache.")
    return Path(result.pte_path).parent


def zip_folder(folder: Path) -> Path:
    """Write FOLDER.zip beside the folder."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in sorted(folder.rglob("*")):
            if path.is_file() and path.name != user_files.RECORD:
                archive.write(path, path.relative_to(folder.parent))
    return user_files.write_beside(folder.with_name(f"{folder.name}.zip"), "download", data.getvalue())
