"""Lessons as objects: finding them, and checking their claims."""

import shutil

import nbformat
import pytest
from support import ROOT, python

import delegation_lab as lab
from delegation_lab import LabError, Report, models
from delegation_lab.classroom import course
from delegation_lab.core.errors import ClaimError
from delegation_lab.lessons import catalogue
from delegation_lab.lessons.lesson import Claim

NEW_LESSON = """
from .predictions.questions import Question, Quiz
from ..core.results.report import Report
from .lesson import Claim, Lesson

QUIZ = Quiz("99", {"the build": Report}, (
    Question("99.q1", "How many?", result=lambda r: len(r.regions), evidence=str, why="So.", expected=1),
))
LESSON = Lesson("Lesson 99", "notebooks/99_new.ipynb", (QUIZ,), (
    Claim("99.c1", "nothing is left", QUIZ.needs, lambda r: not r.cpu_ops),
))
"""


def test_every_notebook_but_the_start_page_is_a_lesson_with_its_title():
    notebooks = [name.as_posix() for name in course.files(solutions=False) if name.suffix == ".ipynb"]
    assert [lesson.notebook for lesson in catalogue.LESSONS] == notebooks[1:]
    for lesson in catalogue.LESSONS:
        assert nbformat.read(lesson.path, 4).cells[0].source.startswith(f"# {lesson.title}\n")


@pytest.mark.slow
def test_a_new_lesson_is_one_module_and_one_notebook(tmp_path):
    shutil.copytree(ROOT / "helpers", tmp_path / "helpers")
    (tmp_path / "helpers/delegation_lab/lessons/new.py").write_text(NEW_LESSON)
    cell = nbformat.v4.new_code_cell("import delegation_lab as lab\nreport = lab.build(lab.models.small())")
    cell.metadata.tags = ["build"]
    (tmp_path / "notebooks").mkdir()
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "notebooks/99_new.ipynb")
    script = (
        "import delegation_lab as lab; from delegation_lab.lessons.catalogue import LESSONS\n"
        "assert lab.lessons.new.LESSON in LESSONS; exec(*lab.lessons.new.LESSON.builds)\n"
        "lab.reveal(lab.predict(lab.lessons.new.QUIZ, [1]), report); lab.verify('99.q1 99.c1', report)"
    )
    done = python("-c", script, cwd=tmp_path / "helpers")
    assert "agrees with your results (99.q1, 99.c1)" in done.stdout, done.stderr


@pytest.mark.parametrize("bug", [lambda r: r.regoins, lambda r: r.regions[9], lambda r: 1 / 0, lambda r: len(1)])
def test_a_bug_in_a_claim_is_not_blamed_on_the_toolchain(bug, split, monkeypatch):
    monkeypatch.setitem(catalogue.CLAIMS, "99.c1", Claim("99.c1", "all is well", {"the build": Report}, bug))
    with pytest.raises(Exception, match="a fault in the code of claim 99.c1") as caught:
        lab.verify("99.c1", split)
    assert not isinstance(caught.value, LabError)


def test_the_wrong_results_for_a_claim_are_named(split):
    for name in ("03.c1", "03.q1"):
        with pytest.raises(LabError, match=r"the baseline \(a Report\), the variant") as caught:
            lab.verify(name, split)
        assert not isinstance(caught.value, ClaimError)


@pytest.mark.slow
def test_any_result_makes_a_claim_true_or_false(split):
    """A changed model or toolchain must never look like a bug in a claim."""
    run, floats = lab.run(models.small("lrn")), lab.run(models.small("lrn"), fp32=True)
    checks = [(claim.id, claim.needs) for claim in catalogue.CLAIMS.values()]
    checks += [(question.id, quiz.needs) for quiz in catalogue.QUIZZES for question in quiz.questions]
    false = 0
    for result in (run, floats):
        given = {Report: result.report, type(run): result, list: [result.report], bytes: b""}
        for name, needs in checks:
            if set(needs.values()) <= given.keys():
                try:
                    lab.verify(name, *(given[kind] for kind in needs.values()))
                except ClaimError:
                    false += 1
    assert false > 40
