import nbformat
import pytest
import torch
from support import ROOT, Pool2dLRN
from torch import nn

import delegation_lab as lab
from delegation_lab.models.builtin.layers import Function


def answer(notebook, name):
    """A class as the notebook itself defines it."""
    scope = {"torch": torch, "nn": nn, "F": nn.functional, "__name__": "__main__"}
    (source,) = (c.source for c in nbformat.read(ROOT / notebook, 4).cells if c.source.startswith(f"class {name}"))
    exec(compile(source.split("\n\n\n")[0], "<cell>", "exec"), scope)  # so it shares the notebook's build
    return scope[name]()


def results(verdict):
    return verdict.numbers.passed, verdict.delegates.passed, verdict.cycles.passed


def test_a_blank_answer_is_not_an_error():
    verdict = lab.check_lrn(answer("labs/02_repair_lrn.ipynb", "MyLRN"))
    assert results(verdict) == (None, None, None)
    assert not verdict.passed
    assert "Nothing to check yet" in verdict._repr_html_()


@pytest.mark.parametrize(
    ("function", "finding"),
    [(lambda x: None, "NoneType"), (lambda x: x[0], "(1280, 7, 7)"), (lambda x: x.view(3), "RuntimeError")],
)
def test_a_broken_answer_is_explained_without_a_build(function, finding):
    verdict = lab.check_lrn(Function(function))
    assert results(verdict) == (False, None, None)
    assert finding in verdict.numbers.finding


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (lambda x: x, "returns its input"),
        (lambda x: x ^ 0.75, "not implemented"),
        (lambda x: nn.functional.local_response_norm(x, 3), "The window is wrong"),
        (lambda x: nn.functional.local_response_norm(x, 5, beta=0.5), "check the formula"),
    ],
)
def test_wrong_numbers_get_their_own_hint_without_a_build(function, said):
    verdict = lab.check_lrn(Function(function))
    assert results(verdict) == (False, None, None)
    assert said in verdict._repr_html_()


@pytest.mark.large
def test_a_pool_that_vela_overestimates_passes(baseline):
    verdict = lab.check_lrn(Pool2dLRN(5))
    assert verdict.passed
    assert not verdict.meets_stretch_goal
    assert "Vela's own figure is 27" in verdict.cycles.finding
    assert verdict.slowdown == pytest.approx(1.22, rel=0.02)


@pytest.mark.parametrize(("name", "slowdown"), [("MyLRN", 1.20), ("ShiftedLRN", 1.07)])
def test_both_solutions_pass(name, slowdown, baseline):
    verdict = lab.check_lrn(answer("labs/solutions/02_repair_lrn.ipynb", name))
    assert verdict.passed
    assert verdict.slowdown == pytest.approx(slowdown, rel=0.02)
    assert verdict.meets_stretch_goal == (name == "ShiftedLRN")


@pytest.mark.slow
def test_the_playground_scores_first_tries_and_remembers_them():
    game = lab.Playground()
    assert "differs" in game.play("lrn", "middle", "ethos-u85-256", "A").html
    assert "matches" in game.play("lrn", "middle", "ethos-u85-256", "C").html
    game.play("sort", "last", "ethos-u85-256", "B")
    assert "Score: 1 of 2" in lab.Playground().score().html
    game.play("SORT", "Last", "Ethos-U85-256", "a")
    assert "Score: 1 of 2" in game.score().html


def test_a_misspelt_forward_is_not_called_blank():
    class Misspelt(nn.Module):
        def foward(self, x):
            return x

    assert "no `forward`. It has `foward`" in lab.check_lrn(Misspelt()).numbers.finding


def test_an_operator_is_looked_up_by_part_of_its_name():
    rows = lab.views.support("LocalResponse").frame.to_numpy().tolist()
    assert rows == [["nn.LocalResponseNorm(5)", "CPU, with no kernel", "CPU, with no kernel"]]
    with pytest.raises(lab.LabError, match="shorter name"):
        lab.views.support("no such thing")
