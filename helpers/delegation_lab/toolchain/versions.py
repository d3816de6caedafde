"""The versions on which tests/toolchain/test_same_bytes.py has compared the shortcuts with plain ExecuTorch."""

from __future__ import annotations

from importlib import metadata

TESTED_ON = {"executorch": ("1.5.1",), "torchao": ("0.18.0",), "torch": ("2.13.0", "2.14.1")}


def untested() -> dict[str, str]:
    """The installed version of each package for which it is none of those."""
    installed = {name: _installed(name) for name in TESTED_ON}
    return {name: version for name, version in installed.items() if version not in TESTED_ON[name]}


def _installed(name: str) -> str:
    try:
        return metadata.version(name).split("+")[0]
    except metadata.PackageNotFoundError:
        return "(not installed)"
