"""Keeping the toolchain's chatter off the screen, and its failures readable."""

from __future__ import annotations

import gc
import io
import logging
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

from .errors import LabError, MachineError, cause, chain, of_the_machine


class _Muted(io.TextIOBase):
    """Drops text while muted. Log handlers that are made meanwhile keep hold of this stream for
    good, so afterwards it passes their text on."""

    muted = True

    def write(self, text: str) -> int:
        return len(text) if self.muted or sys.stderr is self else sys.stderr.write(text)


@contextmanager
def quietly() -> Iterator[None]:
    stream, level = _Muted(), logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with redirect_stdout(stream), redirect_stderr(stream), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        stream.muted = False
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
    collecting = gc.isenabled()
    gc.disable()  # these imports make millions of lasting objects, and scanning them is wasted time
    try:
        with stage("Loading the toolchain", "Run `delegation-lab doctor` to check the installation."):
            yield
    finally:
        if collecting:
            gc.enable()
        if before is not None:
            signal.signal(signal.SIGINT, before)
    if interrupted:
        raise KeyboardInterrupt
