"""An emulated Cortex-M33 that calls one C function at a time, and counts the instructions that it takes."""

from __future__ import annotations

import functools
import io
from collections import defaultdict
from typing import Any

import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm_const

RETURN, STACK, STACK_BYTES = 0x1000, 0x20000000, 0x40000
_PAGE = 0x1000


class TooLong(Exception):
    """The function had not returned after as many instructions as it was allowed."""


@functools.lru_cache(maxsize=1)
def _functions(elf: bytes) -> dict[str, int]:
    table: Any = ELFFile(io.BytesIO(elf)).get_section_by_name(".symtab")
    return {s.name: s["st_value"] for s in table.iter_symbols() if s["st_info"]["type"] == "STT_FUNC"}


class Machine:
    def __init__(self, elf: bytes) -> None:
        self.core = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB | unicorn.UC_MODE_MCLASS)
        self.core.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M33)
        self.core.ctl_set_tcg_buffer_size(16 << 20)  # type: ignore[attr-defined]
        self.core.mem_map(STACK, STACK_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        self.core.mem_map(RETURN, _PAGE, unicorn.UC_PROT_EXEC)
        self._load(ELFFile(io.BytesIO(elf)))
        self.functions = _functions(elf)
        self._entered: set[int] = set()
        self._lengths: dict[tuple[int, int], int] = {}

    def _load(self, elf: Any) -> None:
        segments = list(elf.iter_segments("PT_LOAD"))
        low = min(segment["p_vaddr"] for segment in segments) // _PAGE * _PAGE
        high = max(segment["p_vaddr"] + segment["p_memsz"] for segment in segments)
        self.core.mem_map(low, high - low + -(high - low) % _PAGE)
        for segment in segments:
            self.core.mem_write(segment["p_vaddr"], segment.data())

    def has_run(self, function: str) -> bool:
        return self.functions[function] & ~1 in self._entered

    def call(self, function: str, *args: int, limit: int) -> int:
        """Call a function with up to four integers or addresses, and return the instructions that it took."""
        core = self.core
        for number, word in enumerate(args):
            core.reg_write(arm_const.UC_ARM_REG_R0 + number, word)
        core.reg_write(arm_const.UC_ARM_REG_SP, STACK + STACK_BYTES - 64)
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
