"""Naming, downloading and loading the journal: on Binder, a download is the only lasting copy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from ..predictions.guess import announce, watch
from ..predictions.journal import Journal, from_data
from ..support.errors import LabError
from ..support.files import StrPath, parse_json, read_json
from . import markup
from .form import html_widget, show_widget


def journal(*, load: StrPath | None = None, name: str | None = None) -> None:
    """Show the panel. `load` merges in a downloaded journal, and `name` puts your name on yours."""
    book = Journal()
    if load is not None:
        book.merge(from_data(read_json(load, "journal"), str(load)))
    if name is not None:
        book.set_name(name)
    announce(book)
    show_widget(Panel(book).box, markup.note("In JupyterLab, this is where you download or load your predictions."))


class Panel:
    def __init__(self, book: Journal) -> None:
        self.book = book
        self.name = widgets.Text(placeholder="Your name (optional)", continuous_update=False)
        self.upload = widgets.FileUpload(description="Load saved predictions", layout={"width": "17em"})
        self.link, self.message = widgets.HTML(), widgets.HTML()
        heading = html_widget(markup.title("Your predictions"))
        controls = widgets.HBox([self.name, self.upload], layout={"flex_flow": "row wrap"})
        self.box = widgets.VBox([heading, self.link, controls, self.message]).add_class("dl-form")
        self._redraw()
        self.name.observe(lambda change: self._try(lambda: book.set_name(change.new), "Name saved."), "value")
        self.upload.observe(self._uploaded, "value")
        watch(book, None, self._redraw)

    def _redraw(self) -> None:
        contents = self.book.read()
        self.name.value = contents.name or ""
        name = f"predictions-{contents.student_id[:8]}.json"
        link = markup.download_link("Download them", name, contents.to_json())
        self.link.value = f"Locked so far: {len(contents.answers)}. {link}" if contents.answers else "None locked yet."

    def _uploaded(self, change: Any) -> None:
        for file in change.new:

            def load(file: Any = file) -> None:
                self.book.merge(from_data(parse_json(bytes(file.content), f"file `{file.name}`"), file.name))

            self._try(load, "Loaded. Predictions that were already here are kept too.")

    def _try(self, action: Callable[[], None], success: str) -> None:
        try:
            action()
            announce(self.book)
            self.message.value = markup.status(success)
        except LabError as error:
            self.message.value = markup.status(str(error))
