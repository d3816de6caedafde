"""When a cell fails, the names that it should have set still hold older results. Lab 3 has them forgotten."""

from __future__ import annotations

import re
from typing import Any

from IPython import get_ipython
from IPython.core.interactiveshell import ExecutionResult

from ..core.errors import LabError


def forget_failed_cells() -> None:
    """From now on, a cell that fails leaves None in each name that it assigns, even if it never began to run."""
    if (shell := get_ipython()) and _forget not in shell.events.callbacks["post_run_cell"]:
        shell.events.register("post_run_cell", _forget)
        shell.set_custom_exc((AttributeError, TypeError), _explain)


def _explain(shell: Any, kind: type, error: Exception, traceback: Any, tb_offset: int | None = None) -> None:
    """Python's own message for a name that is None does not say why it is."""
    words = re.findall(r"\w+", shell.history_manager.input_hist_raw[-1]) if "'NoneType'" in str(error) else []
    if name := next((word for word in words if shell.user_ns.get(word, "") is None), None):
        kind, error = (
            LabError,
            LabError(f"`{name}` is None, because the cell that makes it failed. Fix that cell, and run on from there."),
        )
    shell.showtraceback((kind, error, traceback), tb_offset=tb_offset)


def _forget(result: ExecutionResult | None) -> None:
    shell = get_ipython()
    if shell is None or result is None or result.success or result.info is None:
        return
    # A cell with a syntax error cannot be parsed, so this goes by the lines' beginnings.
    assigned = re.findall(r"^(\w+) *=(?!=)", result.info.raw_cell or "", re.MULTILINE)
    if names := [name for name in dict.fromkeys(assigned) if name in shell.user_ns]:
        shell.user_ns.update(dict.fromkeys(names))
        print(f"This cell failed, so these are now None, and no later cell will use older ones: {', '.join(names)}.")
