"""A program cut down to one of its kernel calls, so that a runtime with no Ethos-U backend can run that call.

Every tensor, the results too, is stored as a constant. The runtime then computes in the program's own
bytes, and the worker that runs it needs no torch to hand tensors over.
"""

from __future__ import annotations

import functools
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np

from .program import DTYPES, HEADER, IDENTIFIER, Call, Items, Slot
from .schema import constant, table

_ALIGNMENT = 64
_SCALARS = {bool: "Bool", int: "Int", float: "Double", str: "String"}
_NUMBERS = {dtype: number for number, dtype in DTYPES.items()}
# The wheel has no Cortex-M kernels. Its own q/dq compute the same, and its dequantize takes one more argument.
STAND_INS = {
    "cortex_m.quantize_per_tensor.out": "quantized_decomposed.quantize_per_tensor.out",
    "cortex_m.dequantize_per_tensor.out": "quantized_decomposed.dequantize_per_tensor.out",
}

_Value = tuple[str, tuple[tuple[str, Any], ...]]  # its kind, and its fields


@dataclass(frozen=True)
class OneStep:
    pte: bytes
    offsets: dict[int, int]  # where in it each tensor lies, by its index in the whole program


def cut(call: Call, values: Sequence[Any], arrays: Mapping[int, np.ndarray]) -> OneStep:
    """`arrays` holds the contents of every tensor that the call takes or gives."""
    kept: list[_Value] = []
    new_index: dict[int, int] = {}
    offsets: dict[int, int] = {}
    segment = bytearray()

    def add(kind: str, **fields: Any) -> int:
        kept.append((kind, tuple(fields.items())))
        return len(kept) - 1

    def copy(index: int) -> int:
        if index in new_index or index < 0:
            return new_index.get(index, index)
        held = values[index]
        if isinstance(held, Slot):
            offsets[index] = len(segment)
            segment.extend(arrays[index].transpose(held.dim_order).tobytes())
            segment.extend(bytes(_ALIGNMENT - len(segment) % _ALIGNMENT))
            shape = {"sizes": tuple(held.shape), "dimOrder": tuple(held.dim_order)}
            made = add("Tensor", scalarType=_NUMBERS[str(held.dtype)], dataBufferIdx=len(offsets), **shape)
        elif isinstance(held, Items):
            made = add(held.kind, items=tuple(map(copy, held.items) if held.indices else held.items))
        else:
            kind = _SCALARS.get(type(held), "Null")
            made = add(kind, **({} if held is None else {f"{kind.lower()}Val": held}))
        new_index[index] = made
        return made

    args = [copy(index) for index in call.args]
    if call.op == "cortex_m.dequantize_per_tensor.out":
        args.insert(6, add("Null"))
    gives_a_number = isinstance(values[call.args[-1]], int | float)
    start = _all_but_the_tensors(
        call.op, tuple(kept), tuple(args), gives_a_number, tuple(offsets.values()), len(segment)
    )
    return OneStep(start + segment, {index: len(start) + offset for index, offset in offsets.items()})


@functools.lru_cache(maxsize=1024)  # packing it takes far longer than running a small step, and each input needs it
def _all_but_the_tensors(
    op: str, kept: tuple[_Value, ...], args: tuple[int, ...], gives_a_number: bool, offsets: tuple[int, ...], size: int
) -> bytes:
    values = [
        table("EValue", valType=constant("KernelTypes", kind), val=table(kind, **dict(fields))) for kind, fields in kept
    ]
    namespace, name, overload = (*STAND_INS.get(op, op).split(".", 2), "", "")[:3]
    kernel_call = table("KernelCall", opIndex=0, args=args)
    step = table("Instruction", instrArgsType=constant("InstructionArguments", "KernelCall"), instrArgs=kernel_call)
    plan = table(
        "ExecutionPlan",
        name="forward",
        values=values,
        inputs=[],
        outputs=[args[-1]] if gives_a_number else [],
        chains=[table("Chain", inputs=[], outputs=[], instructions=[step])],
        operators=[table("Operator", name=f"{namespace}::{name}", overload=overload)],
        delegates=[],
        nonConstBufferSizes=[0],
    )
    return _with_header(plan, offsets, size)


def _with_header(plan: Any, offsets: Sequence[int], segment_size: int) -> bytes:
    """The flatbuffer, with the header that says where the constants start, padded up to there."""
    program = table(
        "Program",
        executionPlan=[plan],
        segments=[table("DataSegment", offset=0, size=segment_size)],
        constantSegment=table("SubsegmentOffsets", segmentIndex=0, offsets=[0, *offsets]),  # index 0 is reserved
    )
    builder = flatbuffers.Builder()
    builder.Finish(program.Pack(builder), IDENTIFIER)
    body, layout = bytes(builder.Output()), struct.Struct("<4sIQQQ")
    size = len(body) + layout.size
    start = size + -size % _ALIGNMENT
    root = struct.pack("<I", struct.unpack_from("<I", body)[0] + layout.size)
    return (root + IDENTIFIER + layout.pack(HEADER, layout.size, size, start, segment_size) + body[8:]).ljust(
        start, b"\0"
    )
