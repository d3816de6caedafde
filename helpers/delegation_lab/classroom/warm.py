"""Filling the cache with everything that a student's first visit builds, in course order.

It runs the notebooks' own cells, so it cannot drift from them, and it covers the models that they define.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from unittest.mock import patch

from ..core import progress
from ..lessons.catalogue import LESSONS


def warm(say: Callable[[str], None]) -> None:
    def results_only(message: str) -> None:
        if not message.startswith("["):  # one line for each result, not for each stage
            say(message)

    before = progress.DEFAULT.set(results_only)
    try:
        with tempfile.TemporaryDirectory() as out, patch.dict(os.environ, DELEGATION_LAB_ARTIFACTS=out):
            for lesson in LESSONS:
                # A kernel's name for its namespace, which the key of a class from a cell includes.
                names = {"__name__": "__main__"}
                for cell in lesson.builds:
                    exec(compile(cell, "<cell>", "exec", dont_inherit=True), names)
    finally:
        progress.DEFAULT.reset(before)
