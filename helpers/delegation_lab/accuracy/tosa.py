"""Running a region's TOSA, which is what went into Vela, in Arm's reference model."""

from __future__ import annotations

import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..core import children
from ..core.errors import LabError, MachineError

_REFERENCE_MODEL = children.Child("The TOSA reference model", 3600)


def run(tosa: Path, number: int, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as work:
        sent, received = Path(work, "in.npz"), Path(work, "out.npz")
        np.savez(sent, *(array.copy(order="C") for array in inputs))
        command = [sys.executable, "-P", Path(__file__).with_name("tosa_worker.py"), tosa, sent, received]
        done = children.run(_REFERENCE_MODEL, command)
        if children.was_stopped(done.returncode):
            raise MachineError("The TOSA reference model was stopped, perhaps for lack of memory. Try again.")
        if done.returncode != 0:
            said = re.sub(r"Traceback \(most.*\n(?:\s.*\n)*", "", done.stdout.decode(errors="replace"))
            words = " ".join(said.split())[-400:].rstrip(".") or "it crashed"
            raise LabError(f"The TOSA reference model could not run region {number}: {words}.")
        with np.load(received) as saved:
            return [saved[name] for name in saved.files]
