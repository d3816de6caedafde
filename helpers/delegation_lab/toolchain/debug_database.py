"""Vela's debug database: tables of CSV inside an XML file. It ties each command to a layer, and is not in the .pte."""

from __future__ import annotations

import csv
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree


def commands_by_layer(file: Path) -> list[tuple[int, ...]]:
    """For each row of Vela's per-layer table, the offsets of the commands that carry it out."""
    tables = {
        table.get("name"): list(csv.DictReader((table.text or "").strip().splitlines()))
        for table in ElementTree.parse(file).iter("table")
    }
    offsets = defaultdict(list)
    for command in tables.get("queue", ()):
        offsets[command["scheduled_id"]].append(int(command["offset"]))
    return [tuple(offsets[layer["id"]]) for layer in tables.get("perf", ())]
