"""The parts of reports that earlier releases saved, with the fields that those did not have worked out.

They hold these facts only as labels and sentences. What they never measured stays None.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from .causes import Cause
from .program import CpuOp, Crossing, Step
from .provenance import Provenance
from .regions import Region


def provenance(about: Provenance) -> Provenance:
    if about.has_dram is not None:
        return about
    # Such a report can only be for one of the systems in Vela's own file.
    has_dram = bool(re.search("_DRAM_|U65_(Mid_End|High_End|Client)", about.system_config))
    return replace(about, has_dram=has_dram, weights_in_sram=about.memory_mode == "Sram_Only")


def cpu_op(op: CpuOp) -> CpuOp:
    return op if op.node else replace(op, cause=Cause.of(op.reason), path=_path(op.module))


def crossing(found: Crossing, steps: Sequence[Step]) -> Crossing:
    kinds = {step.label: step.kind for step in steps}
    first_peer = found.peer.split(", ")[0]
    return replace(found, peer_kind=found.peer_kind or kinds.get(first_peer))


def region(found: Region) -> Region:
    layers = (replace(layer, path=layer.path or _path(layer.module)) for layer in found.layers)
    return replace(found, layers=tuple(layers))


def _path(module: str) -> str:
    """`features.0` for `features.0 (Conv2d)`."""
    return module.rpartition(" (")[0]
