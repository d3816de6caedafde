"""Comparing two reports layer by layer, to find what is behind a change in cycles."""

from __future__ import annotations

import difflib
from dataclasses import dataclass

from ..results.report import Layer, Report


@dataclass(frozen=True)
class Placed:
    region: int
    row: int
    layer: Layer

    def __str__(self) -> str:
        return f"{self.layer.op} {self.layer.module or self.layer.name}, region {self.region}, row {self.row}"


@dataclass(frozen=True)
class Change:
    before: Placed | None
    after: Placed | None

    @property
    def cycles(self) -> tuple[int, int]:
        return (self.before.layer.cycles if self.before else 0, self.after.layer.cycles if self.after else 0)

    @property
    def delta(self) -> int:
        return self.cycles[1] - self.cycles[0]

    def __str__(self) -> str:
        before, after = self.cycles
        if self.before and self.after:
            return f"{self.after}: from {before:,} to {after:,} estimated cycles, now bound by {self.after.layer.bound}"
        fate = "new" if self.after else "gone"
        return f"{self.after or self.before}: {fate}, {before + after:,} estimated cycles"


def placed_layers(report: Report) -> list[Placed]:
    return [
        Placed(number, row, layer)
        for number, region in enumerate(report.regions, 1)
        for row, layer in enumerate(region.layers, 1)
    ]


def changes(before: Report, after: Report) -> list[Change]:
    """Every layer whose cycles differ, the largest change first.

    Vela's layer names shift from build to build, so layers are paired by their source module, and
    failing that by lining up the two sequences of operators and MAC counts.
    """
    old, new = placed_layers(before), placed_layers(after)

    def signature(placed: Placed) -> tuple[str, object]:
        return placed.layer.op, placed.layer.module or placed.layer.macs

    found = []
    matcher = difflib.SequenceMatcher(None, list(map(signature, old)), list(map(signature, new)), False)
    for _, i, i_end, j, j_end in matcher.get_opcodes():
        waiting = new[j:j_end]
        for placed in old[i:i_end]:
            partner = next((other for other in waiting if other.layer.op == placed.layer.op), None)
            if partner:
                waiting.remove(partner)
            found.append(Change(placed, partner))
        found += [Change(None, placed) for placed in waiting]
    return sorted((change for change in found if change.delta), key=lambda change: -abs(change.delta))


def largest_change(before: Report, after: Report) -> str:
    found = changes(before, after)
    return f"The largest change is {found[0]}." if found else "No layer's estimated cycles changed."
