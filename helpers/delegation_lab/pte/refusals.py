"""What ExecuTorch's Cortex-M backend would refuse in a region, and what a chip could not do."""

from __future__ import annotations

from collections.abc import Iterator

from ..ethos_u.counting import writes_to_constants
from ..ethos_u.operations import FAST_SCRATCH
from ..results.findings import Finding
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
    yield from _writes_to_constants(number, delegate, compiled)


def _writes_to_constants(number: int, delegate: Delegate, compiled: Payload) -> Iterator[Finding]:
    """A U55 or U65 transposes in two passes. For a constant, Vela keeps the first one's result among the constants."""
    operations = compiled.decoded(f"region {number}").operations if compiled.commands else ()
    if write := next(filter(writes_to_constants, operations), None):
        all_in_sram = "--memory-mode=Sram_Only" in delegate.settings.get("compile_flags", "").split()
        yield Finding(
            "writes-constants",
            "warning" if all_in_sram else "error",
            f"In region {number}, the command at {write.offset:#06x} writes among the program's constants. That works "
            "only if they are in SRAM, and not in flash. On a U55 or U65, Vela does this when it transposes a constant "
            "that has channels, height and width. Keep such a constant channels-last, and add it or join it on there: "
            "`(y.permute(0, 2, 3, 1) + constant).permute(0, 3, 1, 2)`. To join zeros on, write `F.pad`.",
        )


def fast_scratch(size: int | None) -> Iterator[Finding]:
    if size:
        yield Finding(
            "fast-scratch",
            "warning",
            f"This program needs a fast scratch of {size:,} bytes in SRAM, besides its scratch. A device refuses it "
            "unless the firmware defines `ethosu_fast_scratch` and its size, since there is none by default.",
        )
