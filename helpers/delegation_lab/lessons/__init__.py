"""One module for each lesson. A new one is reached as `lessons.MODULE.QUIZ`, with no edit here."""

from __future__ import annotations

from . import catalogue as catalogue
from .baseline import BASELINE, VELA_REPORT
from .cycles import ANOTHER_SHAPE, COMMAND, MISCOUNT, SUSPECT
from .fallback import CPU_SHARES, INTEGER_IO, PAYS, SLOWER_CPU
from .first_delegate import FIRST_DELEGATE
from .hardware import CHANNELS, FAMILIES, MAC_COUNTS, MEMORY_MODES, SIZE_OR_SPEED
from .kernel_lab import KERNEL_OR_REWRITE
from .lrn import BRANCHES, LRN
from .own_model import about, about_accuracy, about_repair
from .running import ACCURACY, CALIBRATION, SAME_ANSWER, TWO_OUTPUTS

__all__ = [
    "BASELINE",
    "CALIBRATION",
    "FAMILIES",
    "FIRST_DELEGATE",
    "LRN",
    "MAC_COUNTS",
    "MEMORY_MODES",
    "SAME_ANSWER",
    "VELA_REPORT",
    "BRANCHES",
    "TWO_OUTPUTS",
    "SIZE_OR_SPEED",
    "CHANNELS",
    "PAYS",
    "SLOWER_CPU",
    "INTEGER_IO",
    "SUSPECT",
    "COMMAND",
    "MISCOUNT",
    "ANOTHER_SHAPE",
    "CPU_SHARES",
    "KERNEL_OR_REWRITE",
    "ACCURACY",
    "about",
    "about_accuracy",
    "about_repair",
]
