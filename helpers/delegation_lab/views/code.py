"""What a lesson quotes: the code that really runs, Vela's log, and its own explanations."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Mapping

from ..core.errors import unknown
from ..core.files import existing_file
from ..core.places import PACKAGE
from ..core.results.report import Report
from ..lessons.catalogue import NOTICES
from ..models.builtin.operators import FOR_LESSONS
from ..toolchain.regions import folder_name
from ..workflows.artifacts import folder_of
from . import markup
from .labels import as_reports
from .markup import View

_SHOWN = {"WithLRN": "models/builtin/networks.py"}
_SHOWN |= {
    code.partition("(")[0]: "models/builtin/layers.py" for code in FOR_LESSONS.values() if not code.startswith("nn.")
}


def source(name: str) -> View:
    """A class of the helpers, or one method as `Class.method`. It is read, not imported."""
    owner, _, method = name.partition(".")
    if owner not in _SHOWN:
        raise unknown("class", owner, _SHOWN)
    text = (PACKAGE / _SHOWN[owner]).read_text(encoding="utf-8")
    node: ast.AST = ast.parse(text)
    for part in filter(None, (owner, method)):
        members = {child.name: child for child in ast.iter_child_nodes(node) if hasattr(child, "name")}
        if part not in members:
            raise unknown("method", part, members)
        node = members[part]
    return View(markup.code(textwrap.dedent(ast.get_source_segment(text, node, padded=True) or "")))


def vela_log(report: Report) -> View:
    """The few lines of each region's Vela log that people usually read."""
    if not as_reports([report])[0].pte_path or not report.regions:
        return View(markup.paragraph("This report has no Vela log to show."))
    parts, folder = [], folder_of(report)
    for number in range(1, len(report.regions) + 1):
        log = existing_file(folder / folder_name(number) / "vela.log", "Vela log").read_text(errors="replace")
        lines = re.findall(r"^(?:Total \S.* used|[CN]PU operators|Total .* per input|Neural network macs).*", log, re.M)
        excerpt = "\n".join(" ".join(line.split()) for line in lines)
        parts.append(markup.title(f"From Vela's log for region {number}") + markup.code(excerpt))
    key = "These are estimates. Vela's “bandwidth per input” is traffic, and its “MB” is 2²⁰ bytes (MiB)."
    return View(markup.side_by_side(parts) + markup.note(key))


def values(named: Mapping[str, object]) -> View:
    """Figures that a student has worked out, each with its label."""
    return View(markup.facts(named))


def chip() -> View:
    """A drawing of the course's system."""
    return View(markup.render("chip.html", colours=markup.COLOURS))


def notice(name: str, *evidence: View) -> View:
    """A lesson's explanation, folded, with any views that support it."""
    if name not in NOTICES:
        raise unknown("notice", name, NOTICES)
    found = NOTICES[name]
    body = markup.join(map(markup.paragraph, found.paragraphs)) + markup.join(view.html for view in evidence)
    return View(markup.folded(f"**{found.title}**", body))
