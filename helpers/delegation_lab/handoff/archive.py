"""A build or a bundle as one zip file, for taking it off Binder or a hub."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path

from ..results.report import Report
from ..support import user_files
from ..support.errors import LabError
from .bundle import Bundle


def folder_of(result: Report | Bundle) -> Path:
    if isinstance(result, Bundle):
        return result.folder
    if not isinstance(result, Report) or result.pte_path is None:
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


def how_to_download(file: Path) -> str:
    return f"In JupyterLab's file browser, open {file.parent.name}/, right-click {file.name} and choose Download."
