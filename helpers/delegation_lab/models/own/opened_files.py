"""Which files a model file reads as it runs: the modules that it imports, its weights, and its data."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from unittest.mock import patch

_PATHS = (str, bytes, os.PathLike)
_OPENED: ContextVar[set[Path] | None] = ContextVar("opened", default=None)


@contextmanager
def watching() -> Iterator[set[Path]]:
    import torch

    load = torch.export.load

    def noting_load(f: Any, **options: Any) -> Any:  # it opens its file from C++, where no hook sees it
        _note("open", (f,))
        return load(f, **options)

    _listen()
    opened: set[Path] = set()
    before = _OPENED.set(opened)
    try:
        with patch.object(torch.export, "load", noting_load):
            yield opened
    finally:
        _OPENED.reset(before)


@functools.cache  # Python cannot remove a hook, so there is only ever one
def _listen() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and (opened := _OPENED.get()) is not None and isinstance(arguments[0], _PATHS):
        opened.add(Path(os.fsdecode(arguments[0])).absolute())
