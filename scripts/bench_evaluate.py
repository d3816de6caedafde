"""`evaluate` on MLPerf Tiny's keyword spotter, against a first build of it.

Every case is a whole new process. As in bench.py, the first build starts with every cache empty, the C compiler's too.
"""

from __future__ import annotations

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import Measured, checked

MODEL_FILE = """
import torch
from executorch.examples.models.mlperf_tiny import DSCNNKWS

def make():
    return DSCNNKWS(), (torch.randn(1, 1, 49, 10),)
"""
FIRST_BUILDS = 2  # the time that 1,000 samples may take


def tool(work: str, *arguments: str, sample_s: float | None = None) -> Measured:
    caches = {"DELEGATION_LAB_CACHE": work, "DELEGATION_LAB_SHARED_CACHE": ""}
    command = [sys.executable, "-m", "delegation_lab", *arguments, "kws.py:make", "--target", "ethos-u55-128"]
    return checked([*command, "--out", work], sample_s, cwd=work, env={**os.environ, **caches})


def main() -> None:
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as work:
        Path(work, "kws.py").write_text(MODEL_FILE)
        first = tool(work, "lower").seconds
        print(f"| Case | Seconds | In first builds | Peak (MiB) |\n{'|---' * 4}|\n| First build | {first:.1f} | 1 | |")
        for count in (200, 1000, 2000):
            samples = random.standard_normal((count, 1, 49, 10), np.float32)
            np.savez(Path(work, "set.npz"), x=samples, labels=random.integers(12, size=count))
            done = tool(work, "evaluate", "--data", "set.npz", sample_s=0.5)
            ratio = done.seconds / first
            missed = ", MISSED" if count == 1000 and ratio > FIRST_BUILDS else ""
            print(f"| {count:,} samples | {done.seconds:.1f} | {ratio:.2f}{missed} | {done.peak_mib:,.0f} |")


if __name__ == "__main__":
    main()
