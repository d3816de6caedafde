"""Judging a .pte that anybody built."""

from __future__ import annotations

from contextlib import suppress

from ..analysis import concerns, timing
from ..cortex_m import pricing
from ..pte import files, judging, payload
from ..pte.files import ProgramFile
from ..pte.runtime import Runtime
from ..results.findings import Finding, ranked
from ..results.inspection import CompiledRegion, Inspection
from ..results.program import Kernel
from ..settings.request import check_clock
from ..settings.targets import STOCK_INI, Target
from ..support.errors import LabError
from ..support.files import StrPath
from ..toolchain.kernels import library_of
from . import cpu_kernels


def check(path: StrPath, *, cpu_mhz: float | None = None) -> Inspection:
    """The findings, target, regions, memory and CPU cost of any Ethos-U program."""
    check_clock(cpu_mhz)
    return inspect(files.load(path), cpu_mhz)


def inspect(loaded: ProgramFile, cpu_mhz: float | None) -> Inspection:
    file, size, found = loaded.path, loaded.size, loaded.methods[0]
    delegates = [call.delegate for call in found.calls if call.delegate]
    payloads = [payload.read(d.payload, f"In `{file}`, region {n}") for n, d in enumerate(delegates, 1)]
    words = delegates[0].settings.get("compile_flags", "").split() if delegates else []
    flags = {name: value for name, _, value in (word.partition("=") for word in words)}
    cpu_mhz, kernels = cpu_mhz or _npu_mhz(flags), cpu_kernels.compiling(use_cache=True)
    with Runtime() as runtime:
        judgement = judging.judge(found, runtime)
    findings = list(judgement.findings)
    if not delegates:
        advice = "If it was meant for an Ethos-U, quantize the model and lower it with EthosUPartitioner."
        findings.append(Finding("no-region", "warning", f"Nothing runs on the NPU: there is no delegate. {advice}"))
    if not flags.get("--memory-mode", "").startswith("Dedicated"):  # where the scratch is in DRAM
        findings += concerns.large_memory(max((p.scratch_bytes for p in payloads), default=0) / 1024)
    if len(found.methods) > 1:
        message = f"Only the method `{found.methods[0]}` was checked, and not {', '.join(found.methods[1:])}."
        findings.append(Finding("not-checked", "warning", f"{message} Export each by itself to check it."))
    return Inspection(
        findings=ranked(findings),
        pte_path=str(file.absolute()),
        pte_bytes=size,
        target=flags.get("--accelerator-config"),
        system_config=flags.get("--system-config"),
        memory_mode=flags.get("--memory-mode"),
        regions=tuple(
            CompiledRegion(p.scratch_bytes, p.weight_bytes, p.command_bytes, p.constant_bytes_read(f"region {n}"))
            for n, p in enumerate(payloads, 1)
        ),
        planned_bytes=sum(found.buffers),
        kernels=tuple(Kernel(op, library_of(op)) for op in sorted({call.op for call in found.calls} - {""})),
        runtime_trials=judgement.trials,
        inputs=judging.ports(found, "input"),
        outputs=judging.ports(found, "output"),
        timeline=tuple(timing.in_ms(pricing.timeline(found, kernels(), judgement.trials), (), cpu_mhz)),
        cpu_mhz=cpu_mhz,
    )


def _npu_mhz(flags: dict[str, str]) -> float | None:
    """Known only for a system of Vela's own configuration file."""
    with suppress(KeyError, LabError):
        if flags["--config"] == STOCK_INI:
            return Target(flags["--accelerator-config"], flags["--system-config"]).clock_hz / 1e6
    return None
