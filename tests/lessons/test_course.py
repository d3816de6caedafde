"""The notebooks as a whole: their claims, their copies, and what validating them proves."""

import contextlib
import re
import shutil

import make_labs
import nbformat
import pytest
from nbclient import NotebookClient
from support import ROOT, python, write_model_file

import delegation_lab as lab
from delegation_lab import cli
from delegation_lab.classroom import course
from delegation_lab.core import places
from delegation_lab.lessons import catalogue
from delegation_lab.workflows import cache

NOTEBOOKS = [ROOT / name for name in course.files(solutions=True) if name.suffix == ".ipynb"]


def cells(path):
    return nbformat.read(path, as_version=4).cells


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: str(path.relative_to(ROOT)))
def test_notebooks_hold_no_outputs_and_their_links_lead_somewhere(path):
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells(path))
    prose = "".join(cell.source for cell in cells(path) if cell.cell_type == "markdown")
    for link in re.findall(r"\]\(([^)]+)\)", prose):
        assert (path.parent / link.partition("#")[0]).exists()


def test_student_copies_match_their_solutions():
    solutions = sorted(ROOT.glob("labs/solutions/*.ipynb"))
    assert [path.name for path in solutions] == sorted(path.name for path in ROOT.glob("labs/*.ipynb"))
    for solution in solutions:
        student = (ROOT / "labs" / solution.name).read_text(encoding="utf-8")
        assert student == make_labs.student_copy(solution), "run `make labs`"
        assert "solution" not in student.lower()


def test_every_notice_is_shown_and_only_behind_a_prediction():
    sources = [cell.source for path in NOTEBOOKS for cell in cells(path)]
    showing = [source for source in sources if "views.notice(" in source]
    assert sorted(set(re.findall(r'views.notice\(\s*"([^"]+)"', "".join(showing)))) == sorted(
        notice.id for lesson in catalogue.LESSONS for notice in lesson.notices
    )
    assert all(source.startswith("lab.show(") and "after=" in source for source in showing)
    assert not any("after the reveal" in source for source in sources)


@pytest.mark.slow
def test_lesson_1s_cells_can_each_be_run_twice():
    notebook = nbformat.read(ROOT / "notebooks/01_first_delegate.ipynb", 4)
    notebook.cells = [
        nbformat.v4.new_code_cell(cell.source) for cell in notebook.cells for _ in range(2) if cell.cell_type == "code"
    ]
    NotebookClient(notebook).execute()
    assert "agrees with your results (01.c2)" in str(notebook.cells)


@pytest.mark.slow
def test_lab_3_works_on_a_model_from_a_file_and_never_on_an_older_result(tmp_path):
    notebook = nbformat.read(ROOT / "labs/03_your_own_model.ipynb", 4)
    code = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    code = [
        re.sub(
            r"model = models.custom.*", f"model = models.from_file({write_model_file(tmp_path)!r})\ntest_set = None", c
        )
        for c in code
    ]
    build, reveal = (next(c for c in code if part in c) for part in ("report = lab.build(model", "lab.reveal(guess"))
    code += ["print(result.report.name, result.report.inputs[0])", build.replace("u85-256", "u99"), reveal]
    network = next(cell for cell in code if "network = nn." in cell)
    code += [network + "\n)", "model.module", "lab.build(model)", "models.custom(network, example)"]
    notebook.cells = list(map(nbformat.v4.new_code_cell, code))
    NotebookClient(notebook, allow_errors=True).execute()
    failed = [n for n, cell in enumerate(notebook.cells, -len(code)) if any("evalue" in out for out in cell.outputs)]
    assert failed == [-6, -5, -4, -3, -2, -1]
    assert all("fail" in cell.outputs[-1].evalue for cell in notebook.cells[-3:])
    assert "Not run: `test_set` is None" in str(notebook.cells)
    assert "Nothing has changed" in str(notebook.cells)
    assert notebook.cells[-7].outputs[0].text == "mon modèle.py:make, by hand (INT8) float32 1×3×8×8\n"


def test_every_claim_is_checked_by_a_notebook():
    code = "\n".join(cell.source for path in NOTEBOOKS for cell in cells(path))
    named = " ".join(re.findall(r'lab\.verify\("([^"]+)"', code)).split()
    questions = [question for lesson in catalogue.LESSONS for quiz in lesson.quizzes for question in quiz.questions]
    claims = [claim for lesson in catalogue.LESSONS for claim in lesson.claims]
    assert sorted(named) == sorted(part.id for part in [*questions, *claims])


@pytest.mark.parametrize("question", catalogue.QUESTIONS.values(), ids=catalogue.QUESTIONS)
def test_every_wrong_answer_has_feedback(question):
    right = question.parse(question.expected)
    answers = [option.id for option in question.options] or range(5)
    assert all(bool(question.feedback(answer, right)) == (answer != right) for answer in answers)


