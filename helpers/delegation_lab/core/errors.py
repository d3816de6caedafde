"""The errors that users are meant to read."""

from __future__ import annotations

import difflib
import re
import tempfile
from collections.abc import Iterable

from .keywords import as_keywords


class LabError(Exception):
    """Something the user can put right. The message names the cause and the remedy."""

    def _render_traceback_(self) -> list[str]:
        # IPython calls this in place of printing our call stack. `%debug` still has the stack.
        return [f"{type(self).__name__}: {as_keywords(str(self))}"]


class DownloadError(LabError):
    """Pretrained weights could not be fetched."""


class DamagedFile(LabError):
    """A file that should hold JSON does not."""

    def __init__(self, message: str, is_empty: bool) -> None:
        super().__init__(message)
        self.is_empty = is_empty


class MachineError(LabError):
    """The disk, the memory or the time ran out, which says nothing of the model."""


class LayerUnknown(LabError):
    """The toolchain failed, and did not say on which layer."""

    def __init__(self, fact: str, remedy: str) -> None:
        super().__init__(f"{fact} {remedy}")
        self.fact = fact


class ClaimError(LabError):
    """An outcome that a lesson states is not true of the live result."""


class CheckFailed(LabError):
    """The work is done, and is in `result`, but it fails a check that was asked for."""

    def __init__(self, failures: list[str], result: object) -> None:
        super().__init__("\n".join(f"check failed: {failure}." for failure in failures))
        self.result = result


def unknown(what: str, given: object, choices: Iterable[str]) -> LabError:
    choices = list(choices)
    close = difflib.get_close_matches(str(given), choices, n=1)
    guess = f" Did you mean `{close[0]}`?" if close else ""
    return LabError(f"Unknown {what} `{given}`.{guess} Choose one of: {', '.join(choices)}.")


def chain(error: BaseException) -> list[BaseException]:
    """An error and its causes, the outermost first."""
    return [error, *(chain(error.__cause__) if error.__cause__ else ())]


def of_the_machine(error: BaseException) -> str | None:
    """The trouble and its remedy, if the disk or the memory ran out. No change to a model would fix that."""
    said = " ".join(f"{type(link).__name__} {link}" for link in chain(error))
    if re.search("No space left on device|quota exceeded|File too large|file write failed|unexpected pos \\d+", said):
        return (
            f"The disk is full, or over its quota. Free some space for temporary files ({tempfile.gettempdir()}) and "
            "for the cache, which `delegation-lab cache clear` empties. The model is not at fault."
        )
    if re.search("MemoryError|[Cc]an(no|')t allocate memory", said):
        return "The memory ran out. Shut down other kernels, or use a smaller model or a larger machine."
    return None


def cause(error: BaseException, limit: int = 400) -> str:
    """One line on the innermost cause: the toolchain wraps its errors in several vaguer ones."""
    while error.__cause__ is not None and not isinstance(error, LabError):
        error = error.__cause__
    text = " ".join(re.split("\n\n|Here is the node", str(error).strip())[0].split())
    text = text if len(text) <= limit else text[:limit] + "…"
    return f"{type(error).__name__}: {text}".rstrip(": .")
