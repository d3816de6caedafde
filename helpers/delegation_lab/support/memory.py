"""Handing memory back between stages, so that a notebook stays within Binder's 1 GB."""

from __future__ import annotations

import ctypes
import gc
import sys


def release(collect: bool = True) -> None:
    """Graphs hold their weights in reference cycles, and glibc keeps what is freed unless asked."""
    if collect:
        gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
