"""From the bytes that the NPU's driver is given to single commands.

They are little-endian words: "COP1", then a few actions for the driver. One says which NPU the commands are for, and
the last holds the commands themselves.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from . import layouts
from .errors import DamagedStream

_CONFIGURATION, _COMMANDS, _NOTHING = 1, 2, 5  # the driver's actions
_MACS = {"u55": (32, 64, 128, 256), "u65": (256, 512), "u85": (128, 256, 512, 1024, 2048)}


@dataclass(frozen=True)
class Chip:
    family: str
    macs: int  # multiply-accumulates in one cycle
    cores: int  # each has a weight decoder, and so a weight stream, of its own

    def __str__(self) -> str:
        return f"ethos-{self.family}-{self.macs}"


@dataclass(frozen=True)
class Command:
    offset: int  # in bytes, from the first command
    opcode: int
    name: str | None  # None if the opcode is not one that we know
    fields: dict[str, int]


def read(data: bytes, region: str) -> tuple[Chip, list[Command]]:
    """`region` names the stream in errors."""
    if data[:4] not in (b"COP1", b"COP2"):
        raise DamagedStream(region, None, "they do not start as a command stream does")
    words = np.frombuffer(data, "<u4", len(data) // 4).tolist()
    if data[:4] == b"COP2":
        return _second_format(words, region)
    at, chip = 1, None
    while at + 1 < len(words):
        action = words[at] & 0xFF
        if action == _CONFIGURATION:
            chip = _chip(words[at + 1], region)
            at += 3
        elif action == _NOTHING:
            at += 1
        elif action == _COMMANDS and chip:
            length = (words[at] >> 8 & 0xFF) << 16 | words[at] >> 16
            return chip, list(_commands(words[at + 1 : at + 1 + length], length, chip, region))
        else:
            break
    raise DamagedStream(region, None, "their header is cut short, or is not one that a driver knows")


def _second_format(words: list[int], region: str) -> tuple[Chip, list[Command]]:
    """Vela writes this on request. It has one entry: some facts, each part with its length, and then the commands."""
    if len(words) < 11:
        raise DamagedStream(region, None, "their header is cut short")
    entry_bytes, facts_bytes, chip = words[5], words[6], _chip(words[10], region)
    first, length = 7 + facts_bytes // 4, (entry_bytes - 4 - facts_bytes) // 4
    return chip, list(_commands(words[first : first + length], length, chip, region))


def _chip(word: int, region: str) -> Chip:
    family = {0: "u55", 1: "u65", 2: "u85"}.get(word >> 28, "")
    macs = 1 << (word & 0xF)
    cores = 1 << (word >> 12 & 0b11) if family == "u85" else macs // 512 + 1
    if macs not in _MACS.get(family, ()) or cores > 4:
        raise DamagedStream(region, None, f"they are for an NPU that does not exist ({word:#010x})")
    return Chip(family, macs, cores)


def _commands(words: list[int], length: int, chip: Chip, region: str) -> Iterator[Command]:
    known = layouts.U85 if chip.family == "u85" else layouts.U55
    at = 0
    while at < length:
        size = 2 if at < len(words) and words[at] & layouts.TWO_WORDS else 1
        if at + size > len(words):
            raise DamagedStream(region, 4 * at, f"the stream is cut short there, after {len(words)} of {length} words")
        bits = words[at] | words[at + 1] << 32 if size == 2 else words[at]
        opcode = bits & 0xFFFF
        if layout := known.get(opcode):
            yield Command(4 * at, opcode, layout.name, _fields(bits, layout))
        else:
            yield Command(4 * at, opcode, None, {})
        at += size


def _fields(bits: int, layout: layouts.Layout) -> dict[str, int]:
    fields = {name: bits >> first & ((1 << width) - 1) for name, (first, width) in layout.fields.items()}
    if "high" in fields:  # the two parts of an address
        return {"value": fields["high"] << 32 | fields["low"]}
    return fields
