"""The operator playground: pick an operator, a position and a target, predict, and compile."""

from __future__ import annotations

import pandas as pd

from ..core.progress import Progress
from ..core.targets import NPUS, Target
from ..lessons.playground import OUTCOMES, PREFIX, round_quiz
from ..lessons.predictions.guess import Guess
from ..lessons.predictions.journal import Journal
from ..models.builtin.descriptions import SmallNetwork
from ..models.builtin.operators import OPERATORS
from ..views import markup, rounds
from ..views.markup import View
from ..views.outputs import Output, show_widget, stand_in
from ..views.reveal import comparison
from ..views.widget import Widget, front
from ..workflows.build import build


class Playground:
    """Only the first prediction for each combination counts, and the score is kept in the journal."""

    def __init__(self) -> None:
        self._journal = Journal()

    def play(
        self, operator: str, position: str, target: str, prediction: str, *, progress: Progress | None = None
    ) -> View:
        """One round in code. `prediction` is an option's letter."""
        model, chip = SmallNetwork(operator, position), Target(target)
        guess = Guess(round_quiz(str(model.operator), model.position, chip.npu), self._journal)
        guess.lock([prediction])
        report = build(model, chip, progress=progress)
        return View(comparison(guess, report) + markup.callout(self._score_line()) + rounds.details(report))

    def score(self) -> View:
        """Every round that you have played."""
        frame = self._rounds()
        return View(
            markup.title(self._score_line()) + (markup.EMPTY if frame.empty else markup.frame_table(frame)), frame
        )

    def panel(self) -> None:
        """Play with menus and a button."""
        _Panel(self)

    def _rounds(self) -> pd.DataFrame:
        rows = [
            [
                OPERATORS.get(name.split(".")[1], name.split(".")[1]),
                *name.split(".")[2:4],
                OUTCOMES.label(entry.first.answer),
                OUTCOMES.label(entry.result),
                "yes" if entry.first.answer == entry.result else "no",
            ]
            for name, entry in self._journal.read().answers.items()
            if name.startswith(PREFIX) and name.count(".") >= 3 and entry.result is not None
        ]
        return pd.DataFrame(rows, columns=rounds.COLUMNS)

    def _score_line(self) -> str:
        played = self._rounds()
        if played.empty:
            return rounds.NO_ROUNDS
        return rounds.SCORE.format(matched=(played["Matched"] == "yes").sum(), played=len(played))


class _Panel(Widget):
    _esm = front("storage.js", "kernel.js", "fields.js", "playground.js")
    _css = front("form.css")

    def __init__(self, game: Playground) -> None:
        super().__init__(rounds.menus(OPERATORS, NPUS, "Lock in and compile"))
        self.game = game
        instead = stand_in(
            markup.note("In JupyterLab, the menus appear here."),
            "**To play,** run the cells from the top of the notebook down to this one. Your score is kept.",
        )
        show_widget(self, instead)
        self.result = Output(View(markup.note("Each round's result appears here.")))

    def on_play(self, operator: str, position: str, target: str, prediction: str) -> None:
        def say(message: str) -> None:
            self.send({"progress": message})

        self.result.update(View(markup.note("This round's result will appear here.")))
        self.result.update(self.game.play(operator, position, target, prediction, progress=say))
