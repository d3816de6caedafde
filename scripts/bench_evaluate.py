"""`evaluate` and a loaded program on MLPerf Tiny's keyword spotter, and `tune` on a network with one loud channel.

Every command is a whole new process. As in bench.py, a first build starts with an empty cache.
"""

from __future__ import annotations

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import Measured, checked

import delegation_lab as lab

MODEL_FILE = """
import torch
from torch import nn

def spotter():
    from executorch.examples.models.mlperf_tiny import DSCNNKWS
    return DSCNNKWS(), (torch.randn(1, 1, 49, 10),)

def loud():
    layers = nn.Conv2d(1, 16, 3, 2), nn.ReLU(), nn.Conv2d(16, 16, 3, 2), nn.ReLU(), nn.Flatten(), nn.Linear(176, 12)
    layers[0].weight.data[0] *= 1000
    layers[2].weight.data[:, 0] /= 1000
    return nn.Sequential(*layers), (torch.randn(1, 1, 49, 10),)
"""


def tool(work: str, cache: str, *arguments: str, sample_s: float | None = None) -> Measured:
    caches = {"DELEGATION_LAB_CACHE": f"{work}/{cache}", "DELEGATION_LAB_SHARED_CACHE": ""}
    build = ["--target", "ethos-u55-128", "--calibration-tensors", "some.npy", "--out", cache]
    return checked(
        [sys.executable, "-m", "delegation_lab", *arguments, *build], sample_s, cwd=work, env=os.environ | caches
    )


def row(case: str, seconds: float, ratio: float, unit: str, target: float | None = None, peak: str = "") -> None:
    verdict = "" if target is None else f" (target {target:g}{', MISSED' if ratio > target else ''})"
    print(f"| {case} | {seconds:.3g} | {ratio:.2f} {unit}{verdict} | {peak} |", flush=True)


def main() -> None:
    samples = np.random.default_rng(0).standard_normal((1032, 1, 49, 10), np.float32)
    print(f"| Case | Seconds | Ratio | Peak (MiB) |\n{'|---' * 4}|")
    with tempfile.TemporaryDirectory() as work:
        Path(work, "models.py").write_text(MODEL_FILE)
        np.save(Path(work, "some.npy"), samples[1000:])
        first, seconds = tool(work, "a", "lower", "models.py:spotter").seconds, {}
        for count in (1000, 200):
            np.savez(Path(work, "set.npz"), x=samples[:count])
            done = tool(work, "a", "evaluate", "models.py:spotter", "--data", "set.npz", sample_s=0.5)
            seconds[count], target = done.seconds, 2 if count == 1000 else None
            row(
                f"`evaluate`, {count:,} samples",
                done.seconds,
                done.seconds / first,
                "first builds",
                target,
                f"{done.peak_mib:,.0f}",
            )
        with lab.load(next(Path(work, "a").glob("*/model.pte"))) as program:
            program(samples[0])
            start = time.perf_counter()
            for sample in samples[:200]:
                program(sample)
            call = (time.perf_counter() - start) / 200
        row("A call of a loaded program", call, call * 800 / (seconds[1000] - seconds[200]), "samples of `evaluate`", 2)
        first = tool(work, "b", "lower", "models.py:loud").seconds
        done = tool(work, "c", "tune", "models.py:loud", "--data", "set.npz")
        row("`tune`, 200 samples", done.seconds, done.seconds / first, "first builds", 6)


if __name__ == "__main__":
    main()
