"""Vela's cycles and our corrected ones: which to go by, and how to say whose each is."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..results.findings import Finding
from ..results.regions import Region
from ..results.report import Report
from . import timing

ID = "estimate-overstated"
WORTH_A_NOTE = 0.05  # of the NPU's time
WHOSE = (
    "The corrected cycles are ours, and are estimates too: Vela's, without the reads of weights that it counts for a "
    "convolution with a transposed output, and that the commands do not make. Times go by them."
)
OLDER = "One report is from before cycles were corrected, so all are compared on Vela's own."


def differs(reports: Sequence[Report]) -> bool:
    return any(report.best_cycles != report.cycles for report in reports)


def velas_alone(report: Report) -> Report:
    """As it would be with no correction."""
    if not differs([report]):
        return report
    regions = tuple(
        replace(region, corrected_cycles=None, layers=tuple(replace(x, corrected_cycles=None) for x in region.layers))
        for region in report.regions
    )
    findings = report.findings and tuple(finding for finding in report.findings if finding.id != ID)
    return timing.at(replace(report, regions=regions, findings=findings), None)


def comparable(reports: Sequence[Report]) -> tuple[list[Report], str]:
    """With a note, if that took any change. An older report beside corrected ones would look slower than it is."""
    if differs(reports) and any(report.corrected_cycles is None for report in reports):
        return list(map(velas_alone, reports)), OLDER
    return list(reports), ""


def overstated(regions: Sequence[Region]) -> Iterator[Finding]:
    velas, ours = sum(region.cycles for region in regions), sum(region.best_cycles for region in regions)
    if velas - ours > WORTH_A_NOTE * velas:
        worst = max((layer for region in regions for layer in region.layers), key=lambda x: x.cycles - x.best_cycles)
        yield Finding(
            ID,
            "note",
            f"Vela estimates {velas:,} NPU cycles, and our corrected estimate is {ours:,}. Most of the gap is in "
            f"`{worst.module or worst.name}`, which writes its output transposed. For such a layer Vela counts reads "
            "of the weights that the commands do not make, so its traffic is too high as well. The program is sound "
            "in this, and the times here go by the corrected figure.",
            worst.module or None,
        )
