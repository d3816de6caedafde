"""Lab 5: a student's own data, their marks as they work, and the file that they hand in."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..core import user_files
from ..core.errors import LabError
from ..core.files import slug
from ..core.process import importing
from ..core.results.report import Report
from ..lessons import design_lab, marking
from ..views import marks, markup
from ..views.markup import View
from ..workflows.artifacts import folder_of, output_root

if TYPE_CHECKING:
    from torch import Tensor

PLACEHOLDER = "your id"
MAX_SAMPLES = 50_000


class Assignment:
    def __init__(self, student: str) -> None:
        self.student = design_lab.checked_id(student)

    def __repr__(self) -> str:
        return f"<Assignment of {self.student}>"

    def samples(self, count: int) -> tuple[Tensor, Tensor]:
        """Synthetic windows to train on, and their classes."""
        if not isinstance(count, int) or not 1 <= count <= MAX_SAMPLES:
            raise LabError(f"Ask for 1 to {MAX_SAMPLES:,} samples, not {count!r}.")
        with importing():
            import torch
        windows, labels = design_lab.samples(self.student, count, "training")
        return torch.from_numpy(windows), torch.from_numpy(labels)

    def mark(self, report: Report) -> marking.Marked:
        """As the instructor's command marks it, on other test samples."""
        return marking.mark(self._hand_in(report), "practice")

    def check(self, report: Report) -> View:
        return View(marks.of_design(self.mark(report)))

    def hand_in(self, report: Report) -> View:
        """Save the one file to hand in, and offer it for download."""
        if self.student == PLACEHOLDER:
            return View(
                markup.callout(
                    "Type your own id in the first cell. Then run every cell again, to train on your own data."
                )
            )
        data = self._hand_in(report).to_json()
        if len(data) > marking.MAX_HAND_IN_BYTES:
            raise LabError(f"This program is too large to hand in: {report.pte_bytes:,} bytes. Make it smaller.")
        file = user_files.write_beside(output_root(None) / f"lab5-{slug(self.student)}.json", "hand-in", data)
        link = markup.paragraph(markup.download_link(f"Download {file.name}", file.name, data))
        return View(
            link
            + markup.paragraph(f"It holds your id, `{self.student}`, and {report.name}, which earns:")
            + self.check(report).body
        )

    def _hand_in(self, report: Report) -> marking.HandIn:
        folder_of(report)  # which says what is wrong, if this is no build
        return marking.HandIn(self.student, Path(str(report.pte_path)).read_bytes())
