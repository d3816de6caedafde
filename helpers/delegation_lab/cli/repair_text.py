"""A repair as text for a terminal."""

from __future__ import annotations

from tabulate import tabulate

from ..analysis import comparison, repairs, timing
from ..results.repair import Repair
from . import comparing, text


def as_text(repair: Repair) -> str:
    after = repair.after
    parts = [repair.conclusion(), text.findings(after), f"{text.header(after)}\n{'Float model:':13}{repair.pt2_path}"]
    if repair.build_error:
        parts.append(f"Before the repair, the model did not build. {repair.build_error}")
    parts.append(f"{tabulate(repairs.rows(repair), 'keys', disable_numparse=True)}\n{repairs.COSINE}")
    shown = {"Before": repair.before, "After": after} if repair.before and repair.changed else {"After": after}
    parts.append("\n".join([*comparing.bars(shown), timing.METHOD]))
    for group in repairs.alike(repair.rewrites):
        first = group[0]
        lines = [f"{'Kept' if first.applied else 'Turned down'}: {first.rule}, for {repairs.places(group)}."]
        lines += [
            first.why,
            repairs.outcome(group),
            *(f"Another form was tried. {other}" for other in first.other_forms),
        ]
        parts.append("\n".join(lines) + (text.fenced(group) if first.applied else ""))
    if after.cpu_ops:
        parts.append(f"Left on the CPU: {comparison.listed(after.cpu_ops)}.")
    return "\n\n".join([*parts, *text.advice(repair.advice)])
