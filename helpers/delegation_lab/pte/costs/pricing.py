"""The price of each step of a program: the instructions that ExecuTorch's kernel takes on its shapes and arguments."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ...core.results.program import COPIES, Description, RuntimeTrial, TimedStep, kind_of_work, short_name
from ..judging import sources_of
from ..program import Call, JumpUnless, Program, Slot, resolved
from .formulas import Work
from .kernels import KERNELS

FITTED = Path(__file__).with_name("fitted.json")
CALL = "call"  # what a step costs before it does any work
_BOOKKEEPING = "executorch_prim."  # renames a tensor, or computes a size


@dataclass(frozen=True)
class Rates:
    """Of one path through one kernel."""

    instructions: dict[str, float]  # for one of each thing that its formula counts
    dtypes: list[str]  # those that it was measured on


class Span(NamedTuple):
    least: float
    usual: float
    most: float


@dataclass(frozen=True)
class Fitted:
    kernels: dict[str, dict[str, Rates]]  # by operator, and then by path
    cycles_per_instruction: dict[str, Span]  # by `kind_of_kernel`
    npu: dict[str, Span]  # by family: the measured cycles over Vela's estimate


class Price(NamedTuple):
    instructions: int
    priced_as: str | None  # the kernel whose figures were used, if this one was not measured so


@functools.cache
def fitted() -> Fitted:
    return msgspec.json.decode(FITTED.read_bytes(), type=Fitted)


def kind_of_kernel(op: str) -> str:
    """On the boards, the Helium conversions took more cycles for each instruction than other kernels did."""
    return "conversion" if op.startswith("cortex_m.") and kind_of_work(op) == "boundary" else "other"


def timeline(
    program: Program, trials: Sequence[RuntimeTrial], description: Description | None = None
) -> Iterator[TimedStep]:
    """The steps in order, without the NPU's cycles or any times. `trials` has one item for each kernel call."""
    kernels = [call for call in program.calls if call.delegate is None]
    about = iter(zip(trials, sources_of(kernels, description), strict=True))
    regions, conditional = 0, _conditional(program)
    for at, call in enumerate(program.instructions):
        if not isinstance(call, Call):
            continue
        arguments = [resolved(program.values, index) for index in call.args]
        if call.delegate:
            regions += 1
            yield _cpu_step(COPIES, _price_of_copies(arguments), conditional=at in conditional)
            family = call.delegate.vela_flags.get("--accelerator-config", "").lower().rpartition("-")[0]
            span = fitted().npu.get(family)
            spread = span and (span.least, span.most)
            yield TimedStep("npu", f"region {regions}", conditional=at in conditional, spread=spread)
            continue
        trial, source = next(about)
        if not call.op.startswith(_BOOKKEEPING):
            yield _cpu_step(
                call.op,
                price(call.op, arguments),
                module=source.module if source else None,
                hypothetical=trial.state == "refused" or bool(source and not source.kernel_available),
                conditional=at in conditional,
            )


def price(op: str, arguments: Sequence[Any]) -> Price | None:
    """`arguments` are the operator's own, then its `out` tensors, then its result. None if no formula serves."""
    tensors = [given for argument in arguments for given in _tensors_in(argument)]
    if op not in KERNELS or not tensors or not all(tensor.dtype and tensor.fixed for tensor in tensors):
        return None
    result = (_tensors_in(arguments[-1]) or tensors[-1:])[0]
    try:
        work = KERNELS[op].formula(result, *arguments)
    except (ArithmeticError, AttributeError, LookupError, StopIteration, TypeError, ValueError):
        return None  # arguments that the operator cannot have, as in a damaged program
    measured = next(name for name in (op, *KERNELS[op].relatives) if work.path in fitted().kernels.get(name, ()))
    rates = fitted().kernels[measured][work.path]
    if "bytes" in work.counts or tensors[0].dtype in rates.dtypes:
        return Price(instructions(work, rates), None if measured == op else short_name(measured))
    return Price(instructions(work, rates), f"{short_name(measured)} on {rates.dtypes[0]}")


def instructions(work: Work, rates: Rates) -> int:
    """To three digits, which is more than the formulas can promise."""
    total = sum(rates.instructions.get(thing, 0) * count for thing, count in {CALL: 1, **work.counts}.items())
    return round(float(f"{total:.3g}"))


def _price_of_copies(arguments: Sequence[Any]) -> Price:
    """The backend copies each of a region's inputs into the NPU's memory, and each output out of it."""
    size = sum(tensor.tensor.bytes for argument in arguments for tensor in _tensors_in(argument))
    return Price(instructions(Work("copy", {"bytes": size}), fitted().kernels["aten.view_copy.out"]["copy"]), None)


def _cpu_step(op: str, found: Price | None, **about: Any) -> TimedStep:
    span = fitted().cycles_per_instruction[kind_of_kernel(op)]
    return TimedStep(
        "boundary" if op == COPIES or kind_of_work(op) == "boundary" else "model",
        op,
        instructions=found.instructions if found else None,
        priced_as=found.priced_as if found else None,
        cycles_per_instruction=span.usual,
        spread=(span.least / span.usual, span.most / span.usual),
        **about,
    )


def _tensors_in(argument: Any) -> list[Slot]:
    return [given for given in (argument if isinstance(argument, list) else [argument]) if isinstance(given, Slot)]


def _conditional(program: Program) -> set[int]:
    """The instructions inside a branch or a loop, which one inference may run any number of times."""
    jumps = ((at, step.destination) for at, step in enumerate(program.instructions) if isinstance(step, JumpUnless))
    return {inside for jump in jumps for inside in range(max(min(jump), 0), min(max(jump), len(program.instructions)))}
