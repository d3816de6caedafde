"""Will this program run? Judged from its packaged bytes, as a device would meet them."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..core.results.findings import NOT_CHECKED, Finding
from ..core.results.program import CpuOp, Description, Port, RuntimeTrial
from ..core.words import some_of
from ..toolchain.kernels import library_of
from . import interfaces, payload, refusals
from .program import Call, Items, Program, Slot
from .runtime import Refused, Runtime, Unavailable

MAX_STEP_BYTES = 1_000_000_000
_REPLACE_IT = "Replace the operator, or write its kernel."
_FOURIER = (
    "Cut the model after this transform and its magnitude, and compute those in the application. Or, for "
    "`stft(...).abs()`, let `repair` write it as a convolution."
)


@dataclass(frozen=True)
class Judgement:
    trials: tuple[RuntimeTrial, ...]
    findings: tuple[Finding, ...]


def judge(program: Program, runtime: Runtime, description: Description | None = None) -> Judgement:
    """`description` is of the same program, and lets a finding name the user's module."""
    calls = [call for call in program.calls if call.delegate is None]
    sources, trials = sources_of(calls, description), list(_trials(program, calls, runtime))
    named = [dataclasses.replace(t, module=op.module) if op else t for t, op in zip(trials, sources, strict=True)]
    findings = [
        *_kernel_findings(trials, sources),
        *_untried(trials, runtime),
        *_interface_findings(program, description),
    ]
    return Judgement(tuple(named), tuple(findings))


def sources_of(calls: Sequence[Call], description: Description | None) -> list[CpuOp | None]:
    """The graph's operator behind each kernel call. Both are in execution order."""
    waiting: dict[str, list[CpuOp]] = defaultdict(list)
    for op in reversed(description.cpu_ops if description else ()):
        waiting[op.op].append(op)
    return [waiting[call.op].pop() if waiting[call.op] else None for call in calls]


def could_not_ask(ops: Sequence[str], why: str) -> Finding:
    """For steps that ExecuTorch's runtime was not there to run."""
    return Finding(
        NOT_CHECKED,
        "error",
        f"Whether a device can run {some_of([f'`{op}`' for op in ops])} could not be checked. {why} That says nothing "
        "of the program, and this result is not cached. Try again, or run `delegation-lab doctor`.",
    )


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


def _trials(program: Program, calls: Sequence[Call], runtime: Runtime) -> Iterator[RuntimeTrial]:
    computed = {call.args[-1] for call in calls if isinstance(program.values[call.args[-1]], int | float)}
    known: dict[tuple[Any, ...], RuntimeTrial] = {}
    for call in calls:
        if (key := signature(program, call)) not in known:
            known[key] = _trial(program, call, runtime, computed)
        yield known[key]


def _trial(program: Program, call: Call, runtime: Runtime, computed: set[int]) -> RuntimeTrial:
    used = list(program.reached(call.args))
    slots = {index: slot for index in used if isinstance(slot := program.values[index], Slot)}
    if any(slot.dtype is None for slot in slots.values()):
        return RuntimeTrial(call.op, "not-run", "It has a tensor of a type that this tool cannot fill.")
    if sum(slot.tensor.bytes for slot in slots.values()) > MAX_STEP_BYTES:
        return RuntimeTrial(call.op, "not-run", "Its tensors are over the limit of 1 GB.")
    try:
        if library_of(call.op) and not runtime.has(call.op):
            return RuntimeTrial(
                call.op, "not-run", "A device has this kernel, but the runtime on this computer lacks it."
            )
        # Zeros are valid as indices, and ones as divisors. A refusal counts only if it is of both.
        for value in (0, 1):
            try:
                runtime.run(call, program.values, {index: slot.filled(value) for index, slot in slots.items()})
                return RuntimeTrial(call.op, "ran")
            except Refused as error:
                words = str(error)
        has_kernel = runtime.has(call.op)
    except Unavailable as error:
        return RuntimeTrial(call.op, "not-run", str(error))
    if has_kernel and (computed.intersection(used) or not all(slot.fixed for slot in slots.values())):
        return RuntimeTrial(call.op, "not-run", "Its sizes or arguments are only known while the program runs.")
    return RuntimeTrial(call.op, "refused", words)


def _kernel_findings(trials: Sequence[RuntimeTrial], sources: Sequence[CpuOp | None]) -> Iterator[Finding]:
    troubled: dict[str, list[tuple[RuntimeTrial, CpuOp | None]]] = defaultdict(list)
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
            problem += f"kernels include `{op}`.{origin} {_FOURIER if '._fft_' in op else _REPLACE_IT}"
            yield Finding("missing-kernel", "error", problem + said, module)
        else:
            problem = f"This .pte will not run: the CPU's kernel for `{op}` exists, but refuses these sizes, types or "
            problem += f"settings.{origin} Write that step with other operators, or try a target that can delegate it."
            yield Finding("kernel-refused", "error", problem + said, module)


def _untried(trials: Sequence[RuntimeTrial], runtime: Runtime) -> Iterator[Finding]:
    skipped: dict[str, list[str]] = defaultdict(list)
    refused = {trial.op for trial in trials if trial.state == "refused"}
    for trial in trials:
        if trial.state == "not-run":
            skipped[trial.words].append(trial.op)
    for why, ops in skipped.items():
        if why in runtime.failures:
            yield could_not_ask(ops, why)
        elif names := [f"`{op}`" for op in ops if library_of(op) and op not in refused]:  # the rest have an error
            yield Finding(NOT_CHECKED, "warning", f"{some_of(names)} was not run. {why} Try it on an FVP or a board.")


def _interface_findings(program: Program, description: Description | None) -> Iterator[Finding]:
    steps = [step for step in description.steps if step.kind == "npu"] if description else []
    for index, call in enumerate(call for call in program.calls if call.delegate):
        assert call.delegate
        slots = [slot for i in call.args if isinstance(slot := program.values[i], Slot)]
        compiled = payload.read(call.delegate.payload, f"The payload of region {index + 1}")
        yield from interfaces.mismatches(index + 1, slots, compiled, steps[index].exits if steps else None)
        yield from refusals.of_region(index + 1, call.delegate, compiled)
