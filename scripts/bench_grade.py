"""`grade` on 20 hand-ins and on 200, each as a whole new process.

They are one small design under many ids. Each is run on its own id's samples, so the work is that of a real class.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import torch
from measure import checked
from torch import nn

import delegation_lab as lab
from delegation_lab.lessons import design_lab
from delegation_lab.lessons.marking import HandIn


def main() -> None:
    features = nn.Conv1d(3, 16, 15, stride=2), nn.ReLU(), nn.Conv1d(16, 16, 5, stride=2), nn.ReLU()
    over_time = nn.Unflatten(2, (1, -1)), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    network = nn.Sequential(*features, *over_time, nn.Linear(16, 6))
    windows = torch.from_numpy(design_lab.samples("bench", 32, "training")[0])
    print(f"| Hand-ins | Seconds | Seconds each | Peak (MiB) |\n{'|---' * 4}|")
    with tempfile.TemporaryDirectory() as work:
        model = lab.models.custom(network, windows[:1], calibration=windows)
        program = Path(str(lab.build(model, design_lab.TARGET, int8_io=True, out=work).pte_path)).read_bytes()
        for count in (20, 200):
            (folder := Path(work, str(count))).mkdir()
            for number in range(count):
                (folder / f"{number}.json").write_bytes(HandIn(f"student {number}", program).to_json())
            command = [sys.executable, "-m", "delegation_lab", "grade", str(folder), "--seed", "1"]
            done = checked([*command, "--out", f"{folder}-grades"], sample_s=0.5)
            print(f"| {count} | {done.seconds:.0f} | {done.seconds / count:.2f} | {done.peak_mib:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
