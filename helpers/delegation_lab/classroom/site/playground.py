"""Lab 1 on the site: a part of the playground, with every round built beforehand."""

from __future__ import annotations

import itertools

from markupsafe import Markup

from ...core.progress import silent
from ...lessons.playground import OUTCOMES, PREFIX, round_quiz
from ...models.builtin import operators
from ...models.builtin.descriptions import SmallNetwork
from ...models.builtin.operators import POSITIONS
from ...views import markup, rounds
from ...workflows.build import build
from . import pieces

# Enough for the lab's four challenges, with a case of each common reason to stay on the CPU.
OPERATORS = ("avg_pool_4", "gelu", "instance_norm", "lrn", "mish", "silu", "sort", "where")
TARGETS = ("ethos-u55-128", "ethos-u85-256")


def panel() -> Markup:
    played = {}
    for operator, position, target in itertools.product(OPERATORS, POSITIONS, TARGETS):
        quiz = round_quiz(operator, position, target)
        report = build(SmallNetwork(operator, position), target, progress=silent)
        played[quiz.id] = pieces.comparison(quiz, [report]) + score(with_table=False) + rounds.details(report)
    note = markup.note(
        f"These {len(played)} rounds were compiled beforehand. A notebook has more operators and targets."
    )
    menus = pieces.widget(
        "playground", rounds.menus(OPERATORS, TARGETS, "Lock in and reveal") + note, {"prefix": PREFIX}
    )
    return menus + markup.render("site/rounds.html", rounds=played)


def score(with_table: bool) -> Markup:
    slots = {name: Markup('<span data-slot="{}"></span>').format(name) for name in ("matched", "played")}
    return markup.render(
        "site/score.html",
        settings={
            "prefix": PREFIX,
            "labels": {option.id: option.label for option in OUTCOMES.options},
            "operators": operators.OPERATORS,
        },
        no_rounds=rounds.NO_ROUNDS,
        line=Markup(rounds.SCORE).format(**slots),
        columns=rounds.COLUMNS if with_table else (),
    )
