"""Ordinary cell outputs that can be redrawn, so that they are current and also survive saving.

Jupyter's own way to update an output is forgotten when the page reloads. So each output also carries an id
in its metadata, by which an invisible widget (front/outputs.js) finds it in the notebook and replaces it.
"""

from __future__ import annotations

import uuid
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from IPython import get_ipython
from IPython.core.interactiveshell import ExecutionInfo
from IPython.display import DisplayHandle, display
from markupsafe import Markup

from ..lessons.predictions.guess import Guess
from ..lessons.predictions.journal import Journal
from ..lessons.predictions.watching import watch
from . import markup
from .markup import View
from .widget import Widget, front

_SHOWN: dict[str, Output] = {}
_courier: _Courier | None = None


class Output:
    """Displayed when it is made, and looked after until its cell is run again."""

    def __init__(self, view: View, guess: Guess | None = None) -> None:
        global _courier
        if _courier is None and (shell := get_ipython()):
            shell.events.register("pre_run_cell", _forget_cell)
        if _courier is None or _courier.comm is None:
            _courier = _Courier()
        self.id, self.view, self.guess, self.version = uuid.uuid4().hex, view, guess, 0
        self.cleanup, self._handle = ExitStack(), DisplayHandle()
        self.cell = _running_cell()
        _SHOWN[self.id] = self
        self._handle.display(view, metadata=self._metadata())

    def follow(self, journal: Journal, redraw: Callable[[], None]) -> None:
        self.cleanup.callback(watch(journal.path, redraw))

    def update(self, view: View) -> None:
        if view.html != self.view.html:
            self.view, self.version = view, self.version + 1
            self._handle.update(view, metadata=self._metadata())
            self.deliver()

    def deliver(self) -> None:
        data = {"text/html": self.view._repr_html_(), "text/plain": repr(self.view)}
        if _courier is not None:
            _courier.send({"output": {"output_type": "display_data", "data": data, "metadata": self._metadata()}})

    def _metadata(self) -> dict[str, Any]:
        return {"delegation_lab": {"id": self.id, "version": self.version}}


class _Courier(Widget):
    _esm = front("storage.js", "kernel.js", "outputs.js")

    def on_catch_up(self, versions: dict[str, int]) -> None:
        """A page has loaded, with the outputs as they were last saved."""
        for name, version in versions.items():
            if name in _SHOWN and _SHOWN[name].version != version:
                _SHOWN[name].deliver()

    def on_opened(self, folds: list[str]) -> None:
        guesses = {(o.guess.journal.path, o.guess.quiz.id): o.guess for o in _SHOWN.values() if o.guess}
        for guess in guesses.values():
            guess.note_opened(folds)


def _running_cell() -> str | None:
    """Its id, where the front end gives one."""
    kernel = getattr(get_ipython(), "kernel", None)
    return kernel.get_parent().get("metadata", {}).get("cellId") if kernel else None


def _forget_cell(run: ExecutionInfo) -> None:
    """Its outputs are gone. Left alone, an old reveal would go on grading against an old build."""
    for output in list(_SHOWN.values()):
        if output.cell and output.cell == run.cell_id:
            _SHOWN.pop(output.id).cleanup.close()


def stand_in(html: markup.Piece | Markup, how_to_go_on: str) -> View:
    """What is seen in place of a widget where it has no kernel: in a reopened notebook, or an exported copy."""
    return View(markup.render("stand_in.html", html=html, how_to_go_on=how_to_go_on))


def show_widget(widget: Widget, instead: View, guess: Guess | None = None) -> Output:
    """Display a widget after its stand-in, and return the stand-in's output. Only one of the two is ever seen."""
    output = Output(instead, guess)
    output.cleanup.callback(widget.close)
    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    display(
        {"application/vnd.jupyter.widget-view+json": view, "text/html": "<span></span>", "text/plain": ""}, raw=True
    )
    return output
