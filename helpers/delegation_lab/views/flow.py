"""A picture of a packaged program, drawn from its real graph: one row for each step, top to bottom."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field

from markupsafe import Markup

from ..core.results.program import short_name
from ..core.results.report import Report
from ..core.words import counted
from . import markup
from .labels import as_reports, distinct_names
from .markup import COLOURS, View

WIDTH, HEIGHT, PITCH, LANE = 230, 30, 58, 22
MAX_CPU_RUN, MAX_BOXES = 7, 60
MAX_LABELLED = 2  # with more bypasses than this, their tensors are listed below the picture


@dataclass
class _Box:
    kind: str
    text: str
    steps: list[int] = field(default_factory=list)


@dataclass
class _Bypass:
    start: int  # the rows of its two boxes
    end: int
    text: str
    x: int
    top: float = 0
    bottom: float = 0


def diagram(*reports: Report) -> View:
    """Each program's steps in execution order, with the tensors that pass between them."""
    found = as_reports(reports)
    parts, bypass, unfed = [], False, False
    for name, report in zip(distinct_names(found), found, strict=True):
        boxes = _boxes(report)
        links = _links(report, boxes)
        parts.append(markup.title(name) + _svg(boxes, links))
        fed = {end for _, end in links}
        bypass |= any(end != start + 1 for start, end in links)
        unfed |= any(box.kind != "input" and at not in fed for at, box in enumerate(boxes))
    key = "Time runs downwards."
    if bypass:
        key += " A dashed arrow is a tensor that bypasses the steps beside it. Its number is at both of its ends."
    if unfed:
        key += " A step with no arrow into it needs no input: it works on weights or constants."
    return View(markup.side_by_side(parts) + markup.note(key))


def _text(index: int, report: Report) -> str:
    step = report.steps[index]
    if step.kind == "npu":
        operators = report.regions[sum(earlier.kind == "npu" for earlier in report.steps[:index])].npu_operators
        return f"NPU {step.label}: {counted(operators, 'operator')}"
    if step.kind == "boundary":
        return f"CPU: {short_name(step.label).removesuffix('_per_tensor')}"
    if step.kind == "model":
        return f"CPU: {short_name(step.label)}"[:32]
    return step.label


def _boxes(report: Report) -> list[_Box]:
    """A box for each step, except that a long stretch of CPU steps shares one."""
    runs: list[list[int]] = []
    on_cpu = [step.kind in ("model", "boundary") for step in report.steps]
    for index in range(len(report.steps)):
        if index and on_cpu[index] and on_cpu[index - 1]:
            runs[-1].append(index)
        else:
            runs.append([index])
    boxes = []
    for run in runs:
        work = sum(report.steps[index].kind == "model" for index in run)
        if len(run) > MAX_CPU_RUN:
            counts = [f"{count} {what}" for what, count in (("operators", work), ("q/dq", len(run) - work)) if count]
            boxes.append(_Box("model" if work else "boundary", f"CPU: {', '.join(counts)}", run))
        else:
            boxes += [_Box(report.steps[i].kind, _text(i, report), [i]) for i in run]
    if len(boxes) > MAX_BOXES:
        rest = [index for box in boxes[MAX_BOXES:] for index in box.steps]
        boxes[MAX_BOXES:] = [_Box("output", f"… {len(rest)} more steps", rest)]
    return boxes


def _links(report: Report, boxes: list[_Box]) -> dict[tuple[int, int], str]:
    row = {index: at for at, box in enumerate(boxes) for index in box.steps}
    tensors: dict[tuple[int, int], dict[object, str]] = {}
    for index, step in enumerate(report.steps):
        for edge in step.inputs:
            if row[edge.source] != row[index]:
                tensors.setdefault((row[edge.source], row[index]), {})[edge] = str(edge.tensor)
    return {
        rows: f"{len(found)} tensors" if len(found) > 1 else "".join(found.values()) for rows, found in tensors.items()
    }


def _svg(boxes: list[_Box], links: dict[tuple[int, int], str]) -> Markup:
    arrows = [(start * PITCH + HEIGHT, end * PITCH, text) for (start, end), text in links.items() if end == start + 1]
    bypasses = _bypasses({rows: text for rows, text in links.items() if rows[1] != rows[0] + 1})
    alt = f"Steps in order: {'; '.join(box.text for box in boxes)}."
    for one in bypasses:
        alt += f" {one.text} goes straight from {boxes[one.start].text} to {boxes[one.end].text}."
    width = max((one.x + LANE for one in bypasses), default=WIDTH) + 4
    size = {"width": width, "height": (len(boxes) - 1) * PITCH + HEIGHT + 4}
    constants = {"WIDTH": WIDTH, "HEIGHT": HEIGHT, "PITCH": PITCH, "COLOURS": COLOURS}
    parts = {"boxes": boxes, "arrows": arrows, "bypasses": bypasses, "crowded": len(bypasses) > MAX_LABELLED}
    return markup.render("flow.html", alt=alt, **parts, **size, **constants)


def _bypasses(links: dict[tuple[int, int], str]) -> list[_Bypass]:
    """The shortest get the innermost lanes, and each has its own place on a box's edge, so that none share a line."""
    found: list[_Bypass] = []
    for start, end in sorted(links, key=lambda rows: (rows[1] - rows[0], rows)):
        taken = {other.x for other in found if other.start <= end and start <= other.end}
        x = next(x for x in itertools.count(WIDTH + LANE + 10, LANE) if x not in taken)
        found.append(_Bypass(start, end, links[start, end], x))
    for row in range(max((one.end for one in found), default=0) + 1):
        arriving = [one for one in found if one.end == row]
        leaving = [one for one in reversed(found) if one.start == row]
        for place, one in enumerate([*arriving, *leaving]):
            y = row * PITCH + HEIGHT * (place + 0.5) / (len(arriving) + len(leaving))
            if one.end == row:
                one.bottom = y
            else:
                one.top = y
    return sorted(found, key=lambda one: (one.start, one.end))