@pytest.mark.parametrize("question", catalogue.QUESTIONS.values(), ids=catalogue.QUESTIONS)
def test_a_question_can_be_read_by_itself(question):
    """The class report quotes it without the one before."""
    assert not re.match(r"And\b|No\b", question.prompt)


def test_lesson_3_shows_no_answer_before_the_reveal(variant):
    visible = "\n".join(cell.source for cell in cells(ROOT / "notebooks/03_adding_lrn.ipynb"))
    visible = re.sub(r"<details>.*?</details>", "", visible, flags=re.DOTALL)
    stages = []
    lab.build(lab.models.small("lrn"), use_cache=False, progress=stages.append)
    for text in (visible, repr(variant), " ".join(stages)):
        assert not re.search(r"split|two (regions|delegates)|second region|region 2|pool3d|unsupported", text, re.I)


@pytest.mark.large
def test_nbval_fails_a_broken_lesson_by_name_but_not_a_wrong_prediction(tmp_path):
    lesson = (ROOT / "notebooks/03_adding_lrn.ipynb").read_text(encoding="utf-8")
    wrong = lesson.replace("predict(lessons.LRN)", "predict(lessons.LRN, ['A', 7, 'A', 'A', 'A'])")
    assert wrong != lesson
    (tmp_path / "swapped.ipynb").write_text(wrong.replace("lrn=True", "insert='relu'"), encoding="utf-8")
    done = python("-m", "pytest", "--nbval", "swapped.ipynb", cwd=tmp_path)
    assert done.returncode == 1
    assert "1 failed" in done.stdout
    assert re.search(r"03\.q2: .*The lesson says “2”, but the result is “1”", done.stdout)
    assert "03.c1: " in done.stdout
    assert "03.q1: " not in done.stdout
    assert not places.journal().exists()


@pytest.mark.large
@pytest.mark.first
def test_after_warm_a_first_visit_passes_nbval_and_builds_nothing(tmp_path, monkeypatch):
    for_other_tests = places.cache() / "entries"
    monkeypatch.setenv("DELEGATION_LAB_CACHE", str(tmp_path / "cache"))
    assert not cache.sizes()
    assert python("-m", "delegation_lab", "warm").returncode == 0
    warmed = cache.sizes()
    done = python("-m", "pytest", "--nbval", "notebooks", "labs", "--ignore=labs/solutions", cwd=ROOT)
    built = cache.sizes().keys() - warmed.keys()
    for_other_tests.mkdir(parents=True, exist_ok=True)
    for folder in warmed:
        with contextlib.suppress(OSError):  # it is there already
            shutil.copytree(folder, for_other_tests.parent / "arriving")
            (for_other_tests.parent / "arriving").rename(for_other_tests / folder.name)
        shutil.rmtree(for_other_tests.parent / "arriving", ignore_errors=True)
    assert done.returncode == 0, done.stdout[-5000:]
    assert not built, "tag the cell that builds this with `build`"
    assert 0 < sum(warmed.values()) < cache.limit_bytes()


@pytest.mark.thorough
def test_worked_copies_read_offline_and_solutions_keep_out_of_the_students_journal(tmp_path, monkeypatch):
    lab.Playground().play("mish", "middle", "ethos-u85-256", "A")  # a wrong guess, which a solution must not meet
    before, execute = places.journal().read_bytes(), NotebookClient.execute

    def as_a_student_would(client, **options):
        is_solution = any("solution-only" in cell.metadata.get("tags", ()) for cell in client.nb.cells)
        return execute(client, **({} if is_solution else options))

    monkeypatch.setattr(NotebookClient, "execute", as_a_student_would)
    assert cli.main(["warm"]) == 0
    assert cli.main(["export", str(tmp_path / "worked")]) == 0
    assert places.journal().read_bytes() == before
    pages = {path.name: path.read_text(encoding="utf-8") for path in (tmp_path / "worked").glob("*.html")}
    assert len(pages) == len(catalogue.LESSONS) + 2
    for name, html in pages.items():
        assert not re.search(r"<script|<link|src=\"(?!data:)", html)
        assert set(re.findall(r'href="(?!data:|#|artifacts/)([^"#]+)', html)) <= set(pages)
        if re.match("lesson_0[1-9]", name):
            assert "from the cache" in html, name
            computed = re.findall(r"([^>\n]*): done in", html)
            # Only scores on the student's data are not cached.
            assert [what for what in computed if not re.search("^Tuning of |, evaluated$", what)] == [], name
            assert "Predict first" not in html, name
    for name in (
        "lesson_01_first_delegate",
        "lesson_02_mobilenet_baseline",
        "lesson_03_adding_lrn",
        "lab_01_operator_playground",
    ):
        assert not re.search("corrected|overstate|miscount", pages[f"{name}.html"], re.I), name
    assert "5 of your 5 predictions matched" in pages["lesson_03_adding_lrn.html"]
