"""Keeping stdout for the result alone, and the exit status true when nobody reads that to the end."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout


@contextmanager
def diverted() -> Iterator[None]:
    """A model file can print past sys.stdout: from C, from a child process, or to sys.__stdout__."""
    _flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        _flush()
        os.dup2(kept, 1)
        os.close(kept)


def show(text: str, end: str = "\n") -> None:
    try:
        print(text, end=end, flush=True)
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        close()


def close() -> None:
    """Whatever is printed later, as by a model file's exit handler, goes nowhere."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _flush() -> None:
    for stream in filter(None, (sys.stdout, sys.__stdout__)):
        stream.flush()
    if os.name == "posix":
        ctypes.CDLL(None).fflush(None)
