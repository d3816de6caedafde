"""Where an operator runs, looked up with no build. `make survey` writes the table, from real builds."""

from __future__ import annotations

import csv
from pathlib import Path

from ..core.errors import LabError
from . import markup
from .markup import View

SUPPORT = Path(__file__).with_name("operator_support.csv")
_KEY = (
    "Each row is one real INT8 build for a U55-128 and one for a U85-256. A U65 has the U55's operators. Other sizes "
    "or settings can give another result, so build your own model to be sure. Rows in lower case are the first cases "
    "of Arm's operator tests."
)


def support(name: str = "") -> View:
    """The operators whose names have `name` in them, such as "pool", and where each family runs them."""
    with SUPPORT.open(encoding="utf-8", newline="") as file:
        _, *table = csv.reader(file)
    rows = [
        {"Operator": operator, "U55 and U65": u55, "U85": u85}
        for operator, u55, u85 in sorted(table, key=lambda row: _plain(row[0].split("(")[0].split(".")[-1]))
        if _plain(name) in _plain(operator)
    ]
    if not rows:
        raise LabError(f"No operator in the table has `{name}` in its name. Try a shorter name, or build your layer.")
    return View(markup.title("Where each operator runs") + markup.table(rows) + markup.note(_KEY), rows)


def _plain(name: str) -> str:
    return str(name).lower().replace("_", "")
