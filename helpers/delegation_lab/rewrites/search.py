"""Which rewrites to keep. Every judgement here rests on a real build of the whole model.

All the rewrites are built together first, since neighbours may pay only jointly. Then each one's other forms are
tried, and then each is left out in turn, to see what it is worth.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from ..analysis import timing
from ..results.findings import errors
from ..results.report import Report
from .candidates import Candidate, in_trouble

MAX_COSINE_FALL = 0.01
MAX_ROUNDS = 3  # a rewrite can bring another trouble to light
MAX_APART = 6  # past this many layers, those of one rule stand or fall together, to save builds

Group = tuple[Candidate, ...]
Choice = dict[Group, str]  # the name of each group's form


@dataclass(frozen=True)
class Attempt:
    report: Report | None  # None if it failed
    cosine: float | None = None
    failure: str = ""


@dataclass(frozen=True)
class Forms:
    """Those of a group that are exact, the likeliest first."""

    names: Sequence[str]
    ranked: bool  # they have been built on the layer alone, and are in order of time


@dataclass
class Search:
    candidates: Sequence[Candidate]
    attempt: Callable[[Choice], Attempt]  # it remembers its answers
    forms_of: Callable[[Sequence[Group]], dict[Group, Forms]]
    forms: dict[Group, Forms] = field(default_factory=dict)
    tried: Choice = field(default_factory=dict)  # each group's last form, whether or not it was kept
    reasons: dict[Group, str] = field(default_factory=dict)
    others: dict[Group, dict[str, str]] = field(default_factory=dict)
    _start: Choice = field(default_factory=dict)

    def run(self) -> Choice | None:
        """None if the model does not build, with any of them."""
        if (start := self._first_that_builds()) is None:
            return None
        choice = self._start = start
        for _ in range(MAX_ROUNDS):
            report = self.attempt(choice).report
            if not (groups := self._new_groups(in_trouble(self.candidates, report) if report else [])):
                break
            choice = self._with(choice, groups)
        for group in list(choice):
            choice = self._best_form(choice, group)
        together = self._pruned(choice)
        if self._rank(together) <= self._rank(start):
            return together
        # Several do harm, and each hides what the others do.
        for group in (group for group in together if group not in start):
            grown = start | {group: together[group]}
            self.reasons[group] = self._reason(grown, start)
            start = min(start, grown, key=self._rank)
        return start

    def _first_that_builds(self) -> Choice | None:
        if (first := self.attempt({})).report:
            return {}
        choice: Choice = {}
        suspects = [found for found in self.candidates if found.sign in ("stops-build", "on-cpu")]
        named = [found for found in suspects if found.sign == "stops-build" or found.source.where in first.failure]
        for some in (named, suspects):
            choice |= {group: self.forms[group].names[0] for group in self._new_groups(some)}
            self.tried |= choice
            if self.attempt(choice).report:
                return choice
        return None

    def _new_groups(self, candidates: Iterable[Candidate]) -> list[Group]:
        """Those that have an exact form. A layer that is called twice is one group."""
        known = {candidate for group in self.forms for candidate in group}
        fresh = [candidate for candidate in candidates if candidate.kind == "exact" and candidate not in known]
        grouped: dict[object, Group] = {}
        for found in fresh:
            key = (found.rule, found.source, found.reader) if len(fresh) <= MAX_APART else found.rule
            grouped[key] = (*grouped.get(key, ()), found)
        self.forms |= self.forms_of(list(grouped.values())) if grouped else {}
        return [group for group in grouped.values() if self.forms[group].names]

    def _with(self, choice: Choice, groups: Sequence[Group]) -> Choice:
        added = {group: self.forms[group].names[0] for group in groups}
        self.tried |= added
        if self.attempt(choice | added).report:
            return choice | added
        for group in groups:
            for name in self.forms[group].names:
                if (attempt := self.attempt(choice | {group: name})).report:
                    choice, self.tried[group] = choice | {group: name}, name
                    break
                self.others.setdefault(group, {})[name] = attempt.failure
                self.reasons.setdefault(group, attempt.failure)
        return choice

    def _best_form(self, choice: Choice, group: Group) -> Choice:
        forms, notes = self.forms[group], self.others.setdefault(group, {})
        if forms.ranked and not any(self._rank(choice)[:3]):
            return choice
        options = [choice | {group: name} for name in forms.names if name not in notes]
        best = min(options, key=self._rank)
        notes |= {option[group]: self._reason(option, best, in_full=False) for option in options if option != best}
        self.tried[group] = best[group]
        return best

    def _pruned(self, choice: Choice) -> Choice:
        for group in choice:
            without = {other: name for other, name in choice.items() if other != group}
            self.reasons[group] = self._reason(choice, without)
            for_an_error = group[0].sign in ("lost-output", "wrong-width")  # so a chance gain in time is no reason
            if for_an_error and self._rank(without)[:4] <= self._rank(choice)[:4]:
                self.reasons[group] = "It removes no error that the others leave."
                return self._pruned(without)
            if self._rank(without) <= self._rank(choice):
                return self._pruned(without)
        return choice

    def _rank(self, choice: Choice) -> tuple[bool, bool, bool, int, float]:
        """Lower is better."""
        attempt = self.attempt(choice)
        if (report := attempt.report) is None:
            return True, True, True, 0, 0.0
        start = self.attempt(self._start)
        fall = (start.cosine or 0) - (attempt.cosine or 0)
        broken = len(errors(report.findings)) + sum(stretch.hypothetical for stretch in report.timeline or ())
        return (
            False,
            fall > MAX_COSINE_FALL,
            bool(_faults(report) - _faults(start.report)),
            broken,
            report.total_ms or 0,
        )

    def _reason(self, choice: Choice, other: Choice, in_full: bool = True) -> str:
        """What tells most between them. The totals are given `in_full` only where later choices leave them true."""
        mine, theirs = self.attempt(choice), self.attempt(other)
        if mine.report is None or theirs.report is None:
            return mine.failure or "Without it, the model does not build."
        (_, inexact, _, broken, ms), (_, other_inexact, _, other_broken, other_ms) = map(self._rank, (choice, other))
        if inexact != other_inexact:
            change = f"the cosine against FP32 goes from {theirs.cosine or 0:.4f} to {mine.cosine or 0:.4f}"
            return f"With it {change}, and the most that a repair may lose is {MAX_COSINE_FALL}."
        if added := _faults(mine.report) - _faults(theirs.report):
            return f"It brings {', '.join(sorted(added))}."
        if broken < other_broken:
            gone = _faults(theirs.report) - _faults(mine.report)
            return f"It removes {', '.join(sorted(gone)) or 'an error'}."
        if ms == other_ms:
            return "It changes neither the errors nor the time."
        if not in_full:
            return f"It takes {timing.milliseconds(ms - other_ms)} ms more."
        verb = "cuts" if ms < other_ms else "raises"
        before, after = timing.total(theirs.report), timing.total(mine.report)
        figures = f"from {before} to {after}" if before != after else f"by {timing.milliseconds(abs(ms - other_ms))} ms"
        return f"It {verb} the total time {figures}."


def _faults(report: Report | None) -> set[str]:
    found = {f"the error {finding.id}" for finding in errors(report.findings if report else ())}
    return found | {f"`{op}`, whose time is unknown" for op in (report.unpriced_ops or () if report else ())}
