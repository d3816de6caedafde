"""Vela's debug database: tables of CSV inside an XML file. It ties each command to a layer, and is not in the .pte."""

from __future__ import annotations

import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from ..core.vela_ini import MEMORIES
from ..ethos_u.operations import Shape


@dataclass(frozen=True)
class LayerNotes:
    commands: tuple[int, ...]  # the offsets of those that carry it out
    estimated_shape: Shape  # of its output, as Vela's estimator was told it
    fixed_cycles: float  # the longest of what it does only once: its arithmetic, its DMA, and writing that output
    input_cycles: float  # for reading its input, once for each block
    output_cycles: float  # for finishing its output values: scaling them, and any activation
    other_cycles: float  # the longest of all else: its arithmetic, its DMA, and each memory


def by_layer(file: Path) -> list[LayerNotes]:
    """For each row of Vela's per-layer table."""
    tables = {
        table.get("name"): list(csv.DictReader((table.text or "").strip().splitlines()))
        for table in ElementTree.parse(file).iter("table")
    }
    offsets = defaultdict(list)
    for command in tables.get("queue", ()):
        offsets[command["scheduled_id"]].append(int(command["offset"]))
    details: dict[str, dict[str, str]] = defaultdict(dict)
    for row in (*tables.get("perf_debug", ()), *tables.get("perf_debug_main", ())):
        details[row["id"]] |= row
    return [_notes(offsets[layer["id"]], layer | details[layer["id"]]) for layer in tables.get("perf", ())]


def _notes(offsets: list[int], row: dict[str, str]) -> LayerNotes:
    def number(column: str) -> float:
        return float(row.get(column) or 0)

    def access_cycles(tensor: str, direction: str) -> float:
        """Vela gives one figure for a memory's reads and writes of feature maps. This shares it out by the bytes."""
        prefix = f"{row.get(f'{tensor}_memory')}FeatureMap"
        moved = number(f"{prefix}_read") + number(f"{prefix}_write")
        return number(f"{prefix}_ac") * number(f"{prefix}_{direction}") / moved if moved else 0

    shape = Shape(*(int(number(f"ofm_shape_{axis}")) for axis in "hwc"))
    once = number("mac_cycles"), number("ao_cycles"), number("weight_transfer_cycles"), access_cycles("ofm", "write")
    waits = (number(f"{memory}_ac") for memory in MEMORIES)
    others = max(number("mac_cycles"), number("weight_transfer_cycles"), *waits)
    return LayerNotes(tuple(offsets), shape, max(once), access_cycles("ifm", "read"), number("ao_cycles"), others)
