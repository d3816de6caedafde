"""Seeded small networks, with branches, joins, shared layers, trained-like norms and table activations."""

import random

import torch
from support import as_trained
from torch import nn

ACTIVATIONS = (nn.ReLU, nn.ReLU, nn.ReLU6, nn.Sigmoid, nn.Tanh, nn.SiLU, nn.Hardswish, nn.LeakyReLU, nn.GELU)
KINDS = ("conv", "conv", "conv", "norm", "activation", "add", "mul", "cat", "cat", "shared", "pool")


class Join(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.kind = kind

    def forward(self, a, b):
        return torch.cat([a, b], 1) if self.kind == "cat" else a + b if self.kind == "add" else a * b.sigmoid()

    def extra_repr(self):
        return self.kind


class RandomNetwork(nn.Module):
    """Each step reads earlier results. Those that nothing reads are the outputs."""

    def __init__(self, seed):
        super().__init__()
        torch.manual_seed(seed)
        self.random = random.Random(seed)
        self.shape = (1, self.random.choice([1, 3, 4, 8]), self.random.randint(4, 12), self.random.randint(4, 14))
        self.layers, self.reads, self.channels = nn.ModuleList(), [], [self.shape[1]]
        self.add_step("conv")
        for _ in range(self.random.randint(3, 7)):
            self.add_step(self.random.choice(KINDS))

    def forward(self, x):
        results = [x]
        for layer, reads in zip(self.layers, self.reads, strict=True):
            results.append(layer(*(results[index] for index in reads)))
        read = {index for reads in self.reads for index in reads}
        return tuple(result for index, result in enumerate(results) if index not in read)

    def extra_repr(self):
        return f"{self.shape}, reads={self.reads}"

    def add_step(self, kind):
        draw, last = self.random, len(self.channels) - 1
        source = last if draw.random() < 0.7 else draw.randint(0, last)
        width = self.channels[source]
        shareable = [layer for layer in self.layers if getattr(layer, "in_channels", None) == width]
        alike = [index for index, channels in enumerate(self.channels) if channels == width and index != source]
        if kind == "cat":
            other = draw.choice([index for index in range(last + 1) if index != source])
            self.append(Join(kind), [source, other], width + self.channels[other])
        elif kind in ("add", "mul") and alike:
            self.append(Join(kind), [source, draw.choice(alike)], width)
        elif kind == "norm":
            self.append(as_trained(nn.BatchNorm2d(width)), [source], width)
        elif kind == "activation":
            self.append(draw.choice(ACTIVATIONS)(), [source], width)
        elif kind == "pool":
            self.append(draw.choice([nn.MaxPool2d, nn.AvgPool2d])(3, 1, 1), [source], width)
        else:
            self.add_convolution(draw.choice(shareable) if kind == "shared" and shareable else None, source)

    def add_convolution(self, conv, source):
        draw, width = self.random, self.channels[source]
        if conv is None:
            size, out = draw.choice([1, 3]), draw.choice([width, width, 4, 8, 16, 24])
            groups = width if out == width and draw.random() < 0.3 else 1
            conv = nn.Conv2d(width, out, size, padding=size // 2, groups=groups, bias=draw.random() < 0.6)
            nn.init.kaiming_normal_(conv.weight)
        self.append(conv, [source], conv.out_channels)
        if draw.random() < 0.6:
            self.append(as_trained(nn.BatchNorm2d(conv.out_channels)), [len(self.layers)], conv.out_channels)
        if draw.random() < 0.7:
            self.append(draw.choice(ACTIVATIONS)(), [len(self.layers)], conv.out_channels)

    def append(self, layer, reads, channels):
        self.layers.append(layer)
        self.reads.append(reads)
        self.channels.append(channels)
