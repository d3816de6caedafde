"""The executor against Arm's TOSA reference model, on MobileNetV2's region, in one process."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import tosa_reference_model

import delegation_lab as lab
from delegation_lab.pte import payload, program

ROUNDS = 3
TARGETS = {"First input, with decoding": 1.0, "Each further input": 0.4}


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def one_round(pte: Path, image: np.ndarray) -> tuple[float, float, float]:
    (delegate,) = (call.delegate for call in program.read(pte.read_bytes()).calls if call.delegate)
    graph = (pte.with_name("region_1") / "region.tosa").read_bytes()
    reference = seconds(lambda: tosa_reference_model.run(graph, [image]))
    start = time.perf_counter()
    npu = payload.read(delegate.payload).npu("region 1")
    npu.run([image.tobytes()])
    first = time.perf_counter() - start
    return reference, first, seconds(lambda: npu.run([np.flip(image).tobytes()]))


def main() -> None:
    pte = Path(lab.build(lab.models.mobilenet_v2(weights="seeded")).pte_path or "")
    image = np.random.default_rng(0).integers(-128, 128, (1, 3, 224, 224)).astype(np.int8)
    reference, *ours = map(median, zip(*(one_round(pte, image) for _ in range(ROUNDS)), strict=True))
    print(
        f"| Case | Seconds | Against TOSA | Target |\n{'|---' * 4}|\n| TOSA reference model | {reference:.2f} | 1 | |"
    )
    for (name, target), taken in zip(TARGETS.items(), ours, strict=True):
        missed = ", MISSED" if taken > target * reference else ""
        print(f"| {name} | {taken:.2f} | {taken / reference:.2f} | {target}{missed} |")


if __name__ == "__main__":
    main()
