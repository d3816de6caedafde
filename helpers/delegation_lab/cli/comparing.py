"""Several reports side by side, as text and as data."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from ..analysis import comparison as changes
from ..analysis import correction, explanations, timing
from ..results.report import Report
from .text import rows_as_table


def as_text(reports: Sequence[Report]) -> str:
    reports, whose_cycles = correction.comparable(reports)
    found = [f"#{n}: {finding}" for n, r in enumerate(reports, 1) for finding in r.findings or ()]
    table = [_compared(n, report) for n, report in enumerate(reports, 1)]
    unused = [name for name in table[0] if name.endswith("MiB") and not any(row[name] for row in table)]
    if correction.differs(reports):
        whose_cycles = correction.WHOSE
    else:
        unused.append("Corrected cycles")
    lines = [rows_as_table([{name: value for name, value in row.items() if name not in unused} for row in table]), ""]
    lines += [
        *bars({f"#{n}": report for n, report in enumerate(reports, 1)}),
        f"{timing.METHOD} {whose_cycles} {explanations.across_systems(reports)}".strip(),
    ]
    for n, other in enumerate(reports[1:], 2):
        base = reports[0]
        known = base.total_ms and other.total_ms and not base.unpriced_ops and not other.unpriced_ops
        ratio = (
            f"{other.total_ms / base.total_ms:.2f}× the total time."
            if known and base.total_ms and other.total_ms
            else ""
        )
        parts = (ratio, changes.largest_change_in_time(base, other), changes.cpu_changes(base, other))
        lines.append(f"#{n} against #1: {' '.join(filter(None, parts))}")
    lines += filter(None, dict.fromkeys(map(explanations.what_was_checked, reports)))
    return "\n".join([*found, "", *lines] if found else lines)


def _compared(number: int, found: Report) -> dict[str, Any]:
    return {
        "#": number,
        "Model": f"{found.name} untrained" if found.provenance.untrained else found.name,
        "Target": explanations.settings(found)["Target"],
        "Regions": len(found.regions),
        "CPU ops": len(found.cpu_ops),
        "SRAM KiB": found.sram_total_kib,
        "DRAM traffic MiB": found.dram_traffic_bytes / 2**20,
        "Flash traffic MiB": sum(region.flash_traffic_bytes for region in found.regions) / 2**20,
        "Est. cycles": found.cycles,
        "Corrected cycles": found.best_cycles,
        "CPU instructions": found.cpu_instructions,
        "Total time": timing.total(found),
    }


def bars(named: Mapping[str, Report], width: int = 60) -> list[str]:
    """Each timeline in characters, on one scale."""
    longest, lines = max(report.total_ms or 0 for report in named.values()), []
    for name, report in named.items() if longest else ():
        bar, elapsed = "", 0.0
        for step in report.timeline or ():
            elapsed += step.ms or 0
            bar = bar.ljust(round(width * elapsed / longest), {"npu": "N", "boundary": "q", "model": "C"}[step.kind])
        clock = f", CPU at {report.cpu_mhz:,g} MHz" if report.cpu_mhz else ""
        lines.append(f"{name:{max(map(len, named))}} |{bar:{width}}| {timing.total(report)}{clock}")
    return lines and [*lines, "N is an NPU region, q a boundary conversion and C model work on the CPU."]


def as_data(reports: Sequence[Report]) -> list[dict[str, Any]]:
    base = reports[0]
    return [
        json.loads(report.to_json())
        | {
            "new_cpu_ops": msgspec.to_builtins(changes.new_cpu_ops(base, report)),
            "removed_cpu_ops": msgspec.to_builtins(changes.new_cpu_ops(report, base)),
            "largest_change": changes.largest_change_in_time(*correction.comparable([base, report])[0]),
            "same_system": changes.same_system(base, report),
        }
        for report in reports
    ]
