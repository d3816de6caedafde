"""Running a child process. Each time limit is far above real use, so reaching one means that the child is stuck."""

from __future__ import annotations

import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from .errors import MachineError
from .places import whole_number

_SETTING = "TIME_LIMIT_SECONDS"
_FROM_OUTSIDE = {one.value for one in signal.Signals if one.name in ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")}


class Child(NamedTuple):
    """A kind of child process."""

    name: str
    usual_seconds: int

    @property
    def seconds(self) -> int:
        return whole_number(_SETTING, self.usual_seconds, "seconds")


class TimedOut(MachineError):
    def __init__(self, child: Child) -> None:
        super().__init__(
            f"{child.name} had not finished after {child.seconds:,} seconds, and was stopped. If this computer is slow "
            f"or busy, set DELEGATION_LAB_{_SETTING} higher; otherwise try a smaller model or input."
        )


class Ended(Exception):
    """A worker has ended without an answer."""

    def __init__(self, status: int) -> None:
        super().__init__(f"status {status}")
        self.status = status


def was_stopped(status: int) -> bool:
    """Whether a child was stopped from outside, as it is when memory runs out. Any other signal is its own crash."""
    return -status in _FROM_OUTSIDE


def run(child: Child, command: Sequence[object], **options: Any) -> subprocess.CompletedProcess[bytes]:
    """For a child that does one job. Unless `options` say otherwise, its errors come back in `stdout` too."""
    streams: dict[str, Any] = {"input": b"", "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        return subprocess.run(list(map(str, command)), timeout=child.seconds, check=False, **streams | options)
    except subprocess.TimeoutExpired as error:
        raise TimedOut(child) from error


class Worker:
    """For a script that stays, and answers each pickle on its stdin with one on its stdout. It speaks first."""

    def __init__(self, child: Child, script: Path, *arguments: object) -> None:
        self._child, self._seconds = child, child.seconds
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 - `close` closes it
        self._messenger = ThreadPoolExecutor(1)  # a pipe has no time limit, but a wait for a thread has
        command = list(map(str, [sys.executable, "-P", script, *arguments]))
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log)

    def ask(self, request: object = None) -> Any:
        """Its answer; or with no request, its greeting. Raises Ended or TimedOut."""
        try:
            return self._messenger.submit(self._exchange, request).result(self._seconds)
        except TimeoutError:
            self.process.kill()
            raise TimedOut(self._child) from None
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            raise Ended(self.process.wait()) from None

    def take_log(self) -> str:
        """What it has written to stderr since the last call."""
        self._log.seek(0)
        text = self._log.read().decode(errors="replace")
        self._log.truncate(0)
        return text

    def close(self) -> None:
        self.process.kill()
        self._messenger.shutdown()  # once that has left the pipes
        with suppress(BrokenPipeError, ValueError):
            self.process.communicate()
        self._log.close()

    def _exchange(self, request: object) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        if request is not None:
            pickle.dump(request, self.process.stdin)
            self.process.stdin.flush()
        return pickle.load(self.process.stdout)
