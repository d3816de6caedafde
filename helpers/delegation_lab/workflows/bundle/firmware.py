"""What the firmware has to provide for a program: its pools of memory, and the settings of the NPU's driver."""

from __future__ import annotations

from dataclasses import dataclass

from ...core.results.report import Report
from ...pte.program import Call, Program

ALIGNMENT = 16
# These kernels sort pairs of a value and its index, in the pool that the NPU's scratch comes from. The number is the
# place of `dim` among their arguments.
_SORTING = {"aten.topk.values": 2, "aten.sort.values": 1}
_PAIR_BYTES = 16
# To the driver, 0 and 1 mean the NPU's first bus, which leads to SRAM. 2 and 3 mean its second.
_IN_SRAM, _EXTERNAL = 0, 3


@dataclass(frozen=True)
class Firmware:
    scratch_pool: int  # bytes, for the runtime's temporary allocator
    driver_settings: dict[str, int]

    @staticmethod
    def of(report: Report, program: Program) -> Firmware:
        needed = max([report.scratch_bytes, *(_temporary_bytes(call, program) for call in program.calls)])
        return Firmware(needed + -needed % ALIGNMENT, _driver_settings(report))


def _temporary_bytes(call: Call, program: Program) -> int:
    if call.op not in _SORTING:
        return 0
    tensor, axis = (program.values[call.args[at]] for at in (0, _SORTING[call.op]))
    return _PAIR_BYTES * (tensor.shape or (1,))[axis]


def _driver_settings(report: Report) -> dict[str, int]:
    """Which bus the NPU takes to its commands, its constants, its scratch and its fast scratch."""
    constants_in_sram = report.provenance.weights_in_sram if report.source else report.memory_mode == "Sram_Only"
    is_dedicated = bool(report.fast_scratch_bytes) or (report.memory_mode or "").startswith("Dedicated_Sram")
    can_write_outside = not (report.target or "").lower().startswith("ethos-u55")
    constants = _IN_SRAM if constants_in_sram else _EXTERNAL
    return {
        "NPU_QCONFIG": constants,
        "NPU_REGIONCFG_0": constants,
        "NPU_REGIONCFG_1": _EXTERNAL if is_dedicated and can_write_outside else _IN_SRAM,
        "NPU_REGIONCFG_2": _IN_SRAM,
    }
