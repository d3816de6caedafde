"""Comparing two reports: on which cycles that is fair, and which layer is behind a change."""

from __future__ import annotations

import difflib
import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from ..core.results.program import CpuOp
from ..core.results.regions import Layer
from ..core.results.report import Report
from ..core.words import cpu_ops_by_module, two_digits
from .concerns import OVERSTATED
from .timing import at_clock

OLDER = "One report is from before cycles were corrected, so all are compared on Vela's own."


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
        return (self.before.layer.best_cycles if self.before else 0, self.after.layer.best_cycles if self.after else 0)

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


def new_cpu_ops(before: Report, after: Report) -> list[CpuOp]:
    """The operators that `after` has more of. One that only moved to another module, as by a renaming, is not new."""
    spare, known = Counter(op.op for op in after.cpu_ops), Counter((op.op, op.module) for op in before.cpu_ops)
    spare.subtract(op.op for op in before.cpu_ops)
    found = []
    for op in after.cpu_ops:
        known[op.op, op.module] -= 1
        is_new_in_this_module, count_grew = known[op.op, op.module] < 0, spare[op.op] > 0
        if is_new_in_this_module and count_grew:
            spare[op.op] -= 1
            found.append(op)
    return found


def cpu_changes(before: Report, after: Report) -> str:
    added, gone = cpu_ops_by_module(new_cpu_ops(before, after)), cpu_ops_by_module(new_cpu_ops(after, before))
    sentences = []
    if added:
        sentences.append(f"New on the CPU: {added}.")
    if gone:
        sentences.append(f"No longer on the CPU: {gone}.")
    return " ".join(sentences)


def same_system(a: Report, b: Report) -> bool:
    """Whether Vela's estimates for the two are of the same chip."""
    first, second = a.provenance, b.provenance
    if first.system_digest and second.system_digest:
        return (first.target, first.system_digest) == (second.target, second.system_digest)
    return all(getattr(first, n) == getattr(second, n) for n in ("target", "system_config", "memory_mode", "vela_ini"))


def other_methods(reports: Sequence[Report]) -> str:
    """Why their times were not worked out in the same way. Empty if they were."""
    if len({report.total_ms_range is None for report in reports}) > 1:
        return "One report is from an earlier release, which did not price the CPU as this one does."
    if len(versions := sorted({report.provenance.versions.get("ethos-u-vela", "") for report in reports})) > 1:
        return f"The NPU's cycles come from Vela {' and '.join(versions)}, which estimate differently."
    return ""


def largest_change_in_time(before: Report, after: Report) -> str:
    """The NPU layer, or the module's work on the CPU, that changed the total most."""
    if before.total_ms_range is None or after.total_ms_range is None:
        return largest_change(before, after)
    deltas: dict[str, float] = defaultdict(float)
    for sign, report in ((-1, before), (1, after)):
        for step in report.timeline or ():
            if step.kind != "npu":
                deltas[step.module or "the boundary conversions"] += sign * (step.ms or 0)
    module = max(deltas, key=lambda name: abs(deltas[name]), default="")
    clock_hz = next((region.clock_hz for region in after.regions + before.regions), 1)
    if abs(deltas[module]) <= max((1e3 * abs(change.delta) / clock_hz for change in changes(before, after)), default=0):
        return largest_change(before, after)
    amount = f"{two_digits(abs(deltas[module]))} ms {'more' if deltas[module] > 0 else 'less'}"
    return f"The largest change is on the CPU, in {module}: {amount}."


def any_corrected(reports: Sequence[Report]) -> bool:
    return any(report.best_cycles != report.cycles for report in reports)


def velas_alone(report: Report) -> Report:
    """As it would be with no correction."""
    if not any_corrected([report]):
        return report
    regions = tuple(
        replace(region, corrected_cycles=None, layers=tuple(replace(x, corrected_cycles=None) for x in region.layers))
        for region in report.regions
    )
    findings = report.findings and tuple(finding for finding in report.findings if finding.id != OVERSTATED)
    return at_clock(replace(report, findings=findings).with_source(regions=regions), None)


def comparable(reports: Sequence[Report]) -> tuple[list[Report], str]:
    """With a note, if that took any change. An older report beside corrected ones would look slower than it is."""
    if any_corrected(reports) and any(report.corrected_cycles is None for report in reports):
        return list(map(velas_alone, reports)), OLDER
    return list(reports), ""


def as_data(reports: Sequence[Report]) -> list[dict[str, Any]]:
    """Each report's JSON, and how it differs from the first."""
    first = reports[0]
    return [
        json.loads(report.to_json())
        | {
            "new_cpu_ops": msgspec.to_builtins(new_cpu_ops(first, report)),
            "removed_cpu_ops": msgspec.to_builtins(new_cpu_ops(report, first)),
            "largest_change": largest_change_in_time(*comparable([first, report])[0]),
            "same_system": same_system(first, report),
        }
        for report in reports
    ]
