"""Which CPU kernels ExecuTorch ships, read from the lists in the installed package.

Packaging never checks this. A .pte can name an operator that no runtime is able to run.
"""

from __future__ import annotations

import functools

import yaml

from ..core.places import package_file

_LISTS = {
    "quantized": "kernels/quantized/quantized.yaml",
    "cortex_m": "backends/cortex_m/ops/operators.yaml",
    "portable": "kernels/portable/functions.yaml",
}


@functools.cache
def _libraries() -> dict[str, str]:
    found = {}
    for library, file in _LISTS.items():
        for entry in yaml.load(package_file("executorch", file).read_bytes(), yaml.CSafeLoader):
            name = entry.get("op") or entry["func"].partition("(")[0]  # `func` is a whole signature
            found[name.replace("::", ".") if "::" in name else f"aten.{name}"] = library
    return found


def library_of(op: str) -> str | None:
    """The library that has a kernel for `op`, as in `aten.add.out`, or None."""
    if op.startswith(("executorch_prim.", "aten.sym_", "aten._local_scalar_dense", "higher_order.")):
        return "runtime"  # part of the interpreter itself
    return _libraries().get(op)
