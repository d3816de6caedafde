"""A listing of the NPU's operations in words, for the terminal and the notebook alike."""

from __future__ import annotations

from collections.abc import Sequence

from ..ethos_u.listing import Row

KEY = (
    "Each row is one operation, read from the commands in the .pte. Shapes are height × width × channels. The block is "
    "how much of the output the NPU computes at a time. A DMA copies bytes, mostly to fetch weights ahead of need."
)
NO_NAMES = "A .pte holds no names. The report.json of its build has them, when the two lie side by side."
NO_COMMANDS = "There is no NPU region, and so no command."


def rows(listed: Sequence[Row]) -> list[dict[str, str]]:
    """Without the columns that no row fills."""
    several_regions = len({row.region for row in listed}) > 1
    table = [{"Region": str(row.region) if several_regions else "", **cells(row)} for row in listed]
    return [{name: text for name, text in row.items() if any(other[name] for other in table)} for row in table]


def cells(row: Row) -> dict[str, str]:
    window = ""
    if row.window and row.stride:
        window = f"{row.window.y}×{row.window.x}"
        window += "" if row.stride == (1, 1) else f", stride {row.stride.y}×{row.stride.x}"
    return {
        "Offset": f"{row.offset:#06x}",
        "Module": row.module or "",
        "Operation": row.kind,
        "Input": ", ".join(map(str, row.inputs)),
        "Window": window,
        "Output": str(row.output or ""),
        "Stored transposed as": str(row.transposed_to or ""),
        "Block": str(row.block or ""),
        "Weights": str(row.weights or ""),
        "Scales and biases": f"{row.scale_bytes:,} bytes" if row.scale_bytes else "",
        "Copies": f"{row.source}, to the {row.destination.memory}" if row.source and row.destination else "",
    }
