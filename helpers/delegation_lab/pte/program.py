"""A .pte as plain data: the values, and the instructions that a device steps through. No torch is needed."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.errors import LabError
from ..core.results.program import Tensor
from . import schema

IDENTIFIER, HEADER = b"ET12", b"eh00"
# By ExecuTorch's number for each. NumPy lacks the rest, so a step that uses one of those is not run.
DTYPES = {0: "uint8", 1: "int8", 2: "int16", 3: "int32", 4: "int64", 5: "float16", 6: "float32", 7: "float64"}
DTYPES |= {9: "complex64", 10: "complex128", 11: "bool", 27: "uint16", 28: "uint32", 29: "uint64"}
MAX_RANK = 16  # the runtime's own limit


@dataclass(frozen=True, eq=False)
class Slot:
    """A tensor of the program."""

    dtype: str | None
    shape: tuple[int, ...]
    dim_order: tuple[int, ...]  # its axes as they lie in memory, the slowest first
    data: bytes | memoryview | None = field(default=None, repr=False)  # for a constant
    place: tuple[int, int] | None = None  # which planned buffer, and the offset in it
    fixed: bool = True  # otherwise `shape` is only an upper bound
    external: bool = False  # a constant that is kept in a .ptd file

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def width(self) -> int:
        return np.dtype(self.dtype).itemsize if self.dtype else 0

    @property
    def tensor(self) -> Tensor:
        return Tensor(self.dtype or "another type", self.shape, self.elements * self.width)

    def view(self, memory: Any) -> np.ndarray:
        """The array that these bytes hold, sharing them."""
        stored = np.frombuffer(memory, self.dtype, self.elements).reshape([self.shape[a] for a in self.dim_order])
        return stored.transpose([self.dim_order.index(axis) for axis in range(len(self.shape))])

    def filled(self, value: int) -> np.ndarray:
        """Its own contents if it is a constant."""
        return self.view(np.full(self.elements, value, self.dtype) if self.data is None else self.data)


@dataclass(frozen=True)
class Items:
    """A list. Those of integers and of tensors hold the indices of other values."""

    kind: str
    items: tuple[Any, ...]

    @property
    def indices(self) -> tuple[int, ...]:
        return () if self.kind in ("DoubleList", "BoolList") else tuple(i for i in self.items if i >= 0)


@dataclass(frozen=True)
class Delegate:
    backend: str
    payload: bytes = field(repr=False)
    settings: dict[str, str]
    offset: int = field(compare=False)  # of the payload, in the program

    @property
    def vela_flags(self) -> dict[str, str]:
        """Those that Vela was given, each with its value."""
        words = self.settings.get("compile_flags", "").split()
        return {name: value for name, _, value in (word.partition("=") for word in words)}


@dataclass(frozen=True)
class Call:
    """A CPU kernel, or a delegate. A kernel's arguments are its schema's, its `out` tensors, then its result."""

    op: str  # as in `aten.add.out`; empty for a delegate
    args: tuple[int, ...]
    delegate: Delegate | None = None


@dataclass(frozen=True)
class Move:
    source: int
    destination: int


@dataclass(frozen=True)
class JumpUnless:
    condition: int
    destination: int


@dataclass(frozen=True)
class Program:
    values: tuple[Any, ...]  # Slot, Items, or a plain Python value
    instructions: tuple[Call | Move | JumpUnless | None, ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    buffers: tuple[int, ...]  # the size of each planned buffer
    name: str  # of the method
    constants: dict[str, Any]  # the methods that only return a number, such as `input0_scale`

    @property
    def has_external_constants(self) -> bool:
        return any(isinstance(held, Slot) and held.external for held in self.values)

    @property
    def calls(self) -> list[Call]:
        return [step for step in self.instructions if isinstance(step, Call)]

    def reached(self, indices: Sequence[int]) -> Iterator[int]:
        """These values, and the ones that their lists refer to."""
        for index in indices:
            yield index
            if isinstance(held := self.values[index], Items):
                yield from held.indices


def resolved(values: Sequence[Any], index: int) -> Any:
    """One value, with a list's indices looked up."""
    held = values[index]
    if not isinstance(held, Items):
        return held
    return (
        [values[i] if i >= 0 else None for i in held.items]
        if held.kind.endswith(("IntList", "TensorList"))
        else list(held.items)
    )


def read(data: bytes, name: str = "The program") -> Program:
    """Its `forward` method, or failing that its first."""
    return read_all(data, name)[0]


