"""Keeping the toolchain from disturbing this process: its chatter, its failures, its memory and other threads.

Exporting, muting and the shortcuts each change the whole process while they last, and would undo each other. So threads
take turns. To build several models at once, use several processes: they share the cache.
"""

from __future__ import annotations

import ctypes
import gc
import io
import logging
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TextIO

from .errors import LabError, MachineError, cause, chain, of_the_machine

TURN = threading.RLock()  # take it before any lock of the cache, so that the two cannot wait for each other


class _Muted(io.TextIOBase):
    """Drops what one thread writes, and passes on the rest. Log handlers that are made meanwhile keep hold of
    this stream for good, so afterwards it passes their text on too."""

    def __init__(self, real: TextIO) -> None:
        self.real = real
        self.thread: int | None = threading.get_ident()

    def write(self, text: str) -> int:
        if self.thread == threading.get_ident():
            return len(text)
        still_in_place = self is sys.stdout or self is sys.stderr
        return (self.real if self.thread or still_in_place else sys.stderr).write(text)


@contextmanager
def quietly() -> Iterator[None]:
    with TURN:
        out, err = _Muted(sys.stdout), _Muted(sys.stderr)
        try:
            with _no_logging(), redirect_stdout(out), redirect_stderr(err), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield
        finally:
            out.thread = err.thread = None


@contextmanager
def _no_logging() -> Iterator[None]:
    """Each switch visits the toolchain's many loggers, so an inner one is left out."""
    level = logging.root.manager.disable
    if level >= logging.CRITICAL:
        yield
        return
    logging.disable(logging.CRITICAL)
    try:
        yield
    finally:
        logging.disable(level)


@contextmanager
def stage(name: str, remedy: str | Callable[[BaseException], str]) -> Iterator[None]:
    """Run one stage quietly. Whatever it raises becomes an error that names the stage and cause."""
    try:
        with quietly():
            yield
    except (Exception, SystemExit) as error:
        for inner in chain(error):
            if isinstance(inner, LabError):  # ours, perhaps wrapped by the toolchain
                raise inner from inner.__cause__
        if trouble := of_the_machine(error):
            raise MachineError(f"{name} could not finish. {trouble}") from error
        raise LabError(
            f"{name} failed. {cause(error)}. {remedy if isinstance(remedy, str) else remedy(error)}"
        ) from error


@contextmanager
def importing() -> Iterator[None]:
    """Hold an interrupt back until an import ends: a half-imported torch is broken until restart."""
    interrupted: list[bool] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGINT, lambda *_: interrupted.append(True)) if on_main_thread else None
    try:
        with (
            stage("Loading the toolchain", "Run `delegation-lab doctor` to check the installation."),
            _no_collections(),
        ):
            yield
    finally:
        if before is not None:
            signal.signal(signal.SIGINT, before)
    if interrupted:
        raise KeyboardInterrupt


@contextmanager
def _no_collections() -> Iterator[None]:
    """These imports make millions of lasting objects, and scanning them is wasted time."""
    collecting, modules = gc.isenabled(), len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            if len(sys.modules) > modules and not gc.get_freeze_count():
                gc.freeze()  # together, these two mark every object as old without scanning it
                gc.unfreeze()
            gc.enable()


def release_memory(collect: bool = True) -> None:
    """Graphs hold their weights in reference cycles, and glibc keeps what is freed unless asked."""
    if collect:
        gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
