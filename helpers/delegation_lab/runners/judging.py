"""Will this program run? Judged from its packaged bytes, as a device would meet them."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..results.findings import Finding
from ..results.report import CpuOp, Port, Report, Trial
from ..support.words import some_of
from ..toolchain.kernels import library_of
from . import interfaces, payload
from .program import Call, Items, Program, Slot
from .runtime import Refused, Runtime, Unavailable

MAX_STEP_BYTES = 1_000_000_000


@dataclass(frozen=True)
class Judgement:
    trials: tuple[Trial, ...]
    findings: tuple[Finding, ...]


def judge(program: Program, runtime: Runtime, report: Report | None = None) -> Judgement:
    """`report` is the same program's, and lets a finding name the user's module."""
    calls = [call for call in program.calls if call.delegate is None]
    sources, trials = sources_of(calls, report), list(_trials(program, calls, runtime))
    named = [dataclasses.replace(t, module=op.module) if op else t for t, op in zip(trials, sources, strict=True)]
    return Judgement(tuple(named), (*_kernel_findings(trials, sources), *_interface_findings(program, report)))


def sources_of(calls: Sequence[Call], report: Report | None) -> list[CpuOp | None]:
    """The graph's operator behind each kernel call. Both are in execution order."""
    waiting: dict[str, list[CpuOp]] = defaultdict(list)
    for op in reversed(report.cpu_ops if report else ()):
        waiting[op.op].append(op)
    return [waiting[call.op].pop() if waiting[call.op] else None for call in calls]


def ports(program: Program, side: Literal["input", "output"]) -> tuple[Port, ...]:
    """The tensors among the program's inputs or outputs."""
    values = [program.values[index] for index in (program.inputs if side == "input" else program.outputs)]
    return tuple(
        Port(
            slot.tensor.dtype,
            slot.shape,
            slot.dim_order,
            *map(program.constants.get, (f"{side}{n}_scale", f"{side}{n}_zp")),
        )
        for n, slot in enumerate(values)
        if isinstance(slot, Slot)
    )


def signature(program: Program, call: Call) -> tuple[Any, ...]:
    """The same for two calls that differ only in their tensors' contents."""

    def of(held: Any) -> Any:
        if isinstance(held, Slot):
            return held.dtype, held.shape, held.dim_order
        return (held.kind, len(held.items) if held.indices else held.items) if isinstance(held, Items) else repr(held)

    return call.op, *(of(program.values[index]) for index in program.reached(call.args))


def _trials(program: Program, calls: Sequence[Call], runtime: Runtime) -> Iterator[Trial]:
    computed = {call.args[-1] for call in calls if isinstance(program.values[call.args[-1]], int | float)}
    known: dict[tuple[Any, ...], Trial] = {}
    for call in calls:
        if (key := signature(program, call)) not in known:
            known[key] = _trial(program, call, runtime, computed)
        yield known[key]


def _trial(program: Program, call: Call, runtime: Runtime, computed: set[int]) -> Trial:
    used = list(program.reached(call.args))
    slots = {index: slot for index in used if isinstance(slot := program.values[index], Slot)}
    if any(slot.dtype is None for slot in slots.values()):
        return Trial(call.op, "not-run", "It has a tensor of a type that this tool cannot fill.")
    if sum(slot.tensor.bytes for slot in slots.values()) > MAX_STEP_BYTES:
        return Trial(call.op, "not-run", "Its tensors are over the limit of 1 GB.")
    try:
        if library_of(call.op) and not runtime.has(call.op):
            return Trial(call.op, "not-run", "A device has this kernel, but the runtime on this computer lacks it.")
        # Zeros are valid as indices, and ones as divisors. A refusal counts only if it is of both.
        for value in (0, 1):
            try:
                runtime.run(call, program.values, {index: slot.filled(value) for index, slot in slots.items()})
                return Trial(call.op, "ran")
            except Refused as error:
                words = str(error)
    except Unavailable as error:
        return Trial(call.op, "not-run", f"{error}.")
    if runtime.has(call.op) and (computed.intersection(used) or not all(slot.fixed for slot in slots.values())):
        return Trial(call.op, "not-run", "Its sizes or arguments are only known while the program runs.")
    return Trial(call.op, "refused", words)


def _kernel_findings(trials: Sequence[Trial], sources: Sequence[CpuOp | None]) -> Iterator[Finding]:
    troubled: dict[str, list[tuple[Trial, CpuOp | None]]] = defaultdict(list)
    for trial, source in zip(trials, sources, strict=True):
        if trial.state == "refused" or library_of(trial.op) is None:
            troubled[trial.op].append((trial, source))
    for op, found in troubled.items():
        trial, source = found[0]
        places = some_of([source.where for _, source in found if source and source.path])
        origin = f" It comes from {places}." if places else ""
        said = f" ExecuTorch's runtime says: “{trial.words}”" if trial.state == "refused" else ""
        module = source.module if source else None
        if library_of(op) is None:
            problem = "This .pte will not run on a stock ExecuTorch runtime: neither the portable nor the Cortex-M "
            problem += f"kernels include `{op}`.{origin} Replace the operator, or write its kernel."
            yield Finding("missing-kernel", "error", problem + said, module)
        else:
            problem = f"This .pte will not run: the CPU's kernel for `{op}` exists, but refuses these sizes, types or "
            problem += f"settings.{origin} Write that step with other operators, or try a target that can delegate it."
            yield Finding("kernel-refused", "error", problem + said, module)
    skipped: dict[str, list[str]] = defaultdict(list)
    for trial in trials:
        if trial.state == "not-run" and trial.op not in troubled:
            skipped[trial.words].append(f"`{trial.op}`")
    for why, ops in skipped.items():
        yield Finding("not-checked", "warning", f"{some_of(ops)} was not run. {why} Try it on an FVP or a board.")


def _interface_findings(program: Program, report: Report | None) -> Iterator[Finding]:
    steps = [step for step in report.steps if step.kind == "npu"] if report else []
    for index, call in enumerate(call for call in program.calls if call.delegate):
        assert call.delegate
        slots = [slot for i in call.args if isinstance(slot := program.values[i], Slot)]
        compiled = payload.read(call.delegate.payload, f"The payload of region {index + 1}")
        yield from interfaces.mismatches(index + 1, slots, compiled, steps[index].exits if steps else None)
