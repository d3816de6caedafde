"""Telling the user which stage is running. Stage names never hint at the result."""

from __future__ import annotations

import html
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from .errors import MachineError, of_the_machine
from .keywords import in_notebook
from .process import TURN

Progress = Callable[[str], None]
# Where progress goes when a call names no place. Unset, that is the notebook or the terminal.
DEFAULT: ContextVar[Progress | None] = ContextVar("progress", default=None)


def silent(_message: str) -> None:
    """Pass as `progress=` to show nothing."""


def _notebook_line() -> Progress:
    """One line of output that each message replaces."""
    from IPython.display import DisplayHandle

    handle = DisplayHandle()
    shown: list[str] = []

    def write(message: str) -> None:
        bundle: dict[str, Any] = {
            "text/plain": message,
            "text/html": f'<div role="status" style="opacity:.8">{html.escape(message)}</div>',
        }
        (handle.update if shown else handle.display)(bundle, raw=True)
        shown.append(message)

    return write


class Task:
    """The progress of one piece of work. Call it with each stage's name."""

    def __init__(self, write: Progress) -> None:
        self._write, self._start = write, time.monotonic()

    def __call__(self, message: str) -> None:
        self._write(f"[{time.monotonic() - self._start:3.0f} s] {message} …")

    def done(self, what: str, cached: bool, notes: tuple[str, ...] = ()) -> None:
        how = "from the cache" if cached else f"done in {time.monotonic() - self._start:.0f} s"
        self._write(" ".join([f"{what}: {how}.", *notes]))


@contextmanager
def task(progress: Progress | None) -> Iterator[Task]:
    """One piece of work. Another thread's waits until it ends."""
    with TURN, _reporting(progress) as step:
        yield step


@contextmanager
def _reporting(progress: Progress | None) -> Iterator[Task]:
    stderr = sys.stderr  # the real one: it is muted while a stage runs

    def to_terminal(message: str) -> None:
        print(message, file=stderr, flush=True)

    progress = progress or DEFAULT.get()
    in_place = progress is None and in_notebook()
    write = _notebook_line() if in_place else progress or to_terminal
    try:
        yield Task(write)
    except BaseException as error:
        if in_place:
            write("Stopped. Earlier results and predictions are untouched.")
            if isinstance(error, KeyboardInterrupt):  # without pages of the compiler's call stack
                raise KeyboardInterrupt from None
        if isinstance(error, OSError | MemoryError) and (trouble := of_the_machine(error)):
            raise MachineError(trouble) from error
        raise
