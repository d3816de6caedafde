"""What ExecuTorch's Cortex-M backend would refuse in a region."""

from __future__ import annotations

from collections.abc import Iterator

from ..core.results.findings import Finding
from ..ethos_u.operations import FAST_SCRATCH
from .payload import Payload
from .program import Delegate

ID = "device-refuses"
ALIGNMENT = 16


def of_region(number: int, delegate: Delegate, compiled: Payload) -> Iterator[Finding]:
    if any(tensor.memory > FAST_SCRATCH for tensor in (*compiled.inputs, *compiled.outputs)):
        yield Finding(
            ID,
            "error",
            f"Region {number} keeps its inputs and outputs in memories of their own, and the Cortex-M backend supplies "
            "only the constants, the scratch and the fast scratch. Build it without Vela's `--separate-io-regions`.",
        )
    if delegate.offset % ALIGNMENT:
        yield Finding(
            ID,
            "error",
            f"Region {number}'s payload starts at byte {delegate.offset:,}, and the backend takes one only at a "
            f"multiple of {ALIGNMENT}. Leave ExecuTorch's `segment_alignment` and `delegate_alignment` as they come.",
        )


def fast_scratch(size: int | None) -> Iterator[Finding]:
    if size:
        yield Finding(
            "fast-scratch",
            "warning",
            f"This program needs a fast scratch of {size:,} bytes in SRAM, besides its scratch. A device refuses it "
            "unless the firmware defines `ethosu_fast_scratch` and its size, since there is none by default.",
        )
