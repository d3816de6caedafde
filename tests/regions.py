"""A build's region, compiled again by Vela alone, for the tests of the executor."""

import tempfile
from pathlib import Path

import numpy as np

from delegation_lab.accuracy import tosa
from delegation_lab.pte import payload, program
from delegation_lab.toolchain import vela


def payloads(report):
    calls = program.read(Path(report.pte_path).read_bytes()).calls
    return [payload.read(call.delegate.payload) for call in calls if call.delegate]


def tosa_of(report, number=1):
    return Path(report.pte_path).with_name(f"region_{number}") / vela.TOSA


def compiled(report, target, number=1):
    with tempfile.TemporaryDirectory() as work:
        folder = vela.compile_region(tosa_of(report, number).read_bytes(), target, Path(work, "region"))
        return payload.from_vela(vela.read_output(folder))


def example(report, seed=0):
    """Seeded inputs for the first region, and the bytes that Arm's reference model makes of them."""
    found = program.read(Path(report.pte_path).read_bytes())
    call = next(call for call in found.calls if call.delegate)
    slots = [found.values[index] for index in call.args[: len(payloads(report)[0].inputs)]]
    random = np.random.default_rng(seed)
    inputs = [random.integers(-np.iinfo(s.dtype).max, np.iinfo(s.dtype).max, s.shape).astype(s.dtype) for s in slots]
    return [x.tobytes() for x in inputs], [y.tobytes() for y in tosa.run(tosa_of(report), 1, inputs)]
