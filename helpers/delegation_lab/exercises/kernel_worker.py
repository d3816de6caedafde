"""Runs a student's compiled pool on the emulated core. It is a process of its own, so nothing can reach the notebook.

It reads a pickle of the program and its inputs, and writes one of what each call did.
"""

from __future__ import annotations

import pickle
import re
import sys

import numpy as np
import unicorn

from .machine import STACK, STACK_BYTES, Machine, TooLong

FUNCTION = "lrn_pool"
SMALL = 1000  # elements. An endless loop shows on a small input, and so is stopped early.
_X, _Y, _PAGE = 0x70000000, 0x80000000, 0x1000
# The core has no instructions for doubles, so the compiler calls library functions with these names.
_FOR_DOUBLES = re.compile(r"__aeabi_(d|\w+2d$)")


class Fault(Exception):
    """What went wrong, and a hint."""


def call(elf: bytes, values: np.ndarray, at_the_end: bool) -> tuple[np.ndarray, int, bool]:
    """The output, the instructions that it took, and whether it was computed in double precision.

    Each array lies at one end of a memory of its own, so that a step past that end is a fault.
    """
    machine, faults = Machine(elf), list[Fault]()
    if FUNCTION not in machine.functions:
        raise Fault(f"There is no function `{FUNCTION}`.", "Keep the first line of the function as it was given.")
    spare = -values.nbytes % _PAGE
    offset = spare if at_the_end else 0
    starts = {"x": _X + offset, "y": _Y + offset}
    for base, rights in ((_X, unicorn.UC_PROT_READ), (_Y, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)):
        machine.core.mem_map(base, values.nbytes + spare, rights)
        machine.core.mem_write(base, np.full(values.size + spare // 4, np.nan, np.float32).tobytes())
    machine.core.mem_write(starts["x"], values.tobytes())

    def refused(_core: object, access: int, address: int, *_: object) -> None:
        name = min(starts, key=lambda name: abs(address - starts[name]))
        index = (address - starts[name]) // 4
        verb = "writes" if access in (unicorn.UC_MEM_WRITE_PROT, unicorn.UC_MEM_WRITE_UNMAPPED) else "reads"
        if STACK - 64 * STACK_BYTES < address < STACK:
            faults.append(Fault("It ran out of stack.", "The stack has 256 KiB. Look for recursion, or a large array."))
        elif abs(index) > 1 << 22:
            hint = "Use only `x[...]` and `y[...]`, and give every variable a value before you use it."
            faults.append(Fault(f"It {verb} address {address:#x}, where it has no memory: a wild pointer.", hint))
        elif 0 <= index < values.size:
            faults.append(Fault(f"It writes `x[{index}]`.", "Later outputs still need the input. Write only to `y`."))
        else:
            hint = "The channels beyond either end are not in memory. They count as zero, so skip them."
            faults.append(Fault(f"It {verb} `{name}[{index}]`, but `{name}` runs from 0 to {values.size - 1}.", hint))

    machine.core.hook_add(unicorn.UC_HOOK_MEM_READ_INVALID | unicorn.UC_HOOK_MEM_WRITE_INVALID, refused)
    small = values.size <= SMALL
    limit = 500_000 if small else 250 * values.size
    try:
        instructions = machine.call(FUNCTION, starts["x"], starts["y"], *values.shape, limit=limit)
    except TooLong:
        hint = "Look for a loop that never ends: one that tests one variable and steps another, say."
        hint = hint if small else "Look for an endless loop, or one over all the channels for each output."
        faults.append(Fault(f"It had not finished after {limit:,} instructions.", hint))
    except unicorn.UcError as error:
        hint = "Look for a wild pointer, a local array that is too short, or a variable with no value."
        faults.append(Fault(f"The core stopped with a fault: {error}.", hint))
    if faults:
        raise faults[0]
    output = np.frombuffer(machine.core.mem_read(starts["y"], values.nbytes), np.float32).reshape(values.shape)
    return output, instructions, any(map(machine.has_run, filter(_FOR_DOUBLES.match, machine.functions)))


def main() -> None:
    elf, inputs = pickle.load(sys.stdin.buffer)
    results, fault, uses_double = [], None, False
    try:
        for values in inputs:
            if values.size <= SMALL:
                call(elf, values, at_the_end=False)
            output, instructions, uses_double = call(elf, values, at_the_end=True)
            results.append((output, instructions))
    except Fault as error:
        fault = error.args
    pickle.dump((results, fault, uses_double), sys.stdout.buffer)


if __name__ == "__main__":
    main()
