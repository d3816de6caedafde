"""Lab 1: the playground's one question, asked of each operator, position and target."""

from __future__ import annotations

import dataclasses

from ..core.results.report import Report
from ..models.builtin.operators import expression
from .lesson import Lesson
from .own_model import explain_cpu_work
from .predictions.questions import Option, Question, Quiz

PREFIX = "play."


def _outcome(report: Report) -> str:
    if report.delegate_call_sites == 1:
        return "one-and-cpu" if report.cpu_ops else "one"
    return "split" if report.regions else "none"


OUTCOMES = Question(
    PREFIX,
    "What will the program look like?",
    options=(
        Option(
            "one",
            "One region, with no model work on the CPU",
            "It takes only one unsupported operator inside a layer.",
        ),
        Option(
            "one-and-cpu",
            "One region, with model work on the CPU before or after it",
            "That takes an operator that is unsupported, and has no supported work on one side of it.",
        ),
        Option(
            "split",
            "Two or more regions",
            "That takes an unsupported operator with supported work on both sides. The backend can build many "
            "operators from simpler ones, or from a look-up table.",
        ),
        Option("none", "No region at all", "The two convolutions are supported, whatever stands beside them."),
    ),
    result=_outcome,
    evidence=explain_cpu_work,
    why="A layer is broken into operators, and each is judged alone. A region is cut only where supported "
    "work needs a result from the CPU that itself follows supported work.",
)


def round_quiz(operator: str, position: str, target: str) -> Quiz:
    name = f"{PREFIX}{operator}.{position}.{target}"
    prompt = f"`{expression(operator)}`, position: {position}, target: {target}"
    return Quiz(name, {"the build": Report}, (dataclasses.replace(OUTCOMES, id=name, prompt=prompt),))


LESSON = Lesson("Lab 1: Operator playground", "labs/01_operator_playground.ipynb")
