"""What ExecuTorch's example runner for the Corstone-320 can be built for. docs/running.md gives the sources."""

from __future__ import annotations

from collections.abc import Iterator

from ..results.findings import Finding
from ..results.report import Report
from ..support.errors import LabError

SYSTEMS = ("Ethos_U85_SYS_DRAM_Low", "Ethos_U85_SYS_DRAM_Mid", "Ethos_U85_SYS_DRAM_High")
FAST_SCRATCH_BYTES = 393_216
SRAM_BYTES = 4 * 2**20


def require_u85(npu: str) -> None:
    if not npu.startswith("ethos-u85"):
        raise LabError(f"The Corstone-320 has an Ethos-U85, but the target is `{npu}`. Build for an ethos-u85 target.")


def unknown_system(name: str) -> Iterator[Finding]:
    if name not in SYSTEMS:
        yield _cannot(f"it has no settings for the system `{name}`. Build for one of: {', '.join(SYSTEMS)}.")


def obstacles(report: Report) -> Iterator[Finding]:
    about = report.provenance
    yield from unknown_system(about.system_config)
    if about.vela_ini:
        yield _cannot(f"it models Arm's own systems, and not that of {about.vela_ini}. Build without --vela-ini.")
    if about.memory_mode.startswith("Dedicated_Sram"):
        fast = round(1024 * max((region.sram_kib for region in report.regions), default=0))
        if fast > FAST_SCRATCH_BYTES:
            yield _cannot(
                f"`{about.memory_mode}` needs {fast:,} bytes of fast scratch here, and the runner has "
                f"{FAST_SCRATCH_BYTES:,}. Build with --memory-mode Dedicated_Sram_384KB."
            )
        return
    scratch = max((region.scratch_bytes for region in report.regions), default=0)
    if scratch > SRAM_BYTES:
        yield _cannot(
            f"the NPU needs {scratch:,} bytes of scratch in SRAM, and the Corstone-320 has {SRAM_BYTES:,}. Build with "
            "--memory-mode Dedicated_Sram_384KB, which keeps the scratch in DRAM."
        )


def _cannot(why: str) -> Finding:
    return Finding("fvp-runner", "error", f"The FVP's runner cannot be built for this program: {why}")
