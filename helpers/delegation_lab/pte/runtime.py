"""ExecuTorch's own runtime, from its wheel, one CPU step at a time. It runs in a child process."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..core import children
from ..core.places import package_file
from . import one_step
from .program import Call

RUNTIME = children.Child("ExecuTorch's runtime", 600)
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
        self._given_up: str | None = None  # why, if it is no use to ask again
        self.failures: set[str] = set()  # the message of each Unavailable so far
        self._operators: set[str] | None = None  # the first thing that a child says
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.close()

    def has(self, op: str) -> bool:
        """Whether the wheel has a kernel for `op`. It has more than the portable ones, and none for Cortex-M."""
        if self._given_up:
            raise self._unavailable(self._given_up)
        if self._operators is None:
            try:
                self._operators = {name.replace("::", ".") for name in self._ask()}
            except children.Ended:
                self._given_up = f"ExecuTorch's runtime did not start. {self._logged()}".strip()
                raise self._unavailable(self._given_up) from None
        return one_step.STAND_INS.get(op, op) in self._operators

    def run(self, call: Call, values: Sequence[Any], arrays: Mapping[int, np.ndarray]) -> dict[int, Any]:
        """The call's tensors afterwards, and its result if that is a plain number, by their indices."""
        self.has(call.op)
        step = one_step.cut(call, values, arrays)
        self._worker.take_log()  # so that it holds only what this step says
        try:
            answer = self._ask(step.pte)
        except children.Ended as ended:
            logged = self._logged()
            self._worker.close()
            self._start()
            if children.was_stopped(ended.status):
                raise self._unavailable("ExecuTorch's runtime was stopped, perhaps for lack of memory.") from None
            raise Refused(f"{logged} (and it crashed, with status {ended.status})".strip()) from None
        if "error" in answer:
            raise Refused(f"{self._logged()} {answer['error']}".strip())
        after = memoryview(answer["program"])
        tensors = {index: values[index].view(after[offset:]) for index, offset in step.offsets.items()}
        return tensors | dict(zip(call.args[-1:], answer["results"], strict=False))

    def _start(self) -> None:
        (kernels,) = package_file("executorch", "lib").glob("*executorch_kernels_quantized.*")
        script = Path(__file__).with_name("runtime_worker.py")
        self._worker = children.Worker(RUNTIME, script, kernels, package_file("torch", "lib"))
        self._operators = None

    def _ask(self, program: bytes | None = None) -> Any:
        try:
            return self._worker.ask(program)
        except children.TimedOut as error:
            self._given_up = str(error)
            raise self._unavailable(self._given_up) from None

    def _unavailable(self, why: str) -> Unavailable:
        self.failures.add(why)
        return Unavailable(why)

    def _logged(self) -> str:
        """Without file names, the types of the arguments, or its start-up chatter."""
        lines = [line for line in self._worker.take_log().splitlines() if not _NOISE.search(line)]
        sentences = [re.sub(r"^.*?\.(cpp|h):\d+\] ", "", line).strip() for line in lines]
        return " ".join(line.rstrip(".:") + "." for line in dict.fromkeys(sentences))[-600:]
