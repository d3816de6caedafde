"""What is wrong with the regions' commands. It depends on the target, so each point of a sweep is judged anew."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing

from ..core.results.findings import NOT_CHECKED, Finding
from ..core.results.regions import Region
from ..ethos_u.counting import writes_to_constants
from ..ethos_u.decoding import Decoded
from ..ethos_u.errors import DamagedStream, WrongWeights, cannot_be_run
from ..ethos_u.execution import MAX_MEMORY_BYTES
from ..ethos_u.operations import TABLES, TABLES_BYTES, Convolution, Transfer, Unknown
from ..ethos_u.rehearsal import Fault, Rehearsal
from ..ethos_u.stream import Chip
from ..ethos_u.weights import StandardFormat
from . import payload
from .payload import Payload
from .program import Program

ID = "bad-commands"
_SEPARATE_THEM = (
    "Run `delegation-lab repair` on the model, or give that activation `torch.maximum(x, x)` in place of its input "
    "`x`. That changes no value, and keeps the two steps apart."
)


def of_program(program: Program, regions: Sequence[Region] | None = None) -> tuple[Finding, ...]:
    """`regions` are Vela's reports on the same program. They name the layers, and hold the errors in Vela's log."""
    delegates = [call.delegate for call in program.calls if call.delegate]
    payloads = [payload.read(one.payload, f"The payload of region {n}") for n, one in enumerate(delegates, 1)]
    memory_mode = delegates[0].vela_flags.get("--memory-mode") if delegates else None
    return of_payloads(payloads, memory_mode, regions)


def of_payloads(
    payloads: Sequence[Payload], memory_mode: str | None, regions: Sequence[Region] | None
) -> tuple[Finding, ...]:
    findings: list[Finding] = []
    with closing(StandardFormat()) as decoder:  # it is slow to start, so the regions share it
        for index, compiled in enumerate(payloads):
            name, region = f"region {index + 1}", regions[index] if regions else None
            own = list(_of_region(name, compiled, memory_mode, region, decoder))
            if region and region.vela_errors and not any(finding.id == ID for finding in own):
                own.append(_logged_error(name, region))
            findings += own
    return tuple(findings)


def _of_region(
    name: str, compiled: Payload, memory_mode: str | None, region: Region | None, decoder: StandardFormat
) -> Iterator[Finding]:
    if compiled.commands is None:
        yield _not_checked(name, "they are kept outside the .pte")
        return
    try:
        decoded = compiled.decoded(name)
    except DamagedStream as error:
        yield _bad_commands(error.fact, None, _unknown_cause(region is not None), region)
        return
    yield from _writes_to_constants(decoded, memory_mode)
    if compiled.constants is None:
        yield _not_checked(name, "their weights are kept outside the .pte")
    elif compiled.scratch_bytes > MAX_MEMORY_BYTES:
        yield _not_checked(name, "their scratch is over this tool's limit of 1 GB")
    else:
        tensors = [tensor.span for tensor in (*compiled.inputs, *compiled.outputs)]
        rehearsal = Rehearsal(decoded, compiled.constants, compiled.scratch_bytes, tensors, decoder)
        yield from _rehearsed(rehearsal, decoded, region)
        if unknown := next((one for one in decoded.operations if isinstance(one, Unknown)), None):
            yield _not_checked(name, f"the one at {unknown.offset:#06x} is {unknown.what}, which this tool cannot run")


def _rehearsed(rehearsal: Rehearsal, decoded: Decoded, region: Region | None) -> Iterator[Finding]:
    """The first fault of each module. With no source there are no modules, so only the region's first."""
    reported: set[str | None] = set()
    for fault in rehearsal.faults():
        offset = fault.operation.offset if fault.operation else None
        module = region.module_at(offset) if region and offset is not None else None
        if module not in reported:
            reported.add(module)
            remedy = _cause(fault, decoded.chip, from_a_build=region is not None)
            yield _bad_commands(cannot_be_run(decoded.region, offset, fault.problem), module, remedy, region)
        if region is None:
            return


def _bad_commands(fact: str, module: str | None, remedy: str, region: Region | None) -> Finding:
    place = f" It is in or next to `{module}`." if module else ""
    logged = f" Vela's own log says: “{region.vela_errors[0]}”." if region and region.vela_errors else ""
    return Finding(ID, "error", f"{fact}{place}{logged} {remedy}", module)


def _logged_error(name: str, region: Region) -> Finding:
    fact = f"Vela met an error in {name}, but still wrote its commands."
    return _bad_commands(fact, None, _unknown_cause(from_a_build=True), region)


def _not_checked(name: str, reason: str) -> Finding:
    message = f"The commands of {name} were not all checked, because {reason}. Try an FVP or a board."
    return Finding(NOT_CHECKED, "warning", message)


def _writes_to_constants(decoded: Decoded, memory_mode: str | None) -> Iterator[Finding]:
    """A U55 or U65 transposes in two passes. For a constant, Vela keeps the first one's result among the constants."""
    if write := next(filter(writes_to_constants, decoded.operations), None):
        yield Finding(
            "writes-constants",
            "warning" if memory_mode == "Sram_Only" else "error",
            f"In {decoded.region}, the command at {write.offset:#06x} writes among the program's constants. That works "
            "only if they are in SRAM, and not in flash. On a U55 or U65, Vela does this when it transposes a constant "
            "that has channels, height and width. Keep such a constant channels-last, and add it or join it on there: "
            "`(y.permute(0, 2, 3, 1) + constant).permute(0, 3, 1, 2)`. To join zeros on, write `F.pad`.",
        )


def _cause(fault: Fault, chip: Chip, from_a_build: bool) -> str:
    known = _known_cause(fault, chip)
    if known is None:
        return _unknown_cause(from_a_build)
    doubt = "" if from_a_build else ", unless the file has changed since it was built"
    return f"This looks like a known fault in Vela{doubt}. {known} {_SEPARATE_THEM}"


def _known_cause(fault: Fault, chip: Chip) -> str | None:
    """In words, if it looks like one of the faults in Vela that docs/running.md describes."""
    operation = fault.operation
    place = operation.destination if isinstance(operation, Transfer) else None
    past_the_tables = place and place.memory == TABLES and place.address >= TABLES_BYTES
    if past_the_tables and chip.family == "u55" and chip.macs <= 64:
        return (
            "On a U55-32 or U55-64, Vela misplaces the look-up table of an activation, such as a sigmoid, when it "
            "merges that activation with a transpose."
        )
    merged = isinstance(operation, Convolution) and operation.output.transposed
    if merged and isinstance(fault.problem, WrongWeights):
        return (
            "On a U85, Vela encodes a convolution for the wrong number of channels when it merges it with a "
            "transpose, an activation such as a sigmoid or a ReLU, and a `cat`."
        )
    return None


def _unknown_cause(from_a_build: bool) -> str:
    if from_a_build:
        return (
            "This tool knows no way to avoid it. Try another target or memory mode, or write that part of the model "
            "another way. To report it to Arm, send that region's region.tosa and vela.log."
        )
    return (
        "Either the compiler wrote them so, or the file has changed since. Compare it with the original, or build the "
        "model with `delegation-lab lower`, which names the layer."
    )
