"""A lesson's own explanation of a result. It is a view, so that `lab.show` keeps it back until the lock."""

from __future__ import annotations

from ..lessons.catalogue import NOTICES
from ..support.errors import unknown
from . import markup
from .markup import View


def notice(name: str, *evidence: View) -> View:
    """A lesson's explanation, folded, with any views that bear it out."""
    if name not in NOTICES:
        raise unknown("notice", name, NOTICES)
    found = NOTICES[name]
    body = markup.join(map(markup.paragraph, found.paragraphs)) + markup.join(view.html for view in evidence)
    return View(markup.folded(f"**{found.title}**", body))
