"""The playground's menus, a round's details and the score, for the notebook and the site alike."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from markupsafe import Markup

from ..core.results.report import Report
from ..core.targets import Target
from ..lessons.playground import OUTCOMES
from ..models.builtin.operators import OPERATORS, POSITIONS
from . import flow, markup, tables

COLUMNS = ("Operator", "Position", "Target", "First prediction", "Result", "Matched")
NO_ROUNDS = "No rounds played yet."
SCORE = "Score: {matched} of {played} on the first try."


def menus(operators: Iterable[str], targets: Sequence[str], button: str) -> Markup:
    code = {name: OPERATORS[name] for name in operators}
    choices = {"operators": code, "positions": POSITIONS, "targets": targets, "target": Target().npu}
    return markup.render("playground.html", question=OUTCOMES, button=button, **choices)


def details(report: Report) -> markup.Piece:
    return (tables.reasons(report).body if report.cpu_ops else markup.EMPTY) + flow.diagram(report).body
