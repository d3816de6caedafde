"""What `grade` writes: the gradebook, a page for the class, and a page of feedback for each hand-in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..core.files import slug
from ..core.words import counted
from ..lessons import design_lab as task
from ..lessons.marking import MARKS
from ..views import marks, markup, page
from ..views.markup import COLOURS, Piece
from .class_sheets import sheet
from .grading import Entry

_FIGURES = ("accuracy", "sram_bytes", "program_bytes", "macs", "cpu_instructions")
COLUMNS = ["student_id", "mark", *(f"{name}_mark" for name in MARKS), *_FIGURES, "reason", "file", "feedback"]


def contents(entries: Sequence[Entry], seed: int) -> dict[str, bytes | str]:
    """By the name of each file."""
    names = _feedback_names(entries)
    files: dict[str, bytes | str] = {
        "gradebook.csv": sheet(COLUMNS, map(_row, entries, names)),
        "class.html": page.page("Lab 5: the class's designs", markup.styled(_of_the_class(entries, seed))),
    }
    for entry, name in zip(entries, names, strict=True):
        if name:  # it has no flags, which can name other students
            files[name] = page.page(
                f"Lab 5: feedback for {entry.student}", markup.styled(marks.of_design(entry.marked))
            )
    return files


def _feedback_names(entries: Sequence[Entry]) -> list[str]:
    """Empty for a file that is nobody's."""
    names, seen = [], Counter[str]()
    for entry in entries:
        seen[stem := slug(entry.student)] += 1
        names.append(f"feedback/{stem}{f'.{seen[stem]}' if seen[stem] > 1 else ''}.html" if entry.student else "")
    return names


def reason(entry: Entry) -> str:
    return " ".join(filter(None, (entry.marked.problem, *entry.flags)))


def _row(entry: Entry, feedback: str) -> list[object]:
    marked = entry.marked
    given = [marked.total, *marked.marks.values()] if entry.student else [""] * (1 + len(MARKS))
    figures = ["" if (value := getattr(marked, name)) is None else round(value, 4) for name in _FIGURES]
    return [entry.student, *given, *figures, reason(entry), entry.file, feedback]


def _of_the_class(entries: Sequence[Entry], seed: int) -> Piece:
    students = {entry.student for entry in entries} - {""}
    rows = [
        {
            "Student": entry.student or "unknown",
            "Mark": entry.marked.total if entry.student else None,
            "Accuracy": None if entry.marked.accuracy is None else f"{entry.marked.accuracy:.1%}",
            "SRAM (bytes)": entry.marked.sram_bytes,
            "Program (bytes)": entry.marked.program_bytes,
            "MACs": entry.marked.macs,
            "CPU instructions": entry.marked.cpu_instructions,
        }
        for entry in entries
    ]
    doubts = [{"File": entry.file, "Reason": reason(entry)} for entry in entries if reason(entry)]
    body = markup.paragraph(
        f"{counted(len(entries), 'file')} from {counted(len(students), 'student')}, marked with seed {seed}."
    )
    body += _chart(entries) + (markup.title("To look at") + markup.table(doubts) if doubts else markup.EMPTY)
    return body + markup.title("Every design") + markup.table(rows)


def _chart(entries: Sequence[Entry]) -> Piece:
    from ..views.bar_chart import INK, as_svg, plot  # matplotlib is slow to load

    if not (designs := [entry.marked for entry in entries if entry.marked.accuracy is not None]):
        return markup.paragraph("No program could be run, so there is no chart.")
    title = (
        f"{sum(all(design.within.values()) for design in designs)} of {len(designs)} designs that ran meet every limit"
    )
    with plot("MACs on the NPU", "accuracy (%)") as axes:
        for meets, label, marker, colour in (
            (True, "meets every limit", "o", "npu"),
            (False, "does not", "x", "model"),
        ):
            chosen = [design for design in designs if all(design.within.values()) == meets]
            points = (
                [max(design.macs or 0, 1) for design in chosen],
                [100 * (design.accuracy or 0) for design in chosen],
            )
            axes.plot(*points, marker, color=COLOURS[colour], label=label, alpha=0.7)
        axes.axvline(task.MAX_MACS, color=INK, linestyle=":", label="the limits")
        axes.axhline(100 * task.GOOD_ACCURACY, color=INK, linestyle=":")
        macs = [max(design.macs or 0, 1) for design in designs]
        axes.set(xscale="log", xlim=(min(*macs, 10_000) / 1.5, max(*macs, 1_000_000) * 1.5), ylim=(0, 105))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.xaxis.set_minor_formatter("")
        return Piece(as_svg(axes, title, f"Scatter chart of accuracy against MACs. {title}. The table has the data."))
