"""Run a command, and measure its time and the peak memory of it and all its children."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mib: float
    returncode: int
    stdout: str
    stderr: str


def resident_mib(processes: list[psutil.Process]) -> float:
    """The proportional set size counts a page once, however many of the processes share it."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            memory = process.memory_full_info()
            total += getattr(memory, "pss", memory.rss)
    return total / 2**20


def measure(command: list[str], sample_s: float | None = 0.1, own_memory: bool = True, **options: Any) -> Measured:
    """`sample_s=None` only times the command, since sampling memory slows it down."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start, peak = time.perf_counter(), 0.0
        process = psutil.Popen(command, stdout=out, stderr=err, stdin=subprocess.DEVNULL, **options)
        while sample_s and process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, resident_mib(([process] if own_memory else []) + process.children(recursive=True)))
            time.sleep(sample_s)
        returncode, seconds = process.wait(), time.perf_counter() - start
        out.seek(0)
        err.seek(0)
        return Measured(seconds, peak, returncode, out.read(), err.read())


def checked(command: list[str], sample_s: float | None = None, **options: Any) -> Measured:
    done = measure(command, sample_s, **options)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")
    return done


def plain_recipe_seconds() -> float:
    with tempfile.TemporaryDirectory() as work:
        return checked(
            [sys.executable, str(Path(__file__).with_name("plain_recipe.py")), "plain.pte"], cwd=work
        ).seconds
