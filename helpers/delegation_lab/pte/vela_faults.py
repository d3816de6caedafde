"""The cause and the remedy for commands that cannot be right. docs/running.md describes the known faults."""

from __future__ import annotations

from ..ethos_u.errors import WrongWeights
from ..ethos_u.operations import TABLES, TABLES_BYTES, Convolution, Transfer
from ..ethos_u.rehearsal import Fault
from ..ethos_u.stream import Chip

_SEPARATE_THEM = (
    "Run `delegation-lab repair` on the model, or give that activation `torch.maximum(x, x)` in place of its input "
    "`x`. That changes no value, and keeps the two steps apart."
)


def known_cause(fault: Fault, chip: Chip) -> str | None:
    """In words, with the remedy, if it looks like one of the faults that we have met in Vela."""
    operation = fault.operation
    place = operation.destination if isinstance(operation, Transfer) else None
    past_the_tables = place and place.memory == TABLES and place.address >= TABLES_BYTES
    if past_the_tables and chip.family == "u55" and chip.macs <= 64:
        return (
            "This is a known fault in Vela. On a U55-32 or U55-64, it misplaces the look-up table of an activation, "
            f"such as a sigmoid, when it merges that activation with a transpose. {_SEPARATE_THEM}"
        )
    merged = isinstance(operation, Convolution) and operation.output.table and operation.output.transposed
    if merged and isinstance(fault.problem, WrongWeights):
        return (
            "This is a known fault in Vela. On a U85, it encodes a convolution for the wrong number of channels when "
            f"it merges it with a transpose, an activation such as a sigmoid, and a `cat`. {_SEPARATE_THEM}"
        )
    return None


def unknown_cause(from_a_build: bool) -> str:
    if from_a_build:
        return (
            "This tool knows no way to avoid it. Try another target or memory mode, or write that part of the model "
            "another way. To report it to Arm, send that region's region.tosa and vela.log."
        )
    return (
        "Either the compiler wrote them so, or the file has changed since. Compare it with the original, or build the "
        "model with `delegation-lab lower`, which names the layer."
    )
