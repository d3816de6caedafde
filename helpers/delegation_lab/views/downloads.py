"""What a student takes away: a link to a zip, and a bundle as a notebook shows it."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Sequence
from urllib.parse import quote

from ..core.files import StrPath
from ..core.request import allowed_ids
from ..core.results.evaluation import Evaluation
from ..core.results.repair import Repair
from ..core.results.report import Report
from ..core.results.run import Run
from ..workflows import artifacts
from ..workflows.bundle import writing
from . import judgements, markup
from .labels import report_of
from .markup import View

MAX_LINK_BYTES = 8_000_000  # a link holds its data, and so becomes part of the saved notebook


class ShownBundle(writing.Bundle):
    def _repr_html_(self) -> str:
        html = judgements.listed(self.findings, "Findings") if self.findings else markup.EMPTY
        html += markup.title(f"Written to `{self.folder.parent.name}/{self.folder.name}/`")
        html += markup.join(map(markup.paragraph, self.summary))
        readme = markup.code((self.folder / "README.md").read_text(encoding="utf-8"))
        return View(html + markup.folded("The bundle's README, with the next steps (not run)", readme))._repr_html_()


def fvp_bundle(run: Run, *, out: StrPath | None = None, allow: str | Sequence[str] = ()) -> ShownBundle:
    """Write the program as C and as a file, one input, the output to expect, and what to do with them.

    A program with an error is refused, unless `allow`, here or in the run, has that error's id.
    """
    if isinstance(run, Run):
        run = dataclasses.replace(run, allow=(*run.allow, *allowed_ids(allow)))
    return ShownBundle(**vars(writing.write_bundle(run, out)))


def download(result: Report | Run | Evaluation | Repair | writing.Bundle) -> View:
    """Zip a build, a run's or a repair's build, or a bundle, and offer it for download."""
    folder = result.folder if isinstance(result, writing.Bundle) else artifacts.folder_of(report_of(result))
    file = artifacts.zip_folder(folder)
    size = file.stat().st_size
    amount = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
    text = f"Download {file.name} ({amount})"
    if size <= MAX_LINK_BYTES:
        return View(markup.paragraph(markup.download_link(text, file.name, file.read_bytes())))
    # JupyterLab turns a link that is relative to the notebook into the address of that file on its server.
    link = markup.download_link(text, file.name, quote(os.path.relpath(file)))
    return View(markup.paragraph(link) + markup.note(f"The file is in `{file.parent.name}/`."))
