"""The operator playground: pick an operator, a position and a target, predict, and compile."""

from __future__ import annotations

from typing import Any

import ipywidgets as widgets
import pandas as pd
from IPython.display import DisplayHandle

from .. import models
from ..lessons.playground import OUTCOMES, PREFIX, round_quiz
from ..models.operators import OPERATORS, POSITIONS
from ..predictions.guess import Guess
from ..predictions.journal import Journal
from ..settings.targets import NPUS, Target
from ..support.errors import LabError
from ..support.progress import Progress
from ..views import flow, markup, tables
from ..views.form import answer_field, html_widget, show_widget
from ..views.markup import View
from ..views.reveal import comparison
from ..workflows.building import build


class Playground:
    """Only the first prediction for each combination counts, and the score is kept in the journal."""

    def __init__(self) -> None:
        self._journal = Journal()

    def play(
        self, operator: str, position: str, target: str, prediction: str, *, progress: Progress | None = None
    ) -> View:
        """One round in code. `prediction` is an option's letter."""
        model, chip = models.small(operator, position), Target(target)
        guess = Guess(round_quiz(operator, position, target), self._journal)
        guess.lock([prediction])
        report = build(model, chip, progress=progress)
        html = comparison(guess, report) + markup.callout(self._score_line())
        details = tables.reasons(report).html if report.cpu_ops else markup.EMPTY
        return View(html + details + flow.diagram(report).html)

    def score(self) -> View:
        """Every round that you have played."""
        frame = self._rounds()
        return View(markup.title(self._score_line()) + (markup.EMPTY if frame.empty else markup.table(frame)), frame)

    def panel(self) -> None:
        """Play with menus and a button."""
        _Panel(self).show()

    def _rounds(self) -> pd.DataFrame:
        rows = [
            {
                **dict(zip(("Operator", "Position", "Target"), name.split(".")[1:], strict=False)),
                "First prediction": OUTCOMES.label(entry.first.answer),
                "Result": OUTCOMES.label(entry.result),
                "Matched": "yes" if entry.first.answer == entry.result else "no",
            }
            for name, entry in self._journal.read().answers.items()
            if name.startswith(PREFIX) and entry.result is not None
        ]
        return pd.DataFrame(rows)

    def _score_line(self) -> str:
        rounds = self._rounds()
        if rounds.empty:
            return "No rounds played yet."
        return f"Score: {(rounds['Matched'] == 'yes').sum()} of {len(rounds)} on the first try."


class _Panel:
    def __init__(self, game: Playground) -> None:
        self.game, self.output = game, DisplayHandle()
        self.menus = [
            widgets.Dropdown(
                description="Operator",
                options=[(code, name) for name, code in OPERATORS.items()],
                value=None,
                layout={"width": "32em"},
            ),
            widgets.Dropdown(description="Position", options=POSITIONS, value="middle"),
            widgets.Dropdown(description="Target", options=NPUS, value=Target().npu),
        ]
        self.prediction = answer_field(OUTCOMES)
        self.button = widgets.Button(
            description="Lock in and compile", button_style="primary", layout={"width": "15em"}
        )
        self.message = widgets.HTML()
        self.button.on_click(self._clicked)
        for menu in self.menus:
            menu.observe(self._new_round, "value")

    def show(self) -> None:
        prompt = html_widget(markup.title(OUTCOMES.prompt))
        rows = [
            html_widget(markup.title("Set up a round")),
            *self.menus,
            prompt,
            self.prediction,
            self.button,
            self.message,
        ]
        show_widget(widgets.VBox(rows).add_class("dl-form"), markup.note("In JupyterLab, the menus appear here."))
        self.output.display(View(markup.note("Each round's result appears here.")))

    def _new_round(self, _change: Any) -> None:
        self.prediction.value = None

    def _say(self, message: str) -> None:
        self.message.value = markup.status(message)

    def _clicked(self, _button: widgets.Button) -> None:
        operator, position, target = (menu.value for menu in self.menus)
        if operator is None or self.prediction.value is None:
            self._say("Choose an operator and a prediction first.")
            return
        self.button.disabled = True
        try:
            self.output.update(self.game.play(operator, position, target, self.prediction.value, progress=self._say))
        except LabError as error:
            self._say(str(error))
        except KeyboardInterrupt:
            self._say("Stopped. Press the button to try again.")
        finally:
            self.button.disabled = False
