"""The operations that a program hands to the NPU."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from ..core.errors import LabError
from ..core.results.report import Report
from ..core.words import counted
from ..ethos_u.listing import Row
from ..workflows import commands as listing
from . import markup
from .labels import as_reports, distinct_names, report_of
from .markup import Piece, View
from .tables import empty_columns, without

MAX_ROWS = 12  # the rest are folded
MAX_FOLDED_ROWS = 1000
_KEY = (
    "Each row is one operation, read from the commands in the .pte. Shapes are height × width × channels. The block is "
    "how much of the output the NPU computes at a time. A DMA copies bytes, mostly to fetch weights ahead of need."
)
_NO_NAMES = "A .pte holds no names. The report.json of its build has them, when the two lie side by side."


def commands(report: Report | Sequence[Report], module: str | None = None) -> View:
    """A row for each NPU operation, read from the .pte. `module` keeps one module's, as in "features.0".

    A list of reports sets their operations side by side, for a module that has few.
    """
    if isinstance(report, list | tuple):
        return _side_by_side(as_reports(report), module)
    (found,) = as_reports([report_of(report)])
    operations = _operations(found, module)
    whose = found.name if module is None else f"`{module}` in {found.name}"
    return View(listed(operations, whose), list(map(dataclasses.asdict, operations)))


def listed(operations: Sequence[Row], whose: str, shown: int | None = MAX_ROWS) -> Piece:
    """Any past the first `shown` are folded."""
    if not operations:
        return markup.paragraph("There is no NPU region, and so no command.")
    body = markup.title(f"{whose}: {counted(len(operations), 'NPU operation')}")
    rows = _rows(operations[:shown], in_full=len(operations) == 1)
    body += markup.facts(rows[0]) if len(operations) == 1 else markup.table(rows)
    if shown and (rest := operations[shown:MAX_FOLDED_ROWS]):
        summary = f"The next {len(rest):,}" + ("; `.frame` has them all" if len(operations) > MAX_FOLDED_ROWS else "")
        body += markup.folded(summary, markup.table(_rows(rest)))
    return body + markup.note(_KEY) + markup.note("" if any(one.module for one in operations) else _NO_NAMES)


def _operations(report: Report, module: str | None) -> list[Row]:
    operations = listing.of_report(report)
    return listing.of_module(operations, module) if operations and module is not None else operations


def _side_by_side(reports: list[Report], module: str | None) -> View:
    named: dict[str, Row] = {}
    for name, report in zip(distinct_names(reports), reports, strict=True):
        operations = _operations(report, module)
        named |= {name if len(operations) == 1 else f"{name}, {n}": one for n, one in enumerate(operations, 1)}
    if not 0 < len(named) <= MAX_ROWS:
        raise LabError(f"There is room for 1 to {MAX_ROWS} operations, and these have {len(named)}. Name a `module`.")
    columns = _rows(list(named.values()), in_full=True)
    rows = []
    for field in columns[0]:
        values = {name: column[field] for name, column in zip(named, columns, strict=True)}
        rows.append({"Field": field, **values, "": "differs" if len(set(values.values())) > 1 else ""})
    title = f"The NPU's operations for `{module}`" if module else "The NPU's operations"
    key = "Read from the commands in each .pte. Shapes are height × width × channels."
    return View(markup.title(title) + markup.table(rows) + markup.note(key), rows, index=["Field"])


def _rows(operations: Sequence[Row], in_full: bool = False) -> list[dict[str, str]]:
    """Without the columns that no operation fills."""
    several_regions = len({one.region for one in operations}) > 1
    rows = [
        {"Region": str(one.region) if several_regions else "", **(_cells if in_full else _main_cells)(one)}
        for one in operations
    ]
    return without(rows, *empty_columns(rows, ""))


def _cells(row: Row) -> dict[str, str]:
    """Every field, for a few operations side by side."""
    return {
        "Module": row.module or "",
        "Operation": row.kind,
        "Input": ", ".join(map(str, row.inputs)),
        "Window": _window(row),
        "Output": str(row.output or ""),
        "Stored transposed as": str(row.transposed_to or ""),
        "Block": str(row.block or ""),
        "Weights": str(row.weights or ""),
        "Scales and biases": f"{row.scale_bytes:,} bytes" if row.scale_bytes else "",
        "Copies": f"{row.source}, to the {row.destination.memory}" if row.source and row.destination else "",
    }


def _main_cells(row: Row) -> dict[str, str]:
    """What a list has room for. The JSON and the view's `frame` have the rest."""
    reads = f"{row.weights.bytes:,} bytes of weights, from the {row.weights.memory}" if row.weights else ""
    if row.source and row.destination:
        reads = f"{row.source.bytes:,} bytes, from the {row.source.memory} to the {row.destination.memory}"
    stored = f", stored as {row.transposed_to}" if row.transposed_to else ""
    return {
        "Operation": f"{row.kind} {_window(row)}".strip(),
        "Module": row.module or "",
        "Input → output": f"{', '.join(map(str, row.inputs))} → {row.output}{stored}" if row.output else "",
        "Block": str(row.block or ""),
        "Reads": reads,
    }


def _window(row: Row) -> str:
    if not (row.window and row.stride):
        return ""
    return f"{row.window.y}×{row.window.x}" + (
        "" if row.stride == (1, 1) else f", stride {row.stride.y}×{row.stride.x}"
    )
