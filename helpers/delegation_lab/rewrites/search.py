"""Which rewrites to keep. Every judgement here rests on a real build of the whole model.

All the rewrites are built together first, since neighbours may help only together. Then each one's other forms are
tried, and then each is left out in turn, to see what it is worth.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..core.results.agreement import Agreement
from ..core.results.findings import errors
from ..core.results.report import Report
from ..core.words import percent, total_time, two_digits
from .candidates import Candidate, in_trouble

MAX_ERROR_RISE = 0.1  # in the relative error against FP32
MAX_ROUNDS = 3  # a rewrite can bring another trouble to light
MAX_APART = 6  # past this many layers, a rule is applied to all of its layers or none, to save builds

Group = tuple[Candidate, ...]
Choice = dict[Group, str]  # the name of each group's form


@dataclass(frozen=True)
class TriedBuild:
    report: Report | None  # None if it failed
    agreement: Agreement | None = None  # of the quantized model with the original, in FP32
    failure: str = ""

    @property
    def cosine(self) -> float | None:
        return self.agreement.cosine if self.agreement else None

    @property
    def error(self) -> float | None:
        if self.agreement is None:
            return None
        return math.inf if self.agreement.relative_error is None else self.agreement.relative_error


@dataclass(frozen=True)
class Forms:
    """Those of a group that are exact, the likeliest first."""

    names: Sequence[str]
    ranked: bool  # they have been built on the layer alone, and are in order of time


class Rank(NamedTuple):
    """How bad a choice is. Ranks compare field by field, so each field outweighs all those below it."""

    fails_to_build: bool
    loses_accuracy: bool = False
    brings_a_fault: bool = False  # of a kind that the model did not start with
    errors: int = 0
    ms: float = 0.0

    @property
    def does_harm(self) -> bool:
        return self.fails_to_build or self.loses_accuracy or self.brings_a_fault

    def as_sound_as(self, other: Rank) -> bool:
        """No worse in anything but time."""
        return self._replace(ms=0) <= other._replace(ms=0)


@dataclass
class Search:
    candidates: Sequence[Candidate]
    attempt: Callable[[Choice], TriedBuild]  # it remembers its answers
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
            troubled = in_trouble(self.candidates, report, report.findings) if report else []
            if not (groups := self._new_groups(troubled)):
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
        if forms.ranked and not self._rank(choice).does_harm:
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
            for_an_error = group[0].adds_a_step or group[0].sign == "wrong-width"  # a chance gain in time is no reason
            if for_an_error and self._rank(without).as_sound_as(self._rank(choice)):
                self.reasons[group] = "It removes no error that the others leave."
                return self._pruned(without)
            if self._rank(without) <= self._rank(choice):
                return self._pruned(without)
        return choice

    def _rank(self, choice: Choice) -> Rank:
        attempt = self.attempt(choice)
        if (report := attempt.report) is None:
            return Rank(fails_to_build=True)
        start = self.attempt(self._start)
        rise = 0 if start.error is None else (attempt.error or 0) - start.error
        broken = len(errors(report.findings)) + sum(step.hypothetical for step in report.timeline or ())
        return Rank(
            fails_to_build=False,
            loses_accuracy=rise > MAX_ERROR_RISE,
            brings_a_fault=bool(_faults(report) - _faults(start.report)),
            errors=broken,
            ms=report.total_ms or 0,
        )

    def _reason(self, choice: Choice, other: Choice, in_full: bool = True) -> str:
        """What tells most between them. The totals are given `in_full` only where later choices leave them true."""
        mine, theirs = self.attempt(choice), self.attempt(other)
        if mine.report is None or theirs.report is None:
            return mine.failure or "Without it, the model does not build."
        my_rank, their_rank = self._rank(choice), self._rank(other)
        ms, other_ms = my_rank.ms, their_rank.ms
        if my_rank.loses_accuracy != their_rank.loses_accuracy:
            change = f"the relative error against FP32 goes from {percent(theirs.error)} to {percent(mine.error)}"
            return f"With it {change}, and a repair may add at most {100 * MAX_ERROR_RISE:g} points."
        if added := _faults(mine.report) - _faults(theirs.report):
            return f"It brings {', '.join(sorted(added))}."
        if my_rank.errors < their_rank.errors:
            gone = _faults(theirs.report) - _faults(mine.report)
            return f"It removes {', '.join(sorted(gone)) or 'an error'}."
        if ms == other_ms:
            return "It changes neither the errors nor the time."
        if not in_full:
            return f"It takes {two_digits(ms - other_ms)} ms more."
        verb = "cuts" if ms < other_ms else "raises"
        before, after = total_time(theirs.report), total_time(mine.report)
        figures = f"from {before} to {after}" if before != after else f"by {two_digits(abs(ms - other_ms))} ms"
        return f"It {verb} the total time {figures}."


def _faults(report: Report | None) -> set[str]:
    found = {f"the error {finding.id}" for finding in errors(report.findings if report else ())}
    return found | {f"`{op}`, whose time is unknown" for op in (report.unpriced_ops or () if report else ())}
