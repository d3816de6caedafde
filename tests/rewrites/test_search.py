"""How a repair chooses. The figures are made up here, to put the choice in a corner; no build is judged."""

import dataclasses

import pytest

from delegation_lab.core.results.agreement import Agreement
from delegation_lab.core.results.program import Source, TimedStep
from delegation_lab.rewrites import search
from delegation_lab.rewrites.candidates import Candidate, Form


@pytest.fixture
def choose(split, monkeypatch):
    """Each key of `times` lists the forms that are in: `a` or `A` for the first layer. One that is absent fails."""
    monkeypatch.setattr(search, "in_trouble", lambda candidates, *_: candidates)

    def run(layers, times, inaccurate=()):
        def attempt(choice):
            if (name := "".join(sorted(choice.values(), key=str.lower))) not in times:
                return search.TriedBuild(None, failure="Vela failed.")
            report = dataclasses.replace(split, findings=(), timeline=(TimedStep("npu", "region 1", ms=times[name]),))
            return search.TriedBuild(report, Agreement(1, 0, 0, 0.25 if name in inaccurate else 0.1))

        def candidate(names):
            forms = tuple(Form(name, "") for name in names)
            return Candidate(names, names, "exact", "on-cpu", "", Source(module=names), "", True, False, forms, 1)

        found = search.Search(
            list(map(candidate, layers.split())),
            attempt,
            lambda groups: {group: search.Forms(list(group[0].id), ranked=False) for group in groups},
        )
        return "".join(sorted(found.run().values(), key=str.lower)), {g[0].id: r for g, r in found.reasons.items()}

    return run


def test_neighbours_that_pay_only_jointly_are_kept(choose):
    assert choose("a b", {"": 10, "a": 12, "b": 12, "ab": 5})[0] == "ab"


def test_one_that_does_not_pay_is_turned_down_with_its_figures(choose):
    kept, reasons = choose("a b", {"": 10, "a": 4, "b": 12, "ab": 6})
    assert kept == "a"
    assert reasons["b"] == "It raises the total time from 4.0 ms to 6.0 ms."
    assert reasons["a"] == "It cuts the total time from 10 ms to 4.0 ms."


def test_two_that_do_harm_cannot_hide_one_that_pays(choose):
    times = {"": 10, "a": 9, "b": 14, "c": 14, "ab": 13, "ac": 13, "bc": 12, "abc": 11}
    assert choose("a b c", times)[0] == "a"


def test_the_quickest_form_that_builds_and_stays_accurate_wins(choose):
    assert choose("aA", {"": 10, "a": 8, "A": 3})[0] == "A"
    assert choose("aA", {"": 10, "a": 8, "A": 3}, inaccurate=["A"])[0] == "a"
    assert choose("aA b", {"": 10, "A": 8, "b": 9, "Ab": 7})[0] == "Ab"


def test_one_that_fails_or_loses_accuracy_does_not_stop_the_rest(choose):
    kept, reasons = choose("a b c", {"": 10, "b": 5, "c": 5, "bc": 1}, inaccurate=["c", "bc"])
    assert kept == "b"
    assert reasons["a"] == "Vela failed."
    assert "10.0% to 25.0%" in reasons["c"]
