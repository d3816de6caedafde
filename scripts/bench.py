"""MobileNetV2 + LRN against the plain ExecuTorch recipe. Every timing is a whole new process."""

from __future__ import annotations

import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from measure import Measured, checked, plain_recipe_seconds

ROUNDS = 3
MODEL = ["mobilenet_v2", "--insert-lrn", "--weights", "seeded"]
FIRST = "First build, with its checks, CPU costs and every report"
CASES = {
    FIRST: (0.55, ["lower", *MODEL, "--html", "report.html"]),
    "Repeat": (0.02, ["lower", *MODEL]),
    "Sweep point: MAC count": (0.10, ["sweep", *MODEL, "--target", "ethos-u85-1024"]),
    "Sweep point: system": (0.10, ["sweep", *MODEL, "--system-config", "Ethos_U85_SYS_DRAM_Low"]),
    "Sweep point: memory mode": (0.10, ["sweep", *MODEL, "--memory-mode", "Dedicated_Sram_384KB"]),
}
CHECKS = "The checks alone, with the runtime's start"
REPAIR, PRICING = "Repair, from an empty cache", "`check` of FP32 MobileNetV2, which prices it"
_TIME_THE_CHECKS = """
import pathlib, sys, time
from delegation_lab.pte import judging, program, runtime
start = time.perf_counter()
with runtime.Runtime() as started:
    judging.judge(program.read(pathlib.Path(sys.argv[1]).read_bytes()), started)
print(time.perf_counter() - start)
"""


def tool(work: str, *arguments: str) -> Measured:
    caches = {"DELEGATION_LAB_CACHE": work, "DELEGATION_LAB_SHARED_CACHE": ""}
    return checked([sys.executable, "-m", "delegation_lab", *arguments], cwd=work, env={**os.environ, **caches})


def program_in(work: str) -> str:
    return str(next(Path(work).glob("artifacts/*/model.pte")))


def main(rounds: int) -> None:
    seconds: dict[str, list[float]] = defaultdict(list)
    os.environ.pop("DELEGATION_LAB_ARTIFACTS", None)
    for number in range(1, rounds + 1):
        print(f"Round {number} of {rounds}", file=sys.stderr)
        seconds["plain"].append(plain_recipe_seconds())
        with tempfile.TemporaryDirectory() as work:
            for name, (_, arguments) in CASES.items():
                seconds[name].append(tool(work, *arguments).seconds)
            seconds[CHECKS].append(float(checked([sys.executable, "-c", _TIME_THE_CHECKS, program_in(work)]).stdout))
    with tempfile.TemporaryDirectory() as work:
        seconds[REPAIR].append(tool(work, "repair", *MODEL).seconds)
    with tempfile.TemporaryDirectory() as work:
        tool(work, "lower", "--weights", "seeded", "--fp32")
        seconds[PRICING].append(tool(work, "check", program_in(work)).seconds)

    plain, first = median(seconds["plain"]), median(seconds[FIRST])
    limits = {name: (target * plain, f"{target:.2f}") for name, (target, _) in CASES.items()}
    limits |= {CHECKS: (0.05 * plain, "0.05"), REPAIR: (3 * first, "3 first builds"), PRICING: (30, "30 s")}
    print(
        f"| Case | Seconds | Against the plain recipe | Target |\n{'|---' * 4}|\n| Plain recipe | {plain:.1f} | 1 | |"
    )
    for name, (limit, target) in limits.items():
        taken = median(seconds[name])
        print(f"| {name} | {taken:.2f} | {taken / plain:.3f} | {target}{', MISSED' if taken > limit else ''} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else ROUNDS)
