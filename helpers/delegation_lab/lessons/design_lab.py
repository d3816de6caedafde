"""Lab 5's task and its limits. `marking.py` measures a program against them.

The data is synthetic. A window has three axes, as from an accelerometer on a machine. Each class is a vibration of one
frequency along one axis, under noise. Which frequency and axis each class has is drawn from the student's id, so a
program that was trained for another id is of no use.
"""

from __future__ import annotations

import hashlib
import unicodedata

import numpy as np

from ..core.errors import LabError
from .lesson import Lesson

TARGET = "ethos-u55-128"
AXES, LENGTH, CLASSES = 3, 128, 6
FREQUENCIES = (5, 9, 14, 20, 27, 35)  # in cycles for each window
NOISE = 1.0

GOOD_ACCURACY, FAIR_ACCURACY = 0.9, 0.75
MAX_SRAM_BYTES, MAX_PROGRAM_BYTES = 8_000, 16_000
MAX_MACS, MAX_CPU_INSTRUCTIONS = 200_000, 10_000
MAX_ID = 64


def checked_id(student: object) -> str:
    """Letter case and spaces at the ends make no difference."""
    text = unicodedata.normalize("NFKC", str(student)).strip().casefold()
    if not isinstance(student, str | int) or not 0 < len(text) <= MAX_ID or not text.isprintable():
        raise LabError(f"A student's id is one line of 1 to {MAX_ID} characters. Give the one that your course uses.")
    return text


def samples(student: str, count: int, draw: str) -> tuple[np.ndarray, np.ndarray]:
    """Windows and their classes. Each `draw` gives other windows of the same task."""
    kinds = _random("task", student).permutation(AXES * len(FREQUENCIES))[:CLASSES]
    random, labels = _random(draw, student), np.arange(count) % CLASSES
    axes, frequencies = kinds[labels] % AXES, np.array(FREQUENCIES)[kinds[labels] // AXES]
    frequencies = frequencies + random.uniform(-0.7, 0.7, count)
    phases, strengths = random.uniform(0, 1, count), random.uniform(0.7, 1.3, count)
    turns = frequencies[:, None] * np.arange(LENGTH) / LENGTH + phases[:, None]
    windows = random.normal(0, NOISE, (count, AXES, LENGTH))
    windows[np.arange(count), axes] += strengths[:, None] * np.sin(2 * np.pi * turns)
    return windows.astype(np.float32), labels


def _random(purpose: str, student: str) -> np.random.Generator:
    return np.random.default_rng(list(hashlib.sha256(f"{purpose}\n{student}".encode()).digest()))


LESSON = Lesson("Lab 5: Design to a budget", "labs/05_design_to_a_budget.ipynb")
