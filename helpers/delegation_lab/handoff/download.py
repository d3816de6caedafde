"""A build or a bundle as one zip file, for taking it off Binder or a hub."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import LabError
from ..files import write_atomically
from ..report import Report
from .fvp import Bundle

if TYPE_CHECKING:
    from ..views.markup import View

MAX_LINK_BYTES = 8_000_000  # a link holds its data, and so becomes part of the saved notebook


def folder_of(result: Report | Bundle) -> Path:
    if isinstance(result, Bundle):
        return result.folder
    if not isinstance(result, Report) or result.pte_path is None:
        raise LabError("Give a report from lab.build, or a bundle. A sweep point has no .pte.")
    if not Path(result.pte_path).is_file():
        raise LabError(f"`{result.pte_path}` is gone. Build again to bring it back from the cache.")
    return Path(result.pte_path).parent


def zip_folder(folder: Path) -> Path:
    """Write FOLDER.zip beside the folder."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in sorted(folder.rglob("*")):
            if path.is_file():
                archive.write(path, path.relative_to(folder.parent))
    file = folder.with_name(f"{folder.name}.zip")
    write_atomically(file, data.getvalue())
    return file


def how_to_download(file: Path) -> str:
    return f"In JupyterLab's file browser, open {file.parent.name}/, right-click {file.name} and choose Download."


def download(result: Report | Bundle) -> View:
    """Zip a build or a bundle, and offer it for download."""
    from ..views import markup

    file = zip_folder(folder_of(result))
    if (size := file.stat().st_size) > MAX_LINK_BYTES:
        return markup.View(markup.paragraph(how_to_download(file)))
    amount = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
    text = f"Download {file.name} ({amount})"
    return markup.View(f"<p>{markup.download_link(text, file.name, file.read_bytes())}</p>")
