"""Comparing each delegate call with what Vela compiled for it. Nothing in the toolchain does."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..core.results.findings import Finding
from ..core.results.program import Exit
from ..core.words import counted
from .payload import Payload, RegionTensor
from .program import Slot

ID = "interface-mismatch"
_REPORT_IT = "Write that part of the model another way, and report it to ExecuTorch."


def mismatches(
    number: int, slots: Sequence[Slot], compiled: Payload, exits: Sequence[Exit] | None
) -> Iterator[Finding]:
    """`slots` are the call's inputs, then its outputs. `exits` describes the outputs, if the source is known."""
    inputs = len(compiled.inputs) if exits is None else len(slots) - len(exits)
    given, taken = slots[:inputs], slots[inputs:]
    if len(given) != len(compiled.inputs):
        problem = (
            f"Region {number} is given {counted(len(given), 'input')}, but Vela compiled it for {len(compiled.inputs)}"
        )
        source = next((end for end in exits or () if end.path), None)
        problem += (
            f", so a device would put them in the wrong places.{f' It ends with {source.where}.' if source else ''}"
        )
        cause = "The usual cause is a tensor that is read only for its shape, as by `zeros_like`. Use `torch.zeros`."
        yield Finding(ID, "error", f"{problem} {cause}", source.module if source else None)
    else:
        for index, (slot, port) in enumerate(zip(given, compiled.inputs, strict=True), 1):
            if not _fits(slot, port):
                problem = f"Input {index} of region {number} is {slot.tensor}, but the NPU reads {_described(port)}"
                yield Finding(ID, "error", f"{problem}. {_remedy(slot)}")
    if len(taken) != len(compiled.outputs):
        yield _lost_outputs(number, taken, compiled, exits or ())
        return
    for index, (slot, port) in enumerate(zip(taken, compiled.outputs, strict=True)):
        if not _fits(slot, port):
            source = exits[index] if exits else None
            problem = f"The program reads output {index + 1} of region {number} as {slot.tensor}"
            problem += f", but the NPU writes {_described(port)}, so a device would get other numbers or an error."
            problem += f" It comes from {source.where}." if source and source.path else ""
            yield Finding(ID, "error", f"{problem} {_remedy(slot)}", source.module if source else None)


def _lost_outputs(number: int, taken: Sequence[Slot], compiled: Payload, exits: Sequence[Exit]) -> Finding:
    problem = f"The program expects {counted(len(taken), 'output')} from region {number}, but Vela compiled "
    problem += f"{len(compiled.outputs)}, so a device would not compute them all."
    remedy = "Where such a result `y` is returned or passed on, write `y * 1.0` instead; `y.clone()` does not help."
    if lost := [source for source in exits if source.read_inside]:
        places = ", ".join(dict.fromkeys(source.where for source in lost))
        cause = f"Vela drops an output if the same region also reads it. Here, that is the result of {places}."
        return Finding(ID, "error", f"{problem} {cause} {remedy}", lost[0].module)
    cause = "The usual cause is an output that its own region also reads, which Vela drops."
    return Finding(ID, "error", f"{problem} {cause} {remedy}", exits[0].module if exits else None)


def _fits(slot: Slot, port: RegionTensor) -> bool:
    return slot.elements == port.elements and slot.width in (port.width, 0) and "float" not in (slot.dtype or "")


def _described(port: RegionTensor) -> str:
    return f"{port.elements:,} {'integers' if port.width == 4 else 'values'} of {counted(port.width, 'byte')}"


def _remedy(slot: Slot) -> str:
    if slot.dtype == "int64":
        return "TOSA has no int64, and computes it as int32. Keep the indices in int32, or make them outside the model."
    if slot.dtype == "float32":
        cause = "The NPU's backend takes no floats. The usual cause is a `split` or `chunk` of which one part goes to "
        cause += "the CPU and another stays."
        return f"{cause} Take the parts as slices instead, as in `y[:, :2]` and `y[:, 2:]`."
    return _REPORT_IT
