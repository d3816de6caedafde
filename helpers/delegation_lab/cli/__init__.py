"""The delegation-lab command: arguments in, text out."""

from __future__ import annotations

import gc
import sys
from collections.abc import Sequence

from ..core.errors import LabError, cause
from . import output
from .arguments import parser


def main(argv: Sequence[str] | None = None) -> int:
    """Exit with 0 on success, 1 if the work could not be done, 2 on bad usage, and 3 on an error or a failed gate."""
    status = _run(argv)
    if argv is None:  # this process is the command, and ends now
        output.show("", end="")
        output.close()
        gc.freeze()  # or Python spends its last second sorting through the toolchain's objects
    return status


def _run(argv: Sequence[str] | None) -> int:
    args = parser().parse_args(argv)
    try:
        return args.command(args) or 0
    except KeyboardInterrupt:
        print("Interrupted. Earlier artifacts and the cache are intact.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # the reader, such as `head`, has what it wanted
        return 0
    except Exception as error:
        if getattr(args, "debug", False):
            raise
        message = error if isinstance(error, LabError) else f"{cause(error)}. Add --debug to see where."
        print(f"error: {message}", file=sys.stderr)
        return 1
