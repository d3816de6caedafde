"""Where in the user's model something comes from: the module, and the line of their own code."""

from __future__ import annotations

import itertools
import re
import site
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from traceback import StackSummary, extract_tb
from typing import Any
from unittest.mock import patch

from ..core.places import PACKAGE
from ..core.results.program import Source

_LIBRARIES = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"), str(PACKAGE))
_FRAME = re.compile(r'File "(.+?)", line (\d+)')
_CELL = re.compile(r"<cell>|<ipython-input|ipykernel_\d+[/\\]\d+\.py$")


def is_own(file: str) -> bool:
    return bool(_CELL.search(file)) or not file.startswith((*_LIBRARIES, "<"))


def own_line(frames: Iterable[tuple[str, int | str | None]]) -> str | None:
    """The innermost of these (file, line) pairs that is not in a library, as in `my_model.py line 14`."""
    own = [(file, line) for file, line in frames if is_own(file)]
    if not own:
        return None
    file, line = own[-1]
    return f"line {line} of its cell" if _CELL.search(file) else f"{Path(file).name} line {line}"


def line_of(error: BaseException) -> str | None:
    """The user's own line at which it was raised."""
    return own_line((frame.filename, frame.lineno) for frame in extract_tb(error.__traceback__))


@contextmanager
def tracing_own_lines() -> Iterator[None]:
    """torch.export notes only the frames that are named `forward`. Have it note the user's other functions too."""
    from torch.fx.proxy import TracerBase

    stock = TracerBase._filter_traceback_frames

    def kept(tracer: Any, frames: StackSummary) -> StackSummary:
        usual = stock(tracer, frames)
        inside = itertools.dropwhile(lambda frame: frame.name != "forward", frames)
        return StackSummary.from_list([frame for frame in inside if frame in usual or is_own(frame.filename)])

    with patch.object(TracerBase, "_filter_traceback_frames", kept):
        yield


def of_node(node: Any) -> Source:
    """Code in the model's own forward() belongs to the module `forward`."""
    stack = list(node.meta.get("nn_module_stack", {}).values())
    path, kind = stack[-1] if stack else ("", "Wrapper")
    kind = str(getattr(kind, "__name__", kind)).rsplit(".", 1)[-1]
    line = own_line(_FRAME.findall(node.meta.get("stack_trace") or ""))
    if not path and kind == "Wrapper":
        return Source(path="", module="(no source module)", line=line)
    return Source(path=path or "forward", module=f"{path or 'forward'} ({kind})", line=line)


def is_in_a_layer(node: Any) -> bool:
    """Whether it comes from a layer of torch.nn, and not from a call in somebody's own forward()."""
    _, kind = next(reversed(node.meta.get("nn_module_stack", {}).values()), ("", ""))
    return str(kind).startswith("torch.nn.modules.")
