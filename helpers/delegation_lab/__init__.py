"""Delegation Lab: predict, compile and explain what runs on an Arm Ethos-U NPU.

The names below are the public interface; docs/reference.md describes them. They load on first use,
so importing the package is instant and needs neither torch nor ExecuTorch.
"""

from __future__ import annotations

import importlib
from typing import Any

_MODULES = ("lessons", "models", "views")
_HOMES = {
    "LabError": "errors",
    "Report": "report",
    "Target": "targets",
    "build": "pipeline",
    "sweep": "pipeline",
    "run": "execution",
    "study_calibration": "study",
    "predict": "views.form",
    "reveal": "views.reveal",
    "show": "views.reveal",
    "journal": "views.journal_panel",
    "verify": "lessons",
    "save_html": "views.page",
    "Playground": "exercises.playground",
    "check_lrn": "exercises.repair",
    "fvp_bundle": "handoff.fvp",
    "download": "handoff.download",
}
__all__ = sorted([*_MODULES, *_HOMES])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f".{name}", __name__)
    if name in _HOMES:
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
