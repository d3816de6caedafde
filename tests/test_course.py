"""The notebooks as a whole: their claims, their copies, and what validating them proves."""

import re

import make_labs
import nbformat
import pytest
from nbclient import NotebookClient
from support import ROOT, python

import delegation_lab as lab
from delegation_lab.classroom import course
from delegation_lab.lessons import catalogue
from delegation_lab.support import places
from delegation_lab.workflows import cache

NOTEBOOKS = [ROOT / name for name in course.files(solutions=True) if name.suffix == ".ipynb"]


def cells(path):
    return nbformat.read(path, as_version=4).cells


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: str(path.relative_to(ROOT)))
def test_notebooks_hold_no_outputs_and_their_links_lead_somewhere(path):
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells(path))
    for link in re.findall(r"\]\(([^)]+)\)", "".join(cell.source for cell in cells(path))):
        assert (path.parent / link).exists()


def test_student_copies_match_their_solutions():
    solutions = sorted(ROOT.glob("labs/solutions/*.ipynb"))
    assert [path.name for path in solutions] == sorted(path.name for path in ROOT.glob("labs/*.ipynb"))
    for solution in solutions:
        student = (ROOT / "labs" / solution.name).read_text(encoding="utf-8")
        assert student == make_labs.student_copy(solution), "run `make labs`"
        assert "solution" not in student.lower()


def test_every_claim_is_checked_by_a_notebook():
    code = "\n".join(cell.source for path in NOTEBOOKS for cell in cells(path))
    named = " ".join(re.findall(r'lab\.verify\("([^"]+)"', code)).split()
    assert sorted(named) == sorted([*catalogue.QUESTIONS, *catalogue.CLAIMS])


@pytest.mark.parametrize("question", catalogue.QUESTIONS.values(), ids=catalogue.QUESTIONS)
def test_every_wrong_answer_has_feedback(question):
    right = question.parse(question.expected)
    answers = [option.id for option in question.options] or range(5)
    assert all(bool(question.feedback(answer, right)) == (answer != right) for answer in answers)


def test_lesson_3_shows_no_answer_before_the_reveal(variant):
    visible = "\n".join(cell.source for cell in cells(ROOT / "notebooks/03_adding_lrn.ipynb"))
    visible = re.sub(r"<details>.*?</details>", "", visible, flags=re.DOTALL)
    stages = []
    lab.build(lab.models.small("lrn"), use_cache=False, progress=stages.append)
    for text in (visible, repr(variant), " ".join(stages)):
        assert not re.search(r"split|two (regions|delegates)|second region|region 2|pool3d|unsupported", text, re.I)


def test_swapping_lrn_for_a_supported_operator_fails_nbval_by_name(tmp_path):
    lesson = (ROOT / "notebooks/03_adding_lrn.ipynb").read_text(encoding="utf-8")
    (tmp_path / "swapped.ipynb").write_text(lesson.replace("lrn=True", "insert='gelu'"), encoding="utf-8")
    done = python("-m", "pytest", "--nbval", "swapped.ipynb", cwd=tmp_path)
    assert done.returncode == 1 and "1 failed" in done.stdout
    assert re.search(r"03\.q2: .*The lesson says “2”, but the result is “1”", done.stdout)
    assert "03.c1: " in done.stdout and "03.q1: " not in done.stdout


def test_wrong_predictions_pass_nbval_and_never_reach_the_real_journal(tmp_path):
    lesson = (ROOT / "notebooks/03_adding_lrn.ipynb").read_text(encoding="utf-8")
    wrong = lesson.replace("predict(lessons.LRN)", "predict(lessons.LRN, ['A', 7, 'A', 'A', 'A'])")
    (tmp_path / "wrong.ipynb").write_text(wrong, encoding="utf-8")
    done = python("-m", "pytest", "--nbval", "wrong.ipynb", cwd=tmp_path)
    assert wrong != lesson and done.returncode == 0, done.stdout
    assert not places.journal().exists()


@pytest.mark.parametrize("name", ["01_operator_playground", "03_your_own_model"])
def test_running_a_solution_neither_reads_nor_marks_the_students_journal(name):
    lab.Playground().play("mish", "middle", "ethos-u85-256", "A")  # a wrong guess
    before = places.journal().read_bytes()
    NotebookClient(nbformat.read(ROOT / f"labs/solutions/{name}.ipynb", as_version=4)).execute()
    assert places.journal().read_bytes() == before


def test_after_warm_the_lessons_build_nothing_and_worked_copies_read_offline(command, tmp_path):
    assert command("warm")[0] == 0
    assert command("export", tmp_path / "worked")[0] == 0
    pages = {path.name: path.read_text(encoding="utf-8") for path in (tmp_path / "worked").iterdir()}
    assert len(pages) == 11
    for name, html in pages.items():
        assert not re.search(r"<script|<link|src=\"(?!data:)", html)
        assert set(re.findall(r'href="(?!data:|#)([^"]+)"', html)) <= set(pages)
        if re.match("lesson_0[2-6]", name):
            assert "from the cache" in html and "done in" not in html and "Predict first" not in html
    assert "5 of your 5 predictions matched" in pages["lesson_03_adding_lrn.html"]
    assert sum(cache.sizes().values()) < cache.limit_bytes()
