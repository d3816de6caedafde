"""Small models and helpers that several test files use."""

import subprocess
import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

from delegation_lab import models

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "tests" / "data"
MODEL_FILE = """
import torch
from torch import nn

print("a model file may print")

def make():
    layers = nn.Conv2d(3, 8, 3), nn.LocalResponseNorm(3), nn.Conv2d(8, 4, 1)
    return nn.Sequential(*layers), (torch.randn(1, 3, 8, 8),)
"""


class Wired(nn.Module):
    """A few layers, connected by the function that a test gives."""

    def __init__(self, wiring):
        super().__init__()
        self.a, self.b = nn.Conv2d(3, 8, 3, padding=1), nn.Conv2d(8, 8, 3, padding=1)
        self.wiring = wiring

    def forward(self, *inputs):
        return self.wiring(self, *inputs)


def image():
    return torch.randn(1, 3, 8, 8)


def wired(wiring, *inputs, **options):
    """Calibrated on its inputs, unless `calibration` says otherwise."""
    inputs = inputs or (image(),)
    return models.custom(Wired(wiring), inputs, **{"calibration": [inputs], **options})


def calibrated(module, inputs, **options):
    return models.custom(module, inputs, calibration=[inputs], **options)


def as_trained(norm):
    """A new batch norm does nothing, which would hide a wrong fold."""
    with torch.no_grad():
        if norm.affine:
            norm.weight.uniform_(0.5, 1.8)
            norm.bias.uniform_(-0.4, 0.4)
        if norm.track_running_stats:
            norm.running_mean.uniform_(-0.3, 0.3)
            norm.running_var.uniform_(0.3, 1.5)
    return norm


def said(result, name):
    """The messages of a result's findings that have this id."""
    return " ".join(finding.message for finding in result.findings if finding.id == name)


def python(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)


def write_model_file(folder):
    path = folder / "mon modèle.py"
    path.write_bytes(b"\xef\xbb\xbf" + MODEL_FILE.replace("\n", "\r\n").encode())
    return f"{path}:make"


def contains(whole, part):
    """Whether JSON data holds everything in `part`, where later releases may have added keys."""
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part))
    return whole == part


class Pool2dLRN(nn.Module):
    """LocalResponseNorm, with the average over neighbouring channels taken by avg_pool2d."""

    def __init__(self, size, alpha=1e-4, beta=0.75, k=1.0):
        super().__init__()
        self.size, self.alpha, self.beta, self.k = size, alpha, beta, k

    def forward(self, x):
        n, c, h, w = x.shape
        squares = (x * x).view(n, 1, c, h * w)  # one "image": a row per channel, a column per pixel
        padded = F.pad(squares, (0, 0, self.size // 2, (self.size - 1) // 2))
        mean = F.avg_pool2d(padded, (self.size, 1), stride=1).view(n, c, h, w)
        return x / (self.k + self.alpha * mean) ** self.beta
