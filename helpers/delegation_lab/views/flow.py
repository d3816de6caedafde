"""A picture of a packaged program, drawn from its real graph: one row for each step, top to bottom."""

from __future__ import annotations

from dataclasses import dataclass, field

from markupsafe import Markup

from ..results.program import short_name
from ..results.report import Report
from ..support.words import counted
from . import markup
from .labels import checked, names
from .markup import COLOURS, View

WIDTH, HEIGHT, PITCH, LANE = 230, 30, 58, 22
MAX_CPU_RUN, MAX_BOXES = 7, 60


@dataclass
class _Box:
    kind: str
    text: str
    steps: list[int] = field(default_factory=list)


def diagram(*reports: Report) -> View:
    """Each program's steps in execution order, with the tensors that pass between them."""
    found = checked(reports)
    parts, bypass, unfed = [], False, False
    for name, report in zip(names(found), found, strict=True):
        boxes = _boxes(report)
        links = _links(report, boxes)
        parts.append(markup.title(name) + _svg(boxes, links))
        fed = {end for _, end in links}
        bypass |= any(end != start + 1 for start, end in links)
        unfed |= any(box.kind != "input" and at not in fed for at, box in enumerate(boxes))
    key = "Time runs downwards."
    if bypass:
        key += " A dashed arrow is a tensor that bypasses the steps beside it."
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
    arrows, bypasses = [], []
    lanes: list[int] = []  # the last row that each lane on the right is busy with
    alt = f"Steps in order: {'; '.join(box.text for box in boxes)}."
    for (start, end), label in sorted(links.items()):
        if end == start + 1:
            arrows.append((start * PITCH + HEIGHT, end * PITCH, label))
            continue
        lane = next((n for n, busy in enumerate(lanes) if busy < start), len(lanes))
        lanes[lane : lane + 1] = [end]
        bypasses.append((WIDTH + LANE * (lane + 1), start * PITCH + 20, end * PITCH + 10, label))
        alt += f" {label} goes straight from {boxes[start].text} to {boxes[end].text}."
    size = {"width": WIDTH + 4 + LANE * (len(lanes) + bool(lanes)), "height": (len(boxes) - 1) * PITCH + HEIGHT + 4}
    constants = {"WIDTH": WIDTH, "HEIGHT": HEIGHT, "PITCH": PITCH, "COLOURS": COLOURS}
    return markup.render("flow.html", boxes=boxes, arrows=arrows, bypasses=bypasses, alt=alt, **size, **constants)
