"""An emulated Cortex-M33 that calls one C function at a time, and counts the instructions that it takes."""

from __future__ import annotations

import functools
import io
import math
import struct
from collections import defaultdict
from typing import Any

import numpy as np
import unicorn
from elftools.elf.elffile import ELFFile
from numpy.typing import DTypeLike
from unicorn import arm_const

MAX_RANK = 8  # as in kernels.h
# Cortex-M executes code only below 0x40000000, and treats 0xa0000000 and up as devices.
RETURN, STACK, STACK_BYTES, DATA = 0x1000, 0x20000000, 0x40000, 0x60000000
MAX_DATA_BYTES = 1_000_000_000
_PAGE = 0x1000


class TooLong(Exception):
    """The function had not returned after as many instructions as it was allowed."""


class OutOfMemory(Exception):
    pass


@functools.lru_cache(maxsize=1)
def _functions(elf: bytes) -> dict[str, int]:
    table: Any = ELFFile(io.BytesIO(elf)).get_section_by_name(".symtab")
    return {s.name: s["st_value"] for s in table.iter_symbols() if s["st_info"]["type"] == "STT_FUNC"}


class Machine:
    """Its data memory is a NumPy buffer, so that a view of an array is also a tensor for the C code."""

    def __init__(self, elf: bytes, data_bytes: int = MAX_DATA_BYTES) -> None:
        self.core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
        self.core.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M33)
        self.core.ctl_set_tcg_buffer_size(16 << 20)  # type: ignore[attr-defined]
        self.memory = np.zeros(data_bytes + -data_bytes % _PAGE, np.uint8)  # untouched pages cost nothing
        self.core.mem_map_ptr(
            DATA, len(self.memory), unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE, self.memory.ctypes.data
        )
        self.core.mem_map(STACK, STACK_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        self.core.mem_map(RETURN, _PAGE, unicorn.UC_PROT_EXEC)
        self._load(ELFFile(io.BytesIO(elf)))
        self.functions = _functions(elf)
        self.used = 0
        self._entered: set[int] = set()
        self._lengths: dict[tuple[int, int], int] = {}

    def _load(self, elf: Any) -> None:
        segments = list(elf.iter_segments("PT_LOAD"))
        low = min(segment["p_vaddr"] for segment in segments) // _PAGE * _PAGE
        high = max(segment["p_vaddr"] + segment["p_memsz"] for segment in segments)
        self.core.mem_map(low, high - low + -(high - low) % _PAGE)
        for segment in segments:
            self.core.mem_write(segment["p_vaddr"], segment.data())

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        start, size = self.used, math.prod(shape) * np.dtype(dtype).itemsize
        self.used += size + -size % 8
        if self.used > len(self.memory):
            raise OutOfMemory
        return self.memory[start : start + size].view(dtype).reshape(shape)

    def put(self, array: np.ndarray) -> np.ndarray:
        """The array itself if it is in this machine's memory, and otherwise a copy that is."""
        if np.may_share_memory(array, self.memory):
            return array
        copy = self.empty(array.shape, array.dtype)
        copy[...] = array
        return copy

    def address(self, array: np.ndarray) -> int:
        return DATA + self.put(array).ctypes.data - self.memory.ctypes.data

    def words(self, values: list[int]) -> int:
        """The address of a C array, or of a struct of ints and pointers."""
        return self.address(np.array(values, np.int64).astype(np.uint32))

    def tensor(self, array: np.ndarray) -> int:
        """The address of a `Tensor` of kernels.h."""
        array, spare = self.put(array), [0] * (MAX_RANK - array.ndim)
        strides = [stride // array.itemsize for stride in array.strides]
        return self.words([self.address(array), array.ndim, *array.shape, *spare, *strides, *spare])

    def has_run(self, function: str) -> bool:
        return self.functions[function] & ~1 in self._entered

    def call(self, function: str, *args: int | float, limit: int) -> int:
        """Call a function by Arm's convention, and return the instructions that it took."""
        core, whole = self.core, [int(a) & 0xFFFFFFFF for a in args if not isinstance(a, float)]
        for number, value in enumerate(a for a in args if isinstance(a, float)):
            with np.errstate(over="ignore"):
                core.reg_write(arm_const.UC_ARM_REG_S0 + number, int(np.float32(value).view(np.uint32)))
        for number, word in enumerate(whole[:4]):
            core.reg_write(arm_const.UC_ARM_REG_R0 + number, word)
        top = STACK + STACK_BYTES - 64
        core.mem_write(top, struct.pack(f"<{len(whole[4:])}I", *whole[4:]))
        core.reg_write(arm_const.UC_ARM_REG_SP, top)
        core.reg_write(arm_const.UC_ARM_REG_LR, RETURN | 1)
        runs: dict[tuple[int, int], int] = defaultdict(int)

        def entered(_core: object, address: int, size: int, _data: object) -> None:
            runs[address, size] += 1

        hook = core.hook_add(unicorn.UC_HOOK_BLOCK, entered)
        try:
            core.emu_start(self.functions[function] | 1, RETURN, count=limit)
        finally:
            core.hook_del(hook)
        self._entered.update(address for address, _ in runs)
        if core.reg_read(arm_const.UC_ARM_REG_PC) != RETURN:
            raise TooLong
        return sum(times * self._length(*block) for block, times in runs.items())

    def _length(self, address: int, size: int) -> int:
        """The instructions in a block of straight-line code. One that starts with 11101, 11110 or 11111 has 4 bytes."""
        if (address, size) not in self._lengths:
            code, at, count = self.core.mem_read(address, size), 0, 0
            while at < size:
                at, count = at + (4 if code[at + 1] >= 0b11101000 else 2), count + 1
            self._lengths[address, size] = count
        return self._lengths[address, size]
