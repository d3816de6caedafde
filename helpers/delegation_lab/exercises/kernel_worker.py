"""Runs a student's compiled pool on the emulated core. It is a process of its own, so nothing can reach the notebook.

It reads a pickle of the program and its inputs, and writes one of what each call did.
"""

from __future__ import annotations

import pickle
import sys
from typing import Any

import numpy as np
import unicorn

from ..runners.cortex_m.machine import DATA, STACK, STACK_BYTES, Machine, TooLong

FUNCTION = "lrn_pool"
WATCHED_ELEMENTS = 1000  # each access to a small input is checked, which would be too slow for a large one
_GAP = 1 << 18  # floats of nothing around each array, so that a stray index lands nearest its own array


class Fault(Exception):
    """What went wrong, and a hint."""


def call(elf: bytes, values: np.ndarray) -> tuple[np.ndarray, int]:
    machine, faults = Machine(elf, 16 << 20), list[Fault]()
    if FUNCTION not in machine.functions:
        raise Fault(f"There is no function `{FUNCTION}`.", "Keep the first line of the function as it was given.")
    _, x, _, y, _ = (machine.empty(shape, np.float32) for shape in [(_GAP,), values.shape] * 2 + [(_GAP,)])
    machine.memory[: machine.used].view(np.float32)[:] = np.nan
    x[...], starts = values, {"x": machine.address(x), "y": machine.address(y)}

    def accessed(core: Any, access: int, address: int, *_: Any) -> None:
        name = min(starts, key=lambda name: abs(address - starts[name]))
        index, writes = (address - starts[name]) // 4, access in (unicorn.UC_MEM_WRITE, unicorn.UC_MEM_WRITE_UNMAPPED)
        verb = "writes" if writes else "reads"
        if STACK - 64 * STACK_BYTES < address < STACK:
            faults.append(Fault("It ran out of stack.", "The stack has 256 KiB. Look for recursion, or a large array."))
        elif not DATA <= address < DATA + len(machine.memory):
            hint = "Use only `x[...]` and `y[...]`, and give every variable a value before you use it."
            faults.append(Fault(f"It {verb} address {address:#x}, where there is no memory: a wild pointer.", hint))
        elif not 0 <= index < x.size:
            hint = "The channels beyond either end are not in memory. They count as zero, so skip them."
            faults.append(Fault(f"It {verb} `{name}[{index}]`, but `{name}` runs from 0 to {x.size - 1}.", hint))
        elif writes and name == "x":
            faults.append(Fault(f"It writes `x[{index}]`.", "Later outputs still need the input. Write only to `y`."))
        if faults:
            core.emu_stop()

    small = x.size <= WATCHED_ELEMENTS
    machine.core.hook_add(unicorn.UC_HOOK_MEM_READ_UNMAPPED | unicorn.UC_HOOK_MEM_WRITE_UNMAPPED, accessed)
    if small:
        watched = unicorn.UC_HOOK_MEM_READ | unicorn.UC_HOOK_MEM_WRITE
        machine.core.hook_add(watched, accessed, begin=DATA, end=DATA + len(machine.memory))
    limit = 500_000 if small else 250 * x.size
    try:
        instructions = machine.call(FUNCTION, starts["x"], starts["y"], *x.shape, limit=limit)
    except TooLong:
        hint = "Look for a loop that never ends: one that tests one variable and steps another, say."
        hint = hint if small else "Look for an endless loop, or one over all the channels for each output."
        faults.append(Fault(f"It had not finished after {limit:,} instructions.", hint))
    except unicorn.UcError as error:
        hint = "Look for a wild pointer, a local array that is too short, or a variable with no value."
        faults.append(Fault(f"The core stopped with a fault: {error}.", hint))
    if faults:
        raise faults[0]
    return y.copy(), instructions


def main() -> None:
    elf, inputs = pickle.load(sys.stdin.buffer)
    results, fault = [], None
    try:
        for values in inputs:
            results.append(call(elf, values))
    except Fault as error:
        fault = error.args
    pickle.dump((results, fault), sys.stdout.buffer)


if __name__ == "__main__":
    main()
