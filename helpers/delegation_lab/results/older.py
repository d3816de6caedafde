"""Opening reports that earlier releases saved, by working out the fields that they did not have."""

from __future__ import annotations

import dataclasses
import re
from typing import TYPE_CHECKING

from .causes import Cause

if TYPE_CHECKING:
    from .report import Report


def completed(report: Report) -> Report:
    """Those reports hold these facts only as labels and sentences. What they never measured stays None."""
    replace = dataclasses.replace
    kinds = {step.label: step.kind for step in report.steps}

    def path(module: str) -> str:
        return module.rpartition(" (")[0]

    about = report.provenance
    if about.has_dram is None:  # they could only be for the systems of Vela's own file
        has_dram = bool(re.search("_DRAM_|U65_(Mid_End|High_End|Client)", about.system_config))
        about = replace(about, has_dram=has_dram, weights_in_sram=about.memory_mode == "Sram_Only")
    return replace(
        report,
        provenance=about,
        cpu_ops=tuple(
            op if op.node else replace(op, cause=Cause.of(op.reason), path=path(op.module)) for op in report.cpu_ops
        ),
        boundaries=tuple(
            replace(crossing, peer_kind=crossing.peer_kind or kinds.get(crossing.peer.split(", ")[0]))
            for crossing in report.boundaries
        ),
        regions=tuple(
            replace(region, layers=tuple(replace(x, path=x.path or path(x.module)) for x in region.layers))
            for region in report.regions
        ),
    )
