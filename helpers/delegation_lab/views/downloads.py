"""What a student takes away: a link to a zip, and an FVP bundle as a notebook shows it."""

from __future__ import annotations

from ..handoff import archive, fvp
from ..results.repair import Repair
from ..results.report import Report
from ..results.run import Run
from ..support.files import StrPath
from . import judgements, markup
from .labels import report_of
from .markup import View

MAX_LINK_BYTES = 8_000_000  # a link holds its data, and so becomes part of the saved notebook


class ShownBundle(fvp.Bundle):
    def _repr_html_(self) -> str:
        html = judgements.listed(self.findings, "Findings") if self.findings else markup.EMPTY
        html += markup.title(f"Written to `{self.folder.parent.name}/{self.folder.name}/`")
        html += markup.join(map(markup.paragraph, self.summary))
        readme = markup.code((self.folder / "README.md").read_text(encoding="utf-8"))
        return View(html + markup.folded("The bundle's README, with the commands (not run)", readme))._repr_html_()


def fvp_bundle(run: Run, *, out: StrPath | None = None) -> ShownBundle:
    """Write the program, one raw input, the output to expect, and the commands to build and run."""
    return ShownBundle(**vars(fvp.write_bundle(run, out)))


def download(result: Report | Run | Repair | fvp.Bundle) -> View:
    """Zip a build, a run's or a repair's build, or a bundle, and offer it for download."""
    file = archive.zip_folder(archive.folder_of(report_of(result)))
    if (size := file.stat().st_size) > MAX_LINK_BYTES:
        return View(markup.paragraph(archive.how_to_download(file)))
    amount = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"
    return View(
        markup.paragraph(markup.download_link(f"Download {file.name} ({amount})", file.name, file.read_bytes()))
    )
