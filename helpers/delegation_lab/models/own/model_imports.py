"""Running a model file so that it, and the user's modules that it imports, are read afresh from disk."""

from __future__ import annotations

import importlib
import importlib.machinery as machinery
import importlib.util
import sys
import types
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..sources import is_own


class _FromText(machinery.SourceFileLoader):
    """Python's bytecode cache misses an edit that is made within a second and keeps the size."""

    def get_code(self, fullname: str) -> types.CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


class _Finder:
    """For Python files in the project, and in any folder that the model file adds to the path."""

    def __init__(self, root: Path) -> None:
        self.root, self.usual = root, set(sys.path)

    def holds(self, file: str | None) -> bool:
        folders = [self.root, *(Path(entry).resolve() for entry in set(sys.path) - self.usual)]
        return bool(file and is_own(file) and any(Path(file).resolve().is_relative_to(f) for f in folders))

    def find_spec(self, name: str, path: Sequence[str] | None, _target: object = None) -> machinery.ModuleSpec | None:
        spec = machinery.PathFinder.find_spec(name, path)
        if spec is None or not isinstance(spec.loader, machinery.SourceFileLoader) or not self.holds(spec.origin):
            return None
        spec.loader = _FromText(name, spec.loader.path)
        return spec


@contextmanager
def running(path: Path) -> Iterator[types.ModuleType]:
    """Its modules stay imported until the next model file is run, since `forward` may still import them."""
    file = path.resolve()
    packages = next(n for n, folder in enumerate(file.parents) if not (folder / "__init__.py").is_file())
    root = file.parents[packages]
    folders = list(dict.fromkeys([str(file.parent), str(root)]))
    for name, module in list(sys.modules.items()):
        if isinstance(vars(module).get("__loader__") if hasattr(module, "__dict__") else None, _FromText):
            _forget(name)
    hidden = _same_names(folders)
    finder, path_before = _Finder(root), list(sys.path)
    sys.meta_path.insert(sys.meta_path.index(machinery.PathFinder), finder)
    sys.path[:0] = folders
    importlib.invalidate_caches()
    try:
        package = ".".join(file.parent.relative_to(root).parts)
        name = f"{package}.{file.stem}" if package else f"_delegation_lab_model_{file.stem}"
        if package:
            importlib.import_module(package)
        yield sys.modules.get(name) or _execute(name, file)
    finally:
        sys.meta_path.remove(finder)
        sys.path[:] = path_before
        sys.modules.update(hidden)


def _execute(name: str, file: Path) -> types.ModuleType:
    loader = _FromText(name, str(file))
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def _forget(name: str) -> None:
    """With any folder above it that has no __init__.py, which would still hold it as an attribute."""
    sys.modules.pop(name, None)
    parent = name.rpartition(".")[0]
    if parent in sys.modules and getattr(sys.modules[parent], "__file__", None) is None:
        _forget(parent)


def _same_names(folders: list[str]) -> dict[str, types.ModuleType]:
    """Set aside the modules that the caller imported under the names of the project's files."""
    local = {entry.name.removesuffix(".py") for folder in folders for entry in Path(folder).iterdir()} - {"__main__"}
    named = {name: module for name, module in sys.modules.items() if name.partition(".")[0] in local}
    files = {name: str(getattr(module, "__file__", "")) for name, module in named.items()}
    return {name: sys.modules.pop(name) for name, file in files.items() if file.endswith(".py") and is_own(file)}
