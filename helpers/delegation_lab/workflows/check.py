"""Judging a .pte that anybody built."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ..core.errors import LabError
from ..core.files import StrPath
from ..core.request import check_clock
from ..core.results.findings import NOT_CHECKED, Finding, allowing, ranked
from ..core.results.program import Kernel
from ..core.results.regions import CompiledRegion
from ..core.results.report import Report
from ..core.targets import NPUS, STOCK_INI, Target
from ..ethos_u.counting import constant_bytes_read
from ..ethos_u.decoding import operations_if_readable
from ..ethos_u.execution import bytes_needed
from ..ethos_u.operations import FAST_SCRATCH
from ..pte import command_findings, files, judging, payload, refusals
from ..pte.costs import pricing
from ..pte.files import ProgramFile
from ..pte.program import Program
from ..pte.runtime import Runtime
from ..toolchain.kernels import library_of
from . import concerns, gates, timing
from .gates import check_all


def check(
    path: StrPath, *, cpu_mhz: float | None = None, allow: str | Sequence[str] = (), strict: bool = False
) -> Report:
    """The findings, target, regions, memory and CPU cost of any Ethos-U program."""
    check_clock(cpu_mhz)
    request = gates.requested({"allow": allow, "strict": strict})
    found = inspect(files.load(path), cpu_mhz)
    found = dataclasses.replace(found, findings=allowing(request.gates.allow, found.findings or ()))
    gates.enforce(check_all(request, [found]), found)
    return found


def inspect(loaded: ProgramFile, cpu_mhz: float | None) -> Report:
    first, methods = loaded.methods[0], loaded.methods
    calls = [call for method in methods for call in method.calls]
    regions = tuple(region for method in methods for region in compiled_regions(method))
    flags = next((call.delegate.vela_flags for call in calls if call.delegate), {})
    cpu_mhz = cpu_mhz or _npu_mhz(flags)
    with Runtime() as runtime:
        of_commands = [command_findings.of_program(method) for method in methods]
        judgements = [judging.judge(method, runtime) for method in methods]
    findings = list(_of_the_whole(loaded, regions, flags))
    for method, judgement, more in zip(methods, judgements, of_commands, strict=True):
        lead = f"In the method `{method.name}`: " if len(methods) > 1 else ""
        findings += [dataclasses.replace(found, message=lead + found.message) for found in judgement.findings + more]
    inputs, outputs = judging.ports(first, "input"), judging.ports(first, "output")
    return Report(
        findings=ranked([*findings, *concerns.unlike_scales(inputs, outputs)]),
        pte_path=str(loaded.path.absolute()),
        pte_bytes=loaded.size,
        target=flags.get("--accelerator-config"),
        system_config=flags.get("--system-config"),
        memory_mode=flags.get("--memory-mode"),
        compiled_regions=regions,
        planned_bytes=max(sum(method.buffers) for method in methods),
        kernels=tuple(Kernel(op, library_of(op)) for op in sorted({call.op for call in calls} - {""})),
        runtime_trials=tuple(trial for judgement in judgements for trial in judgement.trials),
        inputs=inputs,
        outputs=outputs,
        timeline=tuple(timing.in_ms(pricing.timeline(first, judgements[0].trials), (), cpu_mhz)),
        cpu_mhz=cpu_mhz,
        methods=tuple(method.name for method in methods),
    )


def compiled_regions(method: Program) -> Iterator[CompiledRegion]:
    for number, delegate in enumerate((call.delegate for call in method.calls if call.delegate), 1):
        found = payload.read(delegate.payload, f"The payload of region {number}")
        operations = operations_if_readable(found.commands)
        read = None if operations is None else constant_bytes_read(operations)
        fast = None if operations is None or read is None else bytes_needed(operations, FAST_SCRATCH)
        yield CompiledRegion(found.scratch_bytes, found.weight_bytes, found.command_bytes, read, fast, method.name)


def _of_the_whole(loaded: ProgramFile, regions: Sequence[CompiledRegion], flags: dict[str, str]) -> Iterator[Finding]:
    if not regions:
        advice = "If it was meant for an Ethos-U, quantize the model and lower it with EthosUPartitioner."
        yield Finding("no-region", "warning", f"Nothing runs on the NPU: there is no delegate. {advice}")
    if loaded.needs_data_file:
        yield Finding(NOT_CHECKED, "warning", f"{loaded.needs_data_file} That was not checked. Put both on the device.")
    fast = max((region.fast_scratch_bytes or 0 for region in regions), default=0)
    yield from refusals.fast_scratch(fast)
    if not fast and not flags.get("--memory-mode", "").startswith("Dedicated"):  # where the scratch is in DRAM
        yield from concerns.large_memory(max((region.scratch_bytes for region in regions), default=0) / 1024)
    npu, system = flags.get("--accelerator-config", "").lower(), flags.get("--system-config")
    if npu in NPUS and system:
        yield from concerns.wrong_system(npu, system)


def _npu_mhz(flags: dict[str, str]) -> float | None:
    """Known only for a system of Vela's own configuration file."""
    with suppress(KeyError, LabError):
        if flags["--config"] == STOCK_INI:
            return Target(flags["--accelerator-config"], flags["--system-config"]).clock_hz / 1e6
    return None
