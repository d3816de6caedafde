"""From a region's commands to its operations: keep track of the registers, and read them at each "go"."""

from __future__ import annotations

from dataclasses import dataclass

from . import stream
from .errors import DamagedStream, Impossible, NotKnown
from .operations import Operation, Unknown
from .registers import Registers
from .stream import Chip, Command
from .u55 import U55
from .u85 import U85

# These keep the NPU's units in step with each other. With one operation at a time, there is nothing to wait for.
_ABOUT_TIME = ("OP_DMA_WAIT", "OP_KERNEL_WAIT", "OP_IRQ", "OP_PMU_MASK")


@dataclass(frozen=True)
class Decoded:
    region: str  # its name, for errors
    chip: Chip
    operations: tuple[Operation, ...]
    end: int  # the offset of the command that stops the NPU


def decode(data: bytes, region: str) -> Decoded:
    chip, commands = stream.read(data, region)
    registers = U85(chip) if chip.family == "u85" else U55(chip)
    operations: list[Operation] = []
    for command in commands:
        if command.name == "OP_STOP":
            return Decoded(region, chip, tuple(operations), command.offset)
        if command.name is None:
            operations.append(Unknown(command.offset, f"the opcode {command.opcode:#06x}"))
        elif command.name.startswith("SET_"):
            registers.set(command.name.removeprefix("SET_"), command.fields)
        elif command.name not in _ABOUT_TIME:
            operations.append(_operation(registers, command, region))
    last = commands[-1].offset if commands else None
    raise DamagedStream(region, last, "the stream is cut short there, with no command to stop the NPU")


def operations_if_readable(data: bytes | None) -> tuple[Operation, ...] | None:
    """For figures that a report can do without. Commands that cannot be decoded get a finding of their own."""
    try:
        return None if data is None else decode(data, "a region").operations
    except DamagedStream:
        return None


def _operation(registers: Registers, command: Command, region: str) -> Operation:
    try:
        return registers.operation(command)
    except NotKnown as error:
        return Unknown(command.offset, str(error))
    except Impossible as error:
        raise DamagedStream(region, command.offset, error) from error
