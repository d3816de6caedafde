"""A design's marks in lab 5, as its student sees them in the notebook and in the feedback."""

from __future__ import annotations

from ..lessons import design_lab as task
from ..lessons.marking import MARKS, TEST_SAMPLES, Marked
from . import markup
from .markup import Piece

_HINTS = {
    "accuracy": "Train for longer, or give the first layers enough window to see a whole vibration.",
    "sram": "SRAM holds the largest layer's input and output, and the runtime's tensors (lessons 2 and 5). Shorten the "
    "signal early with a stride, and keep the widths to multiples of 16.",
    "size": "Most of a program is weights (lesson 1). Look for the layer that has most of them.",
    "work": "One operator on the CPU can break this limit (lessons 3 and 7). MACs grow with the length, the window and "
    "both widths.",
}


def of_design(marked: Marked) -> Piece:
    def figure(value: int | None, unit: str) -> str:
        return f"{unit}: not counted" if value is None else f"{value:,} {unit}"

    rows = {
        "accuracy": (
            "Accuracy",
            "not run" if marked.accuracy is None else f"{marked.accuracy:.1%}",
            f"at least {task.GOOD_ACCURACY:.0%}",
        ),
        "sram": ("SRAM", figure(marked.sram_bytes, "bytes"), f"{task.MAX_SRAM_BYTES:,}"),
        "size": ("Program", figure(marked.program_bytes, "bytes"), f"{task.MAX_PROGRAM_BYTES:,}"),
        "work": (
            "Work",
            f"{figure(marked.macs, 'MACs')}; {figure(marked.cpu_instructions, 'CPU instructions')}",
            f"{task.MAX_MACS:,}; {task.MAX_CPU_INSTRUCTIONS:,}",
        ),
    }
    table = [
        {
            "Limit": title,
            "Met": "yes" if marked.within[name] else "no",
            "Marks": f"{marked.marks[name]} of {MARKS[name]}",
        }
        | {"Your program": found, "Allowed": allowed}
        for name, (title, found, allowed) in rows.items()
    ]
    body = markup.title(f"{marked.total} marks of {sum(MARKS.values())}") + markup.table(table)
    if marked.problem:
        return body + markup.callout(f"The program was not run. {marked.problem}", warning=True)
    if (marked.accuracy or 0) < task.FAIR_ACCURACY:
        body += markup.callout(f"No limit earns marks until the accuracy is {task.FAIR_ACCURACY:.0%}.")
    hints = (f"**{rows[name][0]}.** {_HINTS[name]}" for name, is_within in marked.within.items() if not is_within)
    method = f"The accuracy is on {TEST_SAMPLES} synthetic windows. Others can move it by about three points."
    return body + markup.join(map(markup.paragraph, hints)) + markup.note(f"{method} CPU instructions are estimates.")
