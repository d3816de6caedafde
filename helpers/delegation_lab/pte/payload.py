"""What Vela compiled for one region, read from the bytes that the NPU's driver is given.

They are a row of blocks. Each has a name of 16 bytes, a length, padding to 32 bytes, and then its data,
padded to a multiple of 16. ExecuTorch writes them in backends/arm/arm_vela.py.
"""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass

from ..support.errors import LabError

BACKEND = "EthosUBackend"
_BLOCK = struct.Struct("<16sIB11x")
_PORT = struct.Struct("<6i3i")  # a shape, the bytes in an element, an offset and a memory region


@dataclass(frozen=True)
class RegionTensor:
    elements: int
    width: int


@dataclass(frozen=True)
class Payload:
    command_bytes: int | None  # None if they are kept outside the .pte
    weight_bytes: int | None
    scratch_bytes: int
    inputs: tuple[RegionTensor, ...]
    outputs: tuple[RegionTensor, ...]


def read(data: bytes, name: str = "A region's payload") -> Payload:
    try:
        blocks = _blocks(data)
        commands, weights = blocks["cmd_data"], blocks["weight_data"]
        (scratch,) = struct.unpack("<I", blocks["scratch_size"] or b"")
        sizes = (None if block is None else len(block) for block in (commands, weights))
        return Payload(next(sizes), next(sizes), scratch, _ports(blocks["inputs"]), _ports(blocks["outputs"]))
    except (struct.error, KeyError, ValueError) as error:
        problem = f"it has no block {error}" if isinstance(error, KeyError) else error
        raise LabError(
            f"{name} is damaged, or was written by a much older ExecuTorch ({problem}). Build the program again."
        ) from error


def _blocks(data: bytes) -> dict[str, memoryview | None]:
    blocks: dict[str, memoryview | None] = {}
    at = 0
    while "vela_end_stream" not in blocks:
        name, size, external = _BLOCK.unpack_from(data, at)
        if not blocks and name.rstrip(b"\0") != b"vela_bin_stream":
            raise ValueError("it does not start as Vela's stream does")
        at += _BLOCK.size
        blocks[name.rstrip(b"\0").decode("ascii")] = None if external else memoryview(data)[at : at + size]
        at += size + -size % 16
    return blocks


def _ports(block: memoryview | None) -> tuple[RegionTensor, ...]:
    (count,) = struct.unpack_from("<i", block := block or memoryview(b""))
    rows = list(_PORT.iter_unpack(block[4:])) if block[4:] else []
    if len(rows) != count or any(min(row[:7]) < 0 for row in rows):
        raise ValueError("its list of tensors is impossible")
    return tuple(RegionTensor(math.prod(row[:6]), row[6]) for row in rows)
