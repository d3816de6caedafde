"""Cross-compiling C for a Cortex-M33, with the compiler in the `ziglang` package."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from ..core import children
from ..core.errors import LabError, MachineError, of_the_machine

FLAGS = ("-target", "thumb-freestanding-eabihf", "-mcpu=cortex_m33+fp_armv8d16sp", "-O2", "-g0", "-fno-math-errno")
# There is no main(). Every function is kept, with its name, for the machine to call.
_LINKING = ("-Wl,--entry=0", "-Wl,--no-gc-sections")


class CompileError(LabError):
    """`said` is what the compiler said."""

    def __init__(self, said: str) -> None:
        super().__init__(f"The C code did not compile. {said}")
        self.said = said


def compile_c(source: Path, output: Path, *flags: str, child: children.Child) -> None:
    command = [sys.executable, "-m", "ziglang", "cc", *FLAGS, *flags, *_LINKING, source.name, "-o", output]
    done = children.run(child, command, cwd=source.parent)
    if done.returncode != 0:
        said = re.sub(r"\x1b\[[\d;]*m", "", done.stdout.decode(errors="replace")).strip()
        trouble = of_the_machine(RuntimeError(said))
        raise MachineError(f"The C compiler could not finish. {trouble}") if trouble else CompileError(said)
