"""MobileNetV2 + LRN against the plain ExecuTorch recipe. Every timing is a whole new process."""

from __future__ import annotations

import os
import sys
import tempfile
from collections import defaultdict
from statistics import median

from measure import checked, plain_recipe_seconds

ROUNDS = 3
MODEL = ["mobilenet_v2", "--insert-lrn", "--weights", "seeded"]
CASES = {
    "First build, with every report": (0.75, ["lower", *MODEL, "--html", "report.html"]),
    "Repeat": (0.02, ["lower", *MODEL]),
    "Sweep point: MAC count": (0.10, ["sweep", *MODEL, "--target", "ethos-u85-1024"]),
    "Sweep point: system": (0.10, ["sweep", *MODEL, "--system-config", "Ethos_U85_SYS_DRAM_Low"]),
    "Sweep point: memory mode": (0.10, ["sweep", *MODEL, "--memory-mode", "Dedicated_Sram_384KB"]),
}


def main() -> None:
    seconds: dict[str, list[float]] = defaultdict(list)
    for number in range(1, ROUNDS + 1):
        print(f"Round {number} of {ROUNDS}", file=sys.stderr)
        seconds["plain"].append(plain_recipe_seconds())
        with tempfile.TemporaryDirectory() as work:
            env = {**os.environ, "DELEGATION_LAB_CACHE": work, "DELEGATION_LAB_SHARED_CACHE": ""}
            for name, (_, arguments) in CASES.items():
                command = [sys.executable, "-m", "delegation_lab", *arguments, "--out", "out"]
                seconds[name].append(checked(command, cwd=work, env=env).seconds)
    plain = median(seconds["plain"])
    print(f"| Case | Seconds (median of {ROUNDS}) | Ratio | Target |\n|---|---|---|---|")
    print(f"| Plain recipe | {plain:.1f} | 1 | |")
    for name, (target, _) in CASES.items():
        ratio = median(seconds[name]) / plain
        print(f"| {name} | {ratio * plain:.2f} | {ratio:.3f} | {target:.2f}{', MISSED' * (ratio > target)} |")


if __name__ == "__main__":
    main()
