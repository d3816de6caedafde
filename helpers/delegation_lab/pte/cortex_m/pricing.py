"""The price of each step of a program: the instructions that our kernel takes on its real shapes and arguments."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import unicorn

from ...core.results.program import Description, RuntimeTrial, TimedStep, kind_of_work
from ..judging import signature, sources_of
from ..program import Call, JumpUnless, Program, Slot, resolved
from . import (
    line_steps,  # noqa: F401 - importing them lists their operators in STEPS
    window_steps,  # noqa: F401 - importing them lists their operators in STEPS
)
from .cpu import STEPS, Cpu, Unpriced
from .elementwise_steps import NEEDS_POSITIVE
from .machine import Machine, OutOfMemory, TooLong
from .moving_steps import INDEXING

_BOOKKEEPING = "executorch_prim."  # renames a tensor, or computes a size


def timeline(
    program: Program, elf: bytes, trials: Sequence[RuntimeTrial], description: Description | None = None
) -> Iterator[TimedStep]:
    """The steps in order, without cycles or times. `trials` has one item for each kernel call."""
    machine, kernels = Machine(elf), [call for call in program.calls if call.delegate is None]
    about = iter(zip(trials, sources_of(kernels, description), strict=True))
    known: dict[tuple[Any, ...], tuple[int | None, bool]] = {}
    regions, conditional = 0, _conditional(program)
    for at, call in enumerate(program.instructions):
        if not isinstance(call, Call):
            continue
        if call.delegate:
            regions += 1
            yield TimedStep("npu", f"region {regions}", conditional=at in conditional)
            continue
        trial, source = next(about)
        if call.op.startswith(_BOOKKEEPING):
            continue
        if (key := signature(program, call)) not in known:
            known[key] = price(machine, call.op, [resolved(program.values, index) for index in call.args[:-1]])
        yield TimedStep(
            "boundary" if kind_of_work(call.op) == "boundary" else "model",
            call.op,
            source.module if source else None,
            instructions=known[key][0],
            scaled=known[key][1],
            hypothetical=trial.state == "refused" or bool(source and not source.kernel_available),
            conditional=at in conditional,
        )


def price(machine: Machine, op: str, args: Sequence[Any], sampling: bool = True) -> tuple[int | None, bool]:
    """The instructions, or None if we have no kernel; and whether they were scaled from a sample."""
    machine.used, cpu = 0, Cpu(machine, sampling)

    def made(given: Any) -> Any:
        if isinstance(given, list):
            return [made(item) for item in given]
        return _filled(machine, op, given) if isinstance(given, Slot) else given

    try:
        if op not in STEPS:
            raise Unpriced
        STEPS[op](cpu, *map(made, args))
    except (Unpriced, OutOfMemory, TooLong):
        return None, False
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, unicorn.UcError):
        return None, False  # arguments that the operator cannot have, as in a damaged or foreign program
    return cpu.instructions, cpu.scaled


def _filled(machine: Machine, op: str, slot: Slot) -> np.ndarray:
    """Seeded values. The emulator has no cache, so the order in memory matters only to a step that changes it."""
    if slot.dtype is None or not slot.fixed:
        raise Unpriced
    if not op.startswith("dim_order_ops."):
        slot = dataclasses.replace(slot, dim_order=tuple(range(len(slot.shape))))
    memory = machine.empty((slot.elements,), slot.dtype)
    values: np.ndarray = np.random.default_rng(0).standard_normal(4099)
    if memory.dtype.kind == "f":
        values = np.abs(values) if op.startswith(NEEDS_POSITIVE) else values
    elif memory.dtype == bool:
        values = values > 0
    else:
        values = np.zeros_like(values) if op.startswith(INDEXING) else 1 + np.abs(values * 30)
    memory[:] = np.resize(values.astype(memory.dtype), memory.size)
    return slot.view(memory)


def _conditional(program: Program) -> set[int]:
    """The instructions inside a branch or a loop, which one inference may run any number of times."""
    jumps = ((at, step.destination) for at, step in enumerate(program.instructions) if isinstance(step, JumpUnless))
    return {inside for jump in jumps for inside in range(max(min(jump), 0), min(max(jump), len(program.instructions)))}
