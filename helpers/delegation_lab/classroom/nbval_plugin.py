"""A pytest plugin: under --nbval, notebooks get a temporary journal and artifacts folder.

So validating a course never reads or marks the predictions of whoever works in it.
"""

from __future__ import annotations

import tempfile
from pathlib import Path

import pytest


def pytest_configure(config: pytest.Config) -> None:
    if config.getoption("nbval", False) or config.getoption("nbval_lax", False):
        folder, patch = tempfile.TemporaryDirectory(prefix="delegation-lab-"), pytest.MonkeyPatch()
        patch.setenv("DELEGATION_LAB_JOURNAL", str(Path(folder.name, "predictions.json")))
        patch.setenv("DELEGATION_LAB_ARTIFACTS", folder.name)
        config.add_cleanup(folder.cleanup)
        config.add_cleanup(patch.undo)
