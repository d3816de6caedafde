"""Repair the two models of docs/repair.md, and print its table."""

from __future__ import annotations

import tempfile

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import delegation_lab as lab
from delegation_lab.core.results.repair import Repair
from delegation_lab.views import repairs

U55 = "ethos-u55-128"


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem, self.norm = nn.Conv2d(3, 8, 3, padding=1), nn.InstanceNorm2d(8, affine=True)
        self.down1, self.down2 = nn.Conv2d(8, 16, 3, stride=3), nn.Conv2d(16, 16, 3, stride=3)
        self.up, self.mix = nn.Upsample(scale_factor=3), nn.Conv2d(32, 16, 3, padding=1)
        self.expand, self.head = nn.ConvTranspose2d(16, 8, 3, stride=3), nn.Conv2d(16, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        full = F.relu(self.norm(self.stem(x)))
        third = F.relu(self.down1(full))
        third = F.relu(self.mix(torch.cat([third, self.up(F.relu(self.down2(third)))], 1)))
        return self.head(torch.cat([full, self.expand(third)], 1))


def u_net() -> tuple[nn.Module, tuple[Tensor]]:
    torch.manual_seed(0)
    return UNet(), (torch.randn(1, 3, 36, 36),)


def keyword_spotter() -> tuple[nn.Module, tuple[Tensor]]:
    from executorch.examples.models.mlperf_tiny import DSCNNKWS

    torch.manual_seed(0)
    return DSCNNKWS(), (torch.randn(1, 1, 49, 10),)


def column(result: Repair) -> dict[str, str]:
    cells = {row[""]: f"{row['Before']} → {row['After']}" for row in repairs.before_and_after(result)}
    if "NPU cycles (estimate)" in cells:  # a model whose cycles need no correction has one row of them
        cells["NPU cycles (Vela's estimate)"] = cells["NPU cycles (estimate)"]
        cells["NPU cycles (corrected by us)"] = "as Vela's"
    return cells


def main() -> None:
    with tempfile.TemporaryDirectory() as out:
        results = {
            "Keyword spotter": lab.repair(lab.models.custom(*keyword_spotter()), U55, out=out),
            "U-Net": lab.repair(lab.models.custom(*u_net()), U55, out=out),
        }
    print(f"| Before → after | {' | '.join(results)} |\n{'|---' * 3}|")
    columns = [column(result) for result in results.values()]
    for figure in columns[0]:
        print("|", " | ".join([figure, *(cells[figure] for cells in columns)]), "|")


if __name__ == "__main__":
    main()
