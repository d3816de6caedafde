"""What Vela compiled for one region, read from the bytes that the NPU's driver is given.

They are a row of blocks. Each has a name of 16 bytes, a length, padding to 32 bytes, and then its data,
padded to a multiple of 16. ExecuTorch writes them in backends/arm/arm_vela.py.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..core.errors import LabError
from ..ethos_u.decoding import Decoded, decode
from ..ethos_u.execution import Npu
from ..ethos_u.operations import Span

BACKEND = "EthosUBackend"
_BLOCK = struct.Struct("<16sIB11x")
_PORT = struct.Struct("<6i3i")  # a shape, the bytes in an element, an offset and a memory region


@dataclass(frozen=True)
class RegionTensor:
    """An input or an output of a region, as the NPU meets it."""

    elements: int
    width: int
    address: int
    memory: int

    @property
    def span(self) -> Span:
        return Span(self.memory, self.address, self.elements * self.width)


@dataclass(frozen=True)
class Payload:
    commands: bytes | None = field(repr=False)  # None if they are kept outside the .pte
    constants: bytes | None = field(repr=False)  # weights, scales and tables
    scratch_bytes: int
    inputs: tuple[RegionTensor, ...]
    outputs: tuple[RegionTensor, ...]

    @property
    def command_bytes(self) -> int | None:
        return None if self.commands is None else len(self.commands)

    @property
    def weight_bytes(self) -> int | None:
        return None if self.constants is None else len(self.constants)

    def decoded(self, region: str) -> Decoded:
        """`region` names it in errors."""
        return decode(_inside(self.commands, "commands", region), region)

    def npu(self, region: str) -> Npu:
        inputs, outputs = ([tensor.span for tensor in side] for side in (self.inputs, self.outputs))
        return Npu(
            self.decoded(region), _inside(self.constants, "weights", region), self.scratch_bytes, inputs, outputs
        )


def _inside(block: bytes | None, what: str, region: str) -> bytes:
    if block is None:
        raise LabError(f"The {what} of {region} are kept outside the .pte, in a .ptd file. Build it with them inside.")
    return block


def read(data: bytes, name: str = "A region's payload") -> Payload:
    try:
        blocks = _blocks(data)
        (scratch,) = struct.unpack("<I", blocks["scratch_size"] or b"")
        inputs, outputs = _ports(blocks["inputs"]), _ports(blocks["outputs"])
        return Payload(blocks["cmd_data"], blocks["weight_data"], scratch, inputs, outputs)
    except (struct.error, KeyError, ValueError) as error:
        problem = f"it has no block {error}" if isinstance(error, KeyError) else error
        raise LabError(
            f"{name} is damaged, or was written by a much older ExecuTorch ({problem}). Build the program again."
        ) from error


def from_vela(arrays: Mapping[str, np.ndarray]) -> Payload:
    """The same, from Vela's own output, before ExecuTorch has packed it into blocks."""

    def tensors(side: str) -> tuple[RegionTensor, ...]:
        columns = (arrays[f"{side}_{name}"].tolist() for name in ("shape", "elem_size", "offset", "region"))
        return tuple(RegionTensor(math.prod(shape), *rest) for shape, *rest in zip(*columns, strict=True))

    commands, constants = arrays["cmd_data"].tobytes(), arrays["weight_data"].tobytes()
    return Payload(commands, constants, int(arrays["scratch_shape"][0]), tensors("input"), tensors("output"))


def _blocks(data: bytes) -> dict[str, bytes | None]:
    blocks: dict[str, bytes | None] = {}
    at = 0
    while "vela_end_stream" not in blocks:
        name, size, external = _BLOCK.unpack_from(data, at)
        if not blocks and name.rstrip(b"\0") != b"vela_bin_stream":
            raise ValueError("it does not start as Vela's stream does")
        at += _BLOCK.size
        blocks[name.rstrip(b"\0").decode("ascii")] = None if external else data[at : at + size]
        at += size + -size % 16
    return blocks


def _ports(block: bytes | None) -> tuple[RegionTensor, ...]:
    (count,) = struct.unpack_from("<i", block := block or b"")
    rows = list(_PORT.iter_unpack(block[4:])) if block[4:] else []
    if len(rows) != count or any(min(row[:7]) < 0 for row in rows):
        raise ValueError("its list of tensors is impossible")
    return tuple(RegionTensor(math.prod(row[:6]), *row[6:]) for row in rows)
