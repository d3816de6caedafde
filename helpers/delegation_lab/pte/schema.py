"""ExecuTorch's own classes for the .pte format, without the five seconds that importing `executorch.exir` takes."""

from __future__ import annotations

import importlib
import sys
import types
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..core.places import package_file
from ..core.process import TURN

_PARENT = "executorch.exir._serialize"
_PACKAGE = f"{_PARENT}.generated.executorch_flatbuffer"


@contextmanager
def _imported_as(modules: dict[str, Any]) -> Iterator[None]:
    """For a moment, these are all that Python has of ExecuTorch's serializer."""

    def take_out() -> dict[str, Any]:
        names = [name for name in list(sys.modules) if name in modules or name.startswith(f"{_PARENT}.generated")]
        return {name: sys.modules.pop(name) for name in names}

    with TURN:
        real = take_out()
        sys.modules.update(modules)
        try:
            yield
        finally:
            take_out()
            sys.modules.update(real)


def _load() -> Any:
    """A private copy, since it has to be fixed before it can read."""
    parent = types.ModuleType(_PARENT)  # an empty stand-in, so that no __init__ above it is run
    parent.__path__ = [str(package_file("executorch", "exir/_serialize"))]
    with _imported_as({_PARENT: parent}):
        package = importlib.import_module(_PACKAGE)
    # Each module imports the classes that it reads, and then hides them behind modules of the same names.
    for names in (vars(getattr(package, module)) for module in package.__all__):
        names |= {name: getattr(names[name], name, names[name]) for name in package.__all__ if name in names}
    return package


_CLASSES = _load()


def table(name: str, /, **fields: Any) -> Any:
    """A new table of program.fbs, such as `Tensor`."""
    made = getattr(getattr(_CLASSES, name), f"{name}T")()
    vars(made).update(fields)
    return made


def constant(enum: str, name: str) -> int:
    return getattr(getattr(getattr(_CLASSES, enum), enum), name)


def kind_of(made: Any) -> str:
    return type(made).__name__.removesuffix("T")


def parse(data: bytes) -> Any:
    with _imported_as({_PACKAGE: _CLASSES}):  # some of the classes import others as they read
        return _CLASSES.Program.ProgramT.InitFromPackedBuf(data)
