"""ExecuTorch's own runtime, from its wheel, one CPU step at a time. It runs in a child process."""

from __future__ import annotations

import pickle
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..support import time_limits
from ..support.places import package_file
from . import one_step
from .program import Call

_STOPPED_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)  # any other signal is a crash
_NOISE = re.compile(
    r"cpuinfo|threadpool|dtype: |dim order|^\W*$|\] [\d,\[\]]+$|arg \d+ with type|kernel '.*' not found"
    r"|See logs for details|KernelCall failed at"
)


class Refused(Exception):
    """The runtime would not load or run a step. The message is its own words."""


class Unavailable(Exception):
    """This computer's runtime cannot be asked. That says nothing about the program."""


class Runtime:
    """The child starts at once, and loads while the caller does other work."""

    def __init__(self) -> None:
        self._limit = time_limits.seconds(time_limits.RUNTIME)
        self._work = tempfile.TemporaryDirectory(prefix="delegation-lab-")
        self._log = Path(self._work.name, "log")
        self._messenger = ThreadPoolExecutor(1)  # a pipe has no time limit, but a wait for a thread has
        self._operators: set[str] | None = None
        self._given_up: str | None = None  # why, if it is no use to ask again
        self.failures: set[str] = set()  # the message of each Unavailable so far
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self._messenger.shutdown()
        self._work.cleanup()

    def has(self, op: str) -> bool:
        """Whether the wheel has a kernel for `op`. It has more than the portable ones, and none for Cortex-M."""
        if self._given_up:
            raise self._unavailable(self._given_up)
        if self._operators is None:
            if (names := self._answer()) is None:
                self._given_up = f"ExecuTorch's runtime did not start. {self._words(0)}".strip()
                raise self._unavailable(self._given_up)
            self._operators = {name.replace("::", ".") for name in names}
        return one_step.STAND_INS.get(op, op) in self._operators

    def run(self, call: Call, values: Sequence[Any], arrays: Mapping[int, np.ndarray]) -> dict[int, Any]:
        """The call's tensors afterwards, and its result if that is a plain number, by their indices."""
        self.has(call.op)
        step, said = one_step.cut(call, values, arrays), self._log.stat().st_size
        if (answer := self._answer(step.pte)) is None:
            status, words = self._child.wait(), self._words(said)
            self._stop()
            self._start()
            if -status in _STOPPED_FROM_OUTSIDE:
                raise self._unavailable("ExecuTorch's runtime was stopped, perhaps for lack of memory.")
            raise Refused(f"{words} (and it crashed, with status {status})".strip())
        if "error" in answer:
            raise Refused(f"{self._words(said)} {answer['error']}".strip())
        after = memoryview(answer["program"])
        tensors = {index: values[index].view(after[offset:]) for index, offset in step.offsets.items()}
        return tensors | dict(zip(call.args[-1:], answer["results"], strict=False))

    def _start(self) -> None:
        (kernels,) = package_file("executorch", "lib").glob("*executorch_kernels_quantized.*")
        worker = Path(__file__).with_name("runtime_worker.py")
        command = [sys.executable, "-P", worker, kernels, package_file("torch", "lib")]
        with self._log.open("ab") as log:
            self._child = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
            )
        self._operators = None

    def _stop(self) -> None:
        self._child.kill()
        self._messenger.submit(self._child.wait).result()  # once it has left the pipes
        with suppress(BrokenPipeError):
            self._child.communicate()

    def _answer(self, program: bytes | None = None) -> Any:
        """What the child says next, or None if it has ended."""
        try:
            return self._messenger.submit(self._exchange, program).result(self._limit)
        except TimeoutError:
            self._given_up = time_limits.exceeded(time_limits.RUNTIME)
            self._child.kill()
            raise self._unavailable(self._given_up) from None
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            return None

    def _exchange(self, program: bytes | None) -> Any:
        assert self._child.stdin and self._child.stdout
        if program is not None:
            pickle.dump(program, self._child.stdin)
            self._child.stdin.flush()
        return pickle.load(self._child.stdout)

    def _unavailable(self, why: str) -> Unavailable:
        self.failures.add(why)
        return Unavailable(why)

    def _words(self, start: int) -> str:
        """What it logged, without file names, the types of the arguments, or its start-up chatter."""
        lines = self._log.read_bytes()[start:].decode(errors="replace").splitlines()
        said = [re.sub(r"^.*?\.(cpp|h):\d+\] ", "", line).strip() for line in lines if not _NOISE.search(line)]
        return " ".join(line.rstrip(".:") + "." for line in dict.fromkeys(said))[-600:]
