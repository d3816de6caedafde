"""A small classifier, trained on the spot on the handwritten digits that scikit-learn ships.

The data is the test part of "Optical Recognition of Handwritten Digits" by E. Alpaydin and
C. Kaynak (UCI Machine Learning Repository, CC BY 4.0): 1,797 images of 8×8 pixels, valued 0 to 16.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .networks import seeded

HELD_OUT = 600


def load(path: Path) -> tuple[tuple[Tensor, Tensor], tuple[Tensor, Tensor]]:
    """(images, labels) to train and calibrate on, and (images, labels) kept apart for scoring."""
    table = torch.from_numpy(np.random.default_rng(0).permutation(np.loadtxt(path, delimiter=",")))
    images, labels = table[:, :64].float().reshape(-1, 1, 8, 8), table[:, 64].long()
    return (images[HELD_OUT:], labels[HELD_OUT:]), (images[:HELD_OUT], labels[:HELD_OUT])


def train(images: Tensor, labels: Tensor) -> nn.Module:
    with seeded(), torch.enable_grad():
        network = nn.Sequential(
            nn.Conv2d(1, 16, 3),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(32 * 4 * 4, 10),
        )
        optimizer = torch.optim.Adam(network.parameters(), lr=2e-3)
        for _epoch in range(15):
            for batch in torch.randperm(len(images)).split(64):
                optimizer.zero_grad()
                F.cross_entropy(network(images[batch]), labels[batch]).backward()
                optimizer.step()
    return network.eval()