def read_all(data: bytes, name: str) -> tuple[Program, ...]:
    """Every method that computes something."""
    if len(data) < 8:
        raise LabError(f"{name} is empty, or cut short after {len(data)} bytes. Copy it again, or build it again.")
    if data[4:8] != IDENTIFIER:
        what = "from another version of ExecuTorch" if data[4:6] == b"ET" else "not an ExecuTorch program"
        raise LabError(f"{name} is {what}. Give the .pte file that `to_executorch` or `delegation-lab lower` wrote.")
    if len(data) < (size := _size_in_header(data)):
        raise LabError(f"{name} is cut short: it has {len(data):,} of its {size:,} bytes. Copy it again.")
    try:
        reader = _Reader(data)
        return tuple(map(reader.program, reader.plans))
    except (struct.error, ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise LabError(f"{name} is damaged or cut short ({error}). Copy it again, or build it again.") from error


def _size_in_header(data: bytes) -> int:
    """0 if it has no header. An older header does not count the segments after the program."""
    if data[8:12] != HEADER:
        return 0
    length, program, segments_at, segments = struct.unpack_from(
        "<IQQQ", data.ljust(40, b"\0") if len(data) < 40 else data, 12
    )
    return max(program, segments_at + segments if length >= 32 and segments else 0, 40)


def _numbers(vector: Any) -> tuple[Any, ...]:
    return () if vector is None else tuple(vector.tolist())


def _is_number(plan: Any) -> bool:
    return [schema.kind_of(value.val) for value in plan.values or ()] in (["Int"], ["Double"])


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.root = memoryview(data), schema.parse(data)
        self.base = struct.unpack_from("<Q", data, 24)[0] if data[8:12] == HEADER else 0
        plans = sorted(self.root.executionPlan or (), key=lambda plan: plan.name != b"forward")
        self.constants = {plan.name.decode(): self.value(plan.values[0].val) for plan in plans[1:] if _is_number(plan)}
        self.plans = [plans[0], *(plan for plan in plans[1:] if plan.chains and plan.chains[0].instructions)]

    def program(self, plan: Any) -> Program:
        self.plan, self.buffers = plan, _numbers(plan.nonConstBufferSizes)
        values = tuple(self.value(value.val) for value in self.plan.values or ())
        delegates = [self.delegate(delegate) for delegate in self.plan.delegates or ()]
        chains = self.plan.chains or ()
        steps = tuple(self.step(step.instrArgs, delegates) for chain in chains for step in chain.instructions or ())
        found = Program(
            values,
            steps,
            _numbers(self.plan.inputs),
            _numbers(self.plan.outputs),
            self.buffers,
            plan.name.decode(),
            self.constants,
        )
        listed = [i for held in values if isinstance(held, Items) for i in held.indices]
        moved = [i for step in steps if isinstance(step, Move) for i in (step.source, step.destination)]
        used = [*found.inputs, *found.outputs, *(i for call in found.calls for i in call.args), *listed, *moved]
        if not all(0 <= i < len(values) for i in used) or any(isinstance(values[i], Items) for i in listed):
            raise ValueError("it refers to a value that it does not hold")
        if min(self.buffers, default=0) < 0:
            raise ValueError("a buffer has a negative size")
        return found

    def segment(self, index: int) -> memoryview:
        segment = self.root.segments[index]
        found = self.data[self.base + segment.offset :][: segment.size]
        if len(found) != segment.size:
            raise ValueError("its data ends early")
        return found

    def value(self, held: Any) -> Any:
        kind = schema.kind_of(held)
        if kind == "Tensor":
            return self.slot(held)
        if kind.endswith("List"):
            return Items(kind, _numbers(held.items))
        if kind == "Null":
            return None
        (only,) = vars(held).values()
        return (only or b"").decode() if kind == "String" else only

    def slot(self, tensor: Any) -> Slot:
        shape, order, at, data = _numbers(tensor.sizes), _numbers(tensor.dimOrder), tensor.allocationInfo, None
        if len(shape) > MAX_RANK or sorted(order) != list(range(len(shape))) or min(shape, default=0) < 0:
            raise ValueError("a tensor has an impossible shape")
        dtype = DTYPES.get(tensor.scalarType)
        size = Slot(dtype, shape, order).tensor.bytes
        place = at and (at.memoryId, at.memoryOffsetLow + (at.memoryOffsetHigh << 32))
        if place and place[1] + size > self.buffers[place[0]]:
            raise ValueError("a tensor lies outside its buffer")
        external = bool(tensor.extraTensorInfo and tensor.extraTensorInfo.location)
        if tensor.dataBufferIdx and not external:
            data = self.constant(tensor)[:size]
            if len(data) != size:
                raise ValueError("a constant's data ends early")
        return Slot(dtype, shape, order, data, place, fixed=tensor.shapeDynamism == 0, external=external)

    def constant(self, tensor: Any) -> memoryview:
        listed = self.root.constantSegment
        if tensor.allocationInfo:  # the first value of a buffer that the model changes
            extra = tensor.extraTensorInfo
            listed = self.root.mutableDataSegments[extra.mutableDataSegmentsIdx if extra else 0]
        if not listed or not _numbers(listed.offsets):
            return memoryview(self.root.constantBuffer[tensor.dataBufferIdx].storage)
        return self.segment(listed.segmentIndex)[int(listed.offsets[tensor.dataBufferIdx]) :]

    def delegate(self, delegate: Any) -> Delegate:
        where = delegate.processed
        inline = where.location == schema.constant("DataLocation", "INLINE")
        payload = self.root.backendDelegateData[where.index].data if inline else self.segment(where.index)
        settings = {
            spec.key.decode(): bytes(_numbers(spec.value)).decode(errors="replace")
            for spec in delegate.compileSpecs or ()
        }
        if payload is None:
            return Delegate(delegate.id.decode(), b"", settings, 0)
        # The payload is a view of the program's own bytes, so the two addresses give its place.
        start, first = (np.frombuffer(view, np.uint8).ctypes.data for view in (payload, self.data))
        return Delegate(delegate.id.decode(), payload.tobytes(), settings, start - first)

    def step(self, step: Any, delegates: list[Delegate]) -> Call | Move | JumpUnless | None:
        match schema.kind_of(step):
            case "KernelCall":
                op = self.plan.operators[step.opIndex]
                name = f"{op.name.decode().replace('::', '.')}.{(op.overload or b'').decode()}".rstrip(".")
                if not _numbers(step.args):
                    raise ValueError("a kernel has no arguments")
                return Call(name, _numbers(step.args))
            case "DelegateCall":
                return Call("", _numbers(step.args), delegates[step.delegateIndex])
            case "MoveCall":
                return Move(step.moveFrom, step.moveTo)
            case "JumpFalseCall":
                return JumpUnless(step.condValueIndex, step.destinationInstruction)
        return None  # it frees a tensor
