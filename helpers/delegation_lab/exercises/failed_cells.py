"""When a cell fails, the names that it should have set still hold older results. Lab 3 has them forgotten."""

from __future__ import annotations

import re

from IPython import get_ipython
from IPython.core.interactiveshell import ExecutionResult


def forget_failed_cells() -> None:
    """From now on, a cell that fails leaves None in each name that it assigns, even if it never began to run."""
    if (shell := get_ipython()) and _forget not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _forget)


def _forget(result: ExecutionResult | None) -> None:
    shell = get_ipython()
    if shell is None or result is None or result.success or result.info is None:
        return
    # A cell with a syntax error cannot be parsed, so this goes by the lines' beginnings.
    assigned = re.findall(r"^(\w+) *=(?!=)", result.info.raw_cell or "", re.MULTILINE)
    if names := [name for name in dict.fromkeys(assigned) if name in shell.user_ns]:
        shell.user_ns.update(dict.fromkeys(names))
        print(f"This cell failed, so these are now None, and no later cell will use older ones: {', '.join(names)}.")
