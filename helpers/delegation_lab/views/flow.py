"""A picture of a packaged program, drawn from its real graph: one row for each step, top to bottom."""

from __future__ import annotations

from dataclasses import dataclass, field
from html import escape

from ..report import Report, Step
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


def _text(step: Step, report: Report) -> str:
    if step.kind == "npu":
        operators = report.regions[int(step.label.split()[1]) - 1].npu_operators
        return f"NPU {step.label}: {operators} operator{'s' * (operators != 1)}"
    if step.kind == "boundary":
        return "CPU: dequantize" if "dequantize" in step.label else "CPU: quantize"
    if step.kind == "model":
        return f"CPU: {step.label.split('.')[1] if '.' in step.label else step.label}"[:32]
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
            counts = [f"{work} operators"] * bool(work) + [f"{len(run) - work} q/dq"] * (work < len(run))
            boxes.append(_Box("model" if work else "boundary", f"CPU: {', '.join(counts)}", run))
        else:
            boxes += [_Box(report.steps[i].kind, _text(report.steps[i], report), [i]) for i in run]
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


def _svg(boxes: list[_Box], links: dict[tuple[int, int], str]) -> str:
    shapes = []
    lanes: list[int] = []  # the last row that each lane on the right is busy with
    for (start, end), label in sorted(links.items()):
        if end == start + 1:
            top, bottom = start * PITCH + HEIGHT, end * PITCH
            shapes.append(
                f'<path d="M40 {top}V{bottom}m-4 -7l4 7l4 -7" fill="none" stroke="currentColor"/>'
                f'<text x="50" y="{top + 18}" font-size="11" opacity=".85">{escape(label)}</text>'
            )
            continue
        lane = next((n for n, busy in enumerate(lanes) if busy < start), len(lanes))
        lanes[lane : lane + 1] = [end]
        x, top, bottom = WIDTH + LANE * (lane + 1), start * PITCH + 20, end * PITCH + 10
        shapes.append(
            f'<path d="M{WIDTH} {top}H{x}V{bottom}H{WIDTH}" fill="none" stroke="currentColor" stroke-dasharray="5 3"/>'
            f'<path d="M{WIDTH + 7} {bottom - 4}l-7 4l7 4" fill="none" stroke="currentColor"/>'
            f'<text transform="translate({x + 5} {(top + bottom) / 2}) rotate(90)" font-size="11" '
            f'text-anchor="middle">{escape(label)}</text>'
        )
    for at, box in enumerate(boxes):
        colour, strong = COLOURS.get(box.kind, COLOURS["bookkeeping"]), box.kind in ("npu", "model")
        shapes.append(
            f'<rect y="{at * PITCH}" width="{WIDTH}" height="{HEIGHT}" rx="{4 if box.kind in COLOURS else 15}" '
            f'fill="{colour}" fill-opacity=".24" stroke="{colour}" stroke-width="{2 if strong else 1}"/>'
            f'<text x="{WIDTH / 2}" y="{at * PITCH + 20}" text-anchor="middle" font-size="13" '
            f'font-weight="{600 if strong else 400}">{escape(box.text)}</text>'
        )
    bypasses = (
        f" {text} goes straight from {boxes[a].text} to {boxes[b].text}." for (a, b), text in links.items() if b > a + 1
    )
    alt = f"Steps in order: {'; '.join(box.text for box in boxes)}.{''.join(bypasses)}"
    width, height = WIDTH + 4 + LANE * (len(lanes) + bool(lanes)), (len(boxes) - 1) * PITCH + HEIGHT + 4
    return (
        f'<svg role="img" aria-label="{escape(alt)}" width="{width}" height="{height}" '
        f'viewBox="-2 -2 {width} {height}" fill="currentColor" font-family="sans-serif">{"".join(shapes)}</svg>'
    )
