"""What ExecuTorch's example runner for the Corstone-320 can be built for. docs/running.md gives the sources."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ...core.results.findings import Finding, Severity
from ...core.results.report import Report

ID = "fvp-runner"
SYSTEMS = ("Ethos_U85_SYS_DRAM_Mid", "Ethos_U85_SYS_DRAM_High")
FAST_SCRATCH_BYTES = {"256KB": 262_144, "384KB": 393_216, "512KB": 524_288}  # by the memory mode's suffix
SRAM_BYTES = 4 * 2**20
_HEADROOM = 2**20


@dataclass(frozen=True)
class RunnerSettings:
    operators: str  # it is a selective build, down to q/dq and primitives such as `sym_size`
    file_pool: int
    method_pool: int
    scratch_pool: int


def has_npu(report: Report) -> bool:
    """A bare .pte does not say which ExecuTorch to build the runner from."""
    return report.source is not None and report.provenance.target.startswith("ethos-u85")


def runner_settings(report: Report, data_bytes: int, scratch_pool: int) -> RunnerSettings:
    return RunnerSettings(
        operators=",".join(kernel.op.replace(".", "::", 1) for kernel in report.kernels if kernel.library),
        file_pool=(report.pte_bytes or 0) + data_bytes + _HEADROOM,
        method_pool=report.planned_bytes + data_bytes + _HEADROOM,
        scratch_pool=scratch_pool + 4096,
    )


def obstacles(report: Report) -> Iterator[Finding]:
    """A build for another board gets only a note: nothing is wrong with it."""
    about, systems = report.provenance, " or ".join(SYSTEMS)
    if about.vela_ini:
        yield _cannot("note", f"it models Arm's systems, and not that of {about.vela_ini}. Build for {systems}.")
    elif about.system_config not in SYSTEMS:
        yield _cannot("note", f"it does not configure for the system `{about.system_config}`. Build for {systems}.")
    elif about.memory_mode.startswith("Dedicated_Sram"):
        needed = round(1024 * max((region.sram_kib for region in report.regions), default=0))
        has = FAST_SCRATCH_BYTES.get(about.memory_mode.rpartition("_")[2], FAST_SCRATCH_BYTES["384KB"])
        if needed > has:
            yield _cannot(
                "warning",
                f"`{about.memory_mode}` needs {needed:,} bytes of fast scratch here, and the runner has {has:,}. Build "
                "with --memory-mode Dedicated_Sram_384KB.",
            )
    elif report.scratch_bytes > SRAM_BYTES:
        yield _cannot(
            "warning",
            f"the NPU needs {report.scratch_bytes:,} bytes of scratch in SRAM, and the Corstone-320 has "
            f"{SRAM_BYTES:,}. Build with --memory-mode Dedicated_Sram_384KB, which keeps the scratch in DRAM.",
        )


def _cannot(severity: Severity, why: str) -> Finding:
    return Finding(
        ID, severity, f"The FVP's runner cannot be built for this program, so its commands are left out: {why}"
    )
