"""Naming, downloading and loading the journal: on Binder, a download is the only lasting copy."""

from __future__ import annotations

from typing import Any

from ..core.errors import LabError
from ..core.files import StrPath, parse_json, read_json
from ..core.words import counted
from ..lessons.predictions.journal import Journal, checked_text, was_replaced
from ..lessons.predictions.merging import OtherStudent
from ..lessons.predictions.records import from_data
from ..lessons.predictions.watching import announce
from . import markup
from .outputs import show_widget, stand_in
from .widget import Reply, Widget, front

MAX_UPLOAD_MB = 5  # Jupyter's server drops the connection at a message of 10 MB


def journal(
    *, load: StrPath | None = None, name: str | None = None, merge: bool = False, replace: bool = False
) -> None:
    """Show the panel. `load` merges in a downloaded journal, and `name` puts your name on yours.

    If the two journals may be different students', say what to do: `replace` the one here, or `merge` them.
    """
    book, said = Journal(), ""
    if merge and replace:
        raise LabError("Give `merge=True` or `replace=True`, and not both.")
    if name is not None:
        checked_text(name, "name")
    if load is not None:
        other = from_data(read_json(load, "journal"), str(load))
        try:
            said = f"Loaded. {book.merge(other, confirmed=merge)}"
        except OtherStudent:
            if not replace:
                raise
            said = f"Loaded. {book.replace(other)}"
    if name is not None:
        book.set_name(name)
    announce(book.path)
    instead = stand_in(
        markup.note("In JupyterLab, this is where you download or load your predictions."),
        "**To do that now,** run the notebook's first code cell, and then this one.",
    )
    panel = Panel(book, said)
    show_widget(panel, instead).follow(book, panel.refresh)


class Panel(Widget):
    _esm = front("storage.js", "kernel.js", "fields.js", "journal.js")
    _css = front("form.css")

    def __init__(self, book: Journal, said: str = "") -> None:
        self.book = book
        super().__init__(markup.render("journal.html", said=said, limit_mb=MAX_UPLOAD_MB, draft=f"{book.path}/name"))

    def read_state(self) -> dict[str, Any]:
        try:
            contents = self.book.read()
            summary = f"Locked so far: {counted(len(contents.answers), 'answer')}."
            kept = self.book.last_load()
            return {
                "name": contents.name or "",
                "summary": summary if contents.answers else "None locked yet.",
                "student": contents.student_id if self.book.path.exists() else "",
                "undo": kept.name if kept else "",
                "replaced": bool(kept and was_replaced(kept)),
            }
        except LabError as error:
            return {"name": "", "summary": str(error)}

    def on_name(self, name: str) -> Reply:
        self.book.set_name(name)
        self._changed()
        return {"message": "Name saved." if name.strip() else "Name removed."}

    def on_download(self, name: str | None = None) -> Reply:
        """The journal as it is on disk now. `name` has been typed, and may not be saved yet."""
        if name is not None:
            self.book.set_name(name)
        self._changed()
        contents = self.book.read()
        if not contents.answers:
            raise LabError("There is nothing to download yet. Lock in a prediction first.")
        file = contents.file_name
        whose = f"the name “{contents.name}”" if contents.name else "no name"
        message = f"Downloaded {file}, with {counted(len(contents.answers), 'answer')} and {whose}."
        return {"file": file, "text": contents.to_json().decode(), "message": message}

    def on_load(self, file: str, data: bytes = b"", merge: bool = False, replace: bool = False) -> Reply:
        other = from_data(parse_json(data, f"file `{file}`"), file)
        try:
            said = self.book.merge(other, confirmed=merge)
        except OtherStudent as error:
            if not replace:
                return {"question": f"{error.doubt} Are the answers here yours too?"}
            said = self.book.replace(other)
        self._changed()
        return {"message": f"Loaded. {said}"}

    def on_start(self, student: str) -> Reply:
        """`student` is the id of the journal to leave, so that a request which is repeated does no harm."""
        said = self.book.replace(None) if student == self.book.read().student_id else ""
        self._changed()
        return {"message": f"This is a new journal. {said}".strip()}

    def on_undo(self, kept: str) -> Reply:
        said = self.book.undo_load(kept)
        self._changed()
        return {"message": said}

    def _changed(self) -> None:
        announce(self.book.path)
        self.refresh()
