"""A lesson as one object: its quizzes, the claims that keep its text true, and the builds that it needs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..core import places
from ..core.errors import LabError
from ..core.files import read_json
from .predictions.questions import Quiz

BUILD_TAG = "build"


class Absent(LabError):
    """A result lacks the thing that a question or a claim is about, such as a first region."""


@dataclass(frozen=True)
class Claim:
    """An outcome that a lesson's text states. Its id is neutral, so a notebook can name it."""

    id: str
    statement: str
    needs: Mapping[str, type]  # what `holds` takes, in order
    holds: Callable[..., object]
    of_each: bool = False  # it needs one result, and is checked on as many as are given


@dataclass(frozen=True)
class Notice:
    """Prose that would give an answer away. A notebook shows it with `lab.show(views.notice(id), after=guess)`."""

    id: str
    paragraphs: tuple[str, ...]
    title: str = "What to notice"


@dataclass(frozen=True)
class Lesson:
    """A module of this package that names one of these `LESSON` is part of the course. So is a lab."""

    title: str
    notebook: str  # relative to the course folder
    quizzes: tuple[Quiz, ...] = ()
    claims: tuple[Claim, ...] = ()
    notices: tuple[Notice, ...] = ()

    @property
    def path(self) -> Path:
        return places.course() / self.notebook

    @property
    def builds(self) -> list[str]:
        """The code that makes what a first visit needs: the notebook's own cells that are tagged `build`."""
        cells = read_json(self.path, "notebook")["cells"]
        return ["".join(cell["source"]) for cell in cells if BUILD_TAG in cell["metadata"].get("tags", ())]
