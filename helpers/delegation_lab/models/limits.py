"""How large a model may be. Past these limits a build is refused, instead of running out of memory."""

from __future__ import annotations

import os

from ..errors import LabError

DEFAULT_MB = 300


def check_size(size: int, what: str) -> None:
    value = os.environ.get("DELEGATION_LAB_MAX_MODEL_MB") or str(DEFAULT_MB)
    if not value.isdecimal():
        raise LabError(f"DELEGATION_LAB_MAX_MODEL_MB is `{value}`. Set it to a whole number of megabytes.")
    if size > int(value) * 1_000_000:
        raise LabError(
            f"{what}: {size / 1e6:,.0f} MB, over the limit of {value} MB. A build needs roughly ten times "
            "that much memory. Use a smaller model or input; or, if you have the memory, raise "
            "DELEGATION_LAB_MAX_MODEL_MB."
        )
