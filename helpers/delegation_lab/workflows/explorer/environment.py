"""Model Explorer needs an environment of its own: its .pte adapter and tosa-tools want different flatbuffers."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from ...core import children, places
from ...core.errors import LabError

_INSTALLER = children.Child("Model Explorer's installer", 3600)
PINS = (
    "ai-edge-model-explorer==0.1.34",
    "tosa-adapter-model-explorer==0.1.0",
    "pte-adapter-model-explorer==0.2.0",
)


def installed(say: Callable[[str], None]) -> Path:
    """Its Python."""
    home = places.explorer()
    python = home / "env" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp = home / "installed.txt"
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / "install.lock"):
        if python.exists() and stamp.exists() and stamp.read_text() == " ".join(PINS):
            return python
        say(f"First use: installing Model Explorer into {home}. It takes about 500 MB. Press Ctrl-C to cancel.")
        stamp.unlink(missing_ok=True)
        for command in (
            [sys.executable, "-m", "venv", "--clear", str(home / "env")],
            [str(python), "-m", "pip", "install", *PINS],
        ):
            done = children.run(_INSTALLER, command)
            if done.returncode != 0:
                last_words = " ".join(done.stdout.decode(errors="replace").split())[-400:]
                raise LabError(
                    f"Installing Model Explorer failed: {last_words}. Check the network and the free disk space, then "
                    "run the command again."
                )
        stamp.write_text(" ".join(PINS))
    return python
