"""The layers that the lessons show, and turning an entry of the operator catalogue into a module."""

from __future__ import annotations

import re
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class InARow(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(channels, channels, 1), nn.Conv2d(channels, channels, 1)
        self.lrn1, self.lrn2 = nn.LocalResponseNorm(5), nn.LocalResponseNorm(5)

    def forward(self, x: Tensor) -> Tensor:
        x = self.lrn1(self.conv1(x))
        return self.lrn2(self.conv2(x))


class SideBySide(InARow):
    def forward(self, x: Tensor) -> Tensor:
        left = self.lrn1(self.conv1(x))
        right = self.lrn2(self.conv2(x))
        return left + right


class Residual(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.widen, self.narrow = nn.Conv2d(channels, width, 1), nn.Conv2d(width, channels, 1)
        self.conv1, self.conv2 = nn.Conv2d(width, width, 3, padding=1), nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.widen(x)
        return self.narrow(x + self.conv2(self.conv1(x)))


class WideHead(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.shrink, self.widen = nn.Conv2d(channels, 64, 3, stride=3), nn.Conv2d(64, 600, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.widen(self.shrink(x))


class FeaturesAndHead(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.head = nn.Conv2d(channels, 2, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return features, self.head(features)


class CopiedFeaturesAndHead(FeaturesAndHead):
    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return features * 1.0, self.head(features)


SHOWN = (InARow, SideBySide, Residual, WideHead, FeaturesAndHead, CopiedFeaturesAndHead)


class Function(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


def from_expression(expression: str, channels: int) -> nn.Module:
    """Evaluate one of this package's own fixed expressions. Users' text never comes here."""
    names = {"torch": torch, "nn": nn, "F": F, "C": channels, **{kind.__name__: kind for kind in SHOWN}}
    if re.search(r"\bx\b", expression):
        return Function(eval(f"lambda x: {expression}", names))
    return eval(expression, names)
