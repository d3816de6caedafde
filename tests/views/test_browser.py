"""What a student does, in real JupyterLab and on a real JupyterHub."""

import json
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from browsing import LAB_OPTIONS, Course, Notebook, chromium, expect, free_port, jupyterlab, serving, until
from classes import write_class
from support import DATA, ROOT

import delegation_lab as lab
from delegation_lab.classroom import course
from delegation_lab.core import places
from delegation_lab.lessons.predictions.journal import Journal

LESSON = "notebooks/03_adding_lrn.ipynb"
SMALL = "notebooks/small.ipynb"
# A lesson that builds nothing. Its kernel is busy for as long as the file `busy` exists.
SMALL_LESSON = (
    """import os, time
import delegation_lab as lab
from delegation_lab.lessons.predictions.questions import Option, Question, Quiz
from delegation_lab.views import markup
colours = tuple(Option(name.lower(), name) for name in ("Red", "Blue", "<i>Green</i>"))
quiz = Quiz("t", {}, (
    Question("t.q1", "Which colour?", lambda: "blue", lambda: "Look up.", "Scattering.", colours),
    Question("t.q2", "How many?", lambda: 2, lambda: "Count them.", "One cut."),
))""",
    "guess = lab.predict(quiz)",
    "print('working', flush=True)\nwhile os.path.exists('busy'): time.sleep(0.05)",
    "lab.reveal(guess)",
    "for n in range(15): lab.show(markup.View(markup.paragraph(f'Secret {n}.')), after=guess)",
    "lab.journal()",
)
# anywidget loads a widget's script from a blob. This makes each one wait three seconds first.
SLOW_WIDGETS = """{
    const plain = URL.createObjectURL;
    const wait = "await new Promise((done) => setTimeout(done, 3000));";
    const slow = (blob) => new Blob([wait, blob], { type: blob.type });
    URL.createObjectURL = (blob) => plain(blob.type === "text/javascript" ? slow(blob) : blob);
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def server(test_cache, tmp_path_factory):
    root = tmp_path_factory.mktemp("server")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("DELEGATION_LAB_ARTIFACTS")
        with jupyterlab(root) as address:
            patch.undo()
            yield root, address


@pytest.fixture
def student(browser, server):
    with browser.new_context() as context:
        theirs = Course(*server, context)
        course.copy_to(theirs.folder, solutions=False)
        yield theirs
        for notebook in theirs.opened:
            notebook.close()


@pytest.fixture
def quiz(student):
    """An open notebook of SMALL_LESSON, with its form on screen."""
    notebook = student.open(student.write("small.ipynb", *SMALL_LESSON), height=2500)
    notebook.run("import delegation_lab", "lab.predict(")
    expect(notebook.form).to_be_visible()
    return notebook


def choose(notebook, number="2"):
    notebook.form.get_by_label("B. Blue").check()
    notebook.form.get_by_label("How many?").fill(number)


def lock(notebook, number="2"):
    choose(notebook, number)
    notebook.button("Lock in my prediction").click()
    expect(notebook.text("Locked and saved")).to_be_visible()


def first_attempt(student):
    attempt = student.saved()["answers"]["t.q2"]["first"]
    return attempt["answer"], attempt["result_seen"], attempt["result_opened"]


@pytest.mark.browser
def test_choose_lock_build_reveal_and_restart(student):
    notebook = student.open(LESSON)
    notebook.run("import delegation_lab", "lab.predict(")
    form = notebook.page.locator(".dl-form").first
    expect(form.get_by_role("radio")).to_have_count(15)
    expect(form.locator("input:checked")).to_have_count(0)
    notebook.answer_lesson_3(delegates=1)
    notebook.run("lab.build(", "lab.reveal(")
    expect(notebook.text("2 of your 5 predictions matched")).to_be_visible()
    expect(notebook.text("It reports 100% for every region")).to_be_visible()
    first = student.saved()["answers"]["03.q2"]["first"]
    assert (first["answer"], first["result_seen"]) == (1, False)

    notebook.restart_kernel()
    notebook.run("import delegation_lab", "lab.predict(")
    expect(form.get_by_placeholder("a whole number")).to_have_value("1")
    expect(form.get_by_label("B. Yes")).to_be_checked()
    expect(form.get_by_label("B. Yes")).to_be_disabled()


@pytest.mark.browser
def test_run_all_stays_folded_until_locked_and_predictions_can_be_carried_away(student):
    notebook = student.open(LESSON)
    notebook.command("notebook:run-all-cells")
    expect(notebook.text("The lesson's text agrees")).to_be_visible()
    expect(notebook.text("Predict first")).to_be_visible()
    assert "avg_pool3d" not in notebook.page.locator(".jp-Notebook").inner_text()
    notebook.answer_lesson_3(delegates=2)
    expect(notebook.text("3 of your 5 predictions matched")).to_be_visible()
    expect(notebook.page.get_by_role("img", name=re.compile("goes straight from NPU region 1"))).to_be_visible()

    journal, saved = student.journal, notebook.download()
    assert saved.read_bytes() == journal.read_bytes()
    journal.unlink()  # as at the start of a new Binder session
    notebook.load(saved)
    expect(notebook.text("Loaded.")).to_be_visible()
    assert saved.read_bytes() == journal.read_bytes()


@pytest.mark.browser
def test_an_endless_loop_in_lab_4_gets_a_message_and_the_kernel_lives(student):
    check = 'lab.check_kernel("void lrn_pool(const float *x, float *y, int c, int p) {{ {} }}")'
    cells = ("import delegation_lab as lab; kept = 42", check.format("for (;;) *y += 1;"), check.format("<b>"), "kept")
    notebook = student.open(student.write("c.ipynb", *cells))
    notebook.command("notebook:run-all-cells")
    for text in ("It had not finished after", "expected expression", "42"):
        expect(notebook.text(text)).to_be_visible()


@pytest.mark.browser
def test_a_round_in_the_playground(student):
    notebook = student.open("labs/01_operator_playground.ipynb")
    notebook.command("notebook:run-all-cells")
    notebook.page.locator(".dl-form select").first.select_option(label="nn.Mish()")
    notebook.page.get_by_label("C. Two or more regions").check()
    notebook.save()
    notebook.reload(student.path("labs/01_operator_playground.ipynb"))
    expect(notebook.page.get_by_label("C. Two or more regions")).to_be_checked()
    notebook.page.get_by_role("button", name="Lock in and compile").dblclick()
    expect(notebook.text("Score: 1 of 1")).to_be_visible()
    expect(notebook.text("Locked so far: 1 answer.")).to_be_visible()
    notebook.form.get_by_label("Position").select_option("last")
    expect(notebook.form.locator("input:checked")).to_have_count(0)


@pytest.mark.browser
def test_locking_is_answered_while_the_kernel_is_busy_and_is_harmless_to_repeat(student, quiz):
    busy = student.folder / "notebooks/busy"
    busy.touch()
    quiz.start("notebook:run-all-cells")
    expect(quiz.text("working")).to_be_visible()
    quiz.button("Lock in my prediction").click()
    expect(quiz.text("Still to answer: question 1, 2.")).to_be_visible()
    choose(quiz, "two")
    quiz.button("Lock in my prediction").click()
    expect(quiz.text("Question 2 needs a whole number")).to_be_visible()
    choose(quiz, "3")
    quiz.button("Lock in my prediction").dblclick()
    expect(quiz.text("will be saved as soon as the kernel is free")).to_be_visible()
    quiz.button("Locked").click(force=True)
    assert not student.journal.exists()

    busy.unlink()
    expect(quiz.text("Locked and saved")).to_be_visible()
    quiz.button("Locked").dblclick(force=True)
    expect(quiz.text("Secret 14.")).to_be_visible()
    expect(quiz.form.get_by_label("B. Blue")).to_be_disabled()
    assert first_attempt(student) == (3, True, False), "the result had run, but was still folded"

    quiz.button("Change my prediction").dblclick()
    quiz.form.get_by_label("How many?").fill("7")
    quiz.button("Keep my locked prediction").click()
    expect(quiz.form.get_by_label("How many?")).to_have_value("3")
    quiz.button("Change my prediction").click()
    quiz.run("lab.predict(")  # nothing was changed, so there is no draft to come back to
    quiz.button("Change my prediction").click()
    lock(quiz, "2")
    expect(quiz.text("1 of your 2 predictions matched the result at the first attempt")).to_be_visible()
    expect(quiz.text("2 of your 2 match")).to_be_visible()


@pytest.mark.browser
def test_widgets_that_take_longer_to_load_than_anywidget_waits_still_work(student):
    student.context.add_init_script(SLOW_WIDGETS)
    Journal(student.journal).lock("t", {"t.q1": "red", "t.q2": 9})
    busy = student.folder / "notebooks/busy"
    busy.touch()
    notebook = student.open(student.write("small.ipynb", *SMALL_LESSON), height=2500)
    errors = []
    notebook.page.on("pageerror", lambda error: errors.append(error.message))
    notebook.start("notebook:run-all-cells")
    expect(notebook.form.get_by_label("How many?")).to_have_value("9")
    busy.unlink()

    expect(notebook.text("Locked so far: 2 answers")).to_be_visible()
    notebook.button("Change my prediction").click()
    lock(notebook)
    expect(notebook.text("2 of your 2 match")).to_be_visible()
    assert notebook.download().read_bytes() == student.journal.read_bytes()
    Journal(student.journal).lock("other", {"other.q1": 1})
    expect(notebook.text("Locked so far: 3 answers")).to_be_visible()
    assert set(errors) == {"[anywidget] Failed to initialize model."}, "its time limit passed, and nothing else failed"


@pytest.mark.browser
def test_a_form_shows_what_was_locked_while_it_was_loading(student):
    student.context.add_init_script(SLOW_WIDGETS)
    cell = "guess = lab.predict(quiz)\nguess.lock(['B', 4])"
    notebook = student.open(student.write("small.ipynb", SMALL_LESSON[0], cell), height=2500)
    notebook.command("notebook:run-all-cells")
    expect(notebook.form.get_by_label("How many?")).to_have_value("4")


@pytest.mark.browser
def test_a_large_download_takes_one_click(student):
    small_limit = (
        "import delegation_lab as lab\nfrom delegation_lab.views import downloads\ndownloads.MAX_LINK_BYTES = 0"
    )
    notebook = student.open(student.write("zip.ipynb", small_limit, "lab.download(lab.build(lab.models.small()))"))
    notebook.command("notebook:run-all-cells")
    link = notebook.current.get_by_role("link", name="Download")
    expect(link).to_have_attribute("href", re.compile("/files/"))
    with notebook.page.expect_download() as download:
        link.click()
    assert "model.pte" in " ".join(zipfile.ZipFile(download.value.path()).namelist())


@pytest.mark.browser
def test_the_form_keeps_its_keys_and_its_draft(student, quiz):
    group, keys = quiz.form.get_by_role("radiogroup", name="1. Which colour?"), quiz.page.keyboard
    cells = "window.jupyterapp.shell.currentWidget.content.widgets.map(cell => cell.model.executionCount)"
    before = quiz.page.evaluate(cells)
    group.get_by_label("A. Red").click()
    for key, chosen in [("ArrowDown", "B. Blue"), ("ArrowUp", "A. Red"), ("c", "C. <i>Green</i>"), ("b", "B. Blue")]:
        keys.press(key)
        expect(group.get_by_label(chosen)).to_be_checked()
        expect(group.get_by_label(chosen)).to_be_focused()
    for key in ("d", "d", "x", "m", "Control+Enter", "Shift+Enter"):
        keys.press(key)
    expect(quiz.text("Lock in your prediction first")).to_be_visible()
    for text in ("2", "a <b>hunch</b>"):
        keys.press("Tab")
        keys.type(text)
    assert quiz.page.evaluate(cells) == before

    quiz.run("lab.predict(")
    expect(quiz.form.get_by_label("Why do you think so?")).to_have_value("a <b>hunch</b>")
    expect(group.get_by_label("B. Blue")).to_be_checked()
    quiz.form.get_by_label("Why do you think so?").click()
    keys.press("Tab")
    keys.press("Enter")
    expect(quiz.text("Locked and saved")).to_be_visible()
    assert student.saved()["answers"]["t.q1"]["first"]["reason"] == "a <b>hunch</b>"
    keys.press("Shift+Enter")  # now it goes on to the next cell
    quiz.page.wait_for_function("window.jupyterapp.shell.currentWidget.content.activeCellIndex === 2")


@pytest.mark.browser
def test_a_form_whose_kernel_has_gone_says_so_and_a_reopened_one_shows_its_answers(student, quiz):
    busy = student.folder / "notebooks/busy"
    busy.touch()
    quiz.start("notebook:run-all-cells")
    expect(quiz.text("working")).to_be_visible()
    choose(quiz, "5")
    quiz.button("Lock in my prediction").click()
    quiz.restart_kernel(clear=False)
    expect(quiz.text("It stopped before your prediction was saved")).to_be_visible()
    expect(quiz.form.get_by_label("A. Red")).to_be_disabled()
    busy.unlink()

    quiz.command("notebook:run-all-cells")
    expect(quiz.form.get_by_label("How many?")).to_have_value("5")
    quiz.button("Lock in my prediction").click()
    expect(quiz.text("Locked so far: 2 answers")).to_be_visible()
    expect(quiz.text("saved copy")).to_have_count(0)
    quiz.shut_down_kernel()
    expect(quiz.text(re.compile("The kernel behind this form has stopped. Your prediction is saved"))).to_be_visible()
    expect(quiz.text("Locked so far")).to_have_count(0)

    quiz.save()
    quiz.reload(student.path(SMALL))
    expect(quiz.current.get_by_text("model not found")).to_have_count(2)  # JupyterLab has given up on the widgets
    expect(quiz.text("model not found")).to_have_count(0)
    for text in ("Predicted: Blue", "Predicted: 5", "run the cells from the top", "1 of your 2", "Secret 14."):
        expect(quiz.text(text)).to_be_visible()
    quiz.run("import delegation_lab", "lab.predict(")
    expect(quiz.text("Locked and saved")).to_be_visible()


@pytest.mark.browser
def test_results_unfold_after_a_reload_and_are_saved_so(student, quiz):
    quiz.command("notebook:run-all-cells")
    choose(quiz)
    quiz.save()
    quiz.reload(student.path(SMALL))
    expect(quiz.text("Predict first")).to_be_visible()
    quiz.button("Lock in my prediction").click()
    expect(quiz.text("2 of your 2 predictions matched")).to_be_visible()
    expect(quiz.text("Secret 14.")).to_be_visible()

    quiz.reload(student.path(SMALL))  # the file still has the folded outputs
    expect(quiz.text("2 of your 2 predictions matched")).to_be_visible()
    expect(quiz.text("Secret 14.")).to_be_visible()
    quiz.save()
    saved = (student.folder / SMALL).read_text(encoding="utf-8")
    assert "2 of your 2" in saved
    assert "Predict first" not in saved
    assert "None made" not in saved


@pytest.mark.browser
@pytest.mark.parametrize("kernel", ["running", "restarted"])
def test_opening_a_fold_before_predicting_is_recorded(student, quiz, kernel):
    quiz.command("notebook:run-all-cells")
    if kernel == "restarted":
        quiz.restart_kernel(clear=False)
    quiz.text("Show the results without predicting").click()
    expect(quiz.text("Scattering.")).to_be_visible()
    if kernel == "restarted":
        quiz.command("notebook:run-all-cells")
    until(lambda: student.saved()["opened"] == {"t": True})
    lock(quiz)
    assert first_attempt(student) == (2, True, True)


@pytest.mark.browser
def test_only_the_latest_run_of_a_reveal_is_graded_and_a_new_form_unfolds_it(student):
    setup = SMALL_LESSON[0].replace("{}", "{'the build': int}").replace("lambda:", "lambda n:").replace("n: 2", "n: n")
    cells = setup + "\nbuilds = [7, 2]", SMALL_LESSON[1], "lab.reveal(guess, builds.pop())"
    notebook = student.open(student.write("again.ipynb", *cells), height=700)
    notebook.run("import delegation_lab", "lab.predict(", "lab.reveal(", "lab.reveal(", "lab.predict(")
    lock(notebook, "7")
    notebook.select("lab.reveal(")
    expect(notebook.text("2 of your 2 predictions matched")).to_be_visible()
    entry = student.saved()["answers"]["t.q2"]
    assert (entry["result"], entry.get("first_result")) == (7, None)


@pytest.mark.browser
def test_a_download_has_what_other_notebooks_locked_and_the_name_just_typed(student, quiz):
    lock(quiz)
    quiz.switch_to(student.path("notebooks/00_start_here.ipynb"))
    quiz.run("lab.journal(")
    expect(quiz.text("Locked so far: 2 answers")).to_be_visible()
    Journal(student.journal).lock("other", {"other.q1": 1})
    expect(quiz.text("Locked so far: 3 answers")).to_be_visible()

    quiz.panel.get_by_label("Your name").press_sequentially("Zoë <b>")
    Journal(student.journal).lock("other", {"other.q2": 1})
    downloaded = json.loads(quiz.download().read_bytes())
    assert (downloaded["name"], len(downloaded["answers"])) == ("Zoë <b>", 4)
    assert downloaded == student.saved()
    expect(quiz.text("with 4 answers and the name “Zoë <b>”")).to_be_visible()

    Journal(student.journal).lock("t", {"t.q1": "red", "t.q2": 9})
    quiz.switch_to(student.path(SMALL))
    expect(quiz.form.get_by_label("How many?")).to_have_value("9")


@pytest.mark.browser
def test_loading_a_journal_that_may_be_another_students_asks_first(student, quiz, tmp_path):
    student.journal.symlink_to(tmp_path / "on my drive.json")
    lock(quiz)
    quiz.run("lab.journal(")
    mine = student.journal.read_bytes()
    (tmp_path / "essay.json").write_text("{")
    (tmp_path / "film.json").write_bytes(bytes(11_000_000))
    for file, message in [("essay.json", "is not valid JSON"), ("film.json", "limit of 5 MB")]:
        quiz.load(tmp_path / file)
        expect(quiz.text(message)).to_be_visible()
    quiz.load(DATA / "journal-v1.json")
    expect(quiz.text("may be another student's")).to_be_visible()
    quiz.button("Cancel").click()
    expect(quiz.text("Nothing was changed")).to_be_visible()
    assert student.journal.read_bytes() == mine

    quiz.load(DATA / "journal-v1.json")
    quiz.button("Yes: merge the two").click()
    expect(quiz.text("Loaded. 5 answers added, making 7.")).to_be_visible()
    expect(quiz.text("predictions-before-load-1.json")).to_be_visible()
    assert student.journal.with_name("predictions-before-load-1.json").read_bytes() == mine
    assert student.journal.is_symlink()
    assert len(student.saved()["answers"]) == 7
    quiz.button("Undo the last load").dblclick()
    expect(quiz.text("The load is undone")).to_be_visible()
    assert student.journal.read_bytes() == mine


@pytest.mark.browser
def test_the_next_student_replaces_the_journal_or_starts_one_and_a_typed_name_outlasts_a_reload(student, quiz):
    lock(quiz)
    quiz.run("lab.journal(")
    first = student.journal.read_bytes()
    quiz.load(DATA / "journal-v1.json")
    quiz.button("No: replace them with the file").dblclick()
    expect(quiz.text("Locked so far: 5 answers")).to_be_visible()
    expect(quiz.form.get_by_label("How many?")).to_have_value("")
    assert [path.read_bytes() for path in student.journal.parent.glob("*before-load*")] == [first]

    choose(quiz, "7")
    quiz.button("Start a new journal").click()
    quiz.button("Start it").click()
    expect(quiz.text("None locked yet")).to_be_visible()
    expect(quiz.form.get_by_label("How many?")).to_have_value("")

    quiz.save()
    quiz.panel.get_by_label("Your name").press_sequentially("Cy")
    quiz.reload(student.path(SMALL))
    quiz.run("lab.journal(")
    expect(quiz.panel.get_by_label("Your name")).to_have_value("Cy")
    until(lambda: student.saved()["name"] == "Cy")


@pytest.mark.browser
def test_a_wide_table_scrolls_by_keyboard_and_only_a_folds_words_open_it(student):
    wide = "markup.View(markup.table([{f'column_{n}': n for n in range(40)}]))"
    notebook = student.open(student.write("wide.ipynb", *SMALL_LESSON[:2], "lab.reveal(guess)", wide), height=2500)
    notebook.command("notebook:run-all-cells")
    table = notebook.current.get_by_role("group", name="Table: column_0")
    table.press("ArrowRight")
    notebook.page.wait_for_function("table => table.scrollLeft > 0", arg=table.element_handle())
    words = notebook.text("Show the results without predicting").bounding_box()
    notebook.page.mouse.click(words["x"] + words["width"] + 100, words["y"] + words["height"] / 2)
    lock(notebook)
    assert first_attempt(student) == (2, True, False)


@pytest.mark.browser
def test_the_class_report_reads_on_a_phone(browser, command, tmp_path):
    write_class(tmp_path / "class.zip")
    assert command("class-report", tmp_path / "class.zip", "--out", tmp_path)[0] == 0
    with browser.new_context(viewport={"width": 360, "height": 740}) as context:
        page = context.new_page()
        for name, has_names in [("class-report.html", True), ("class-report-anonymous.html", False)]:
            page.goto((tmp_path / name).as_uri())
            page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            text = page.locator("body").inner_text()
            assert ("Ada" in text) == has_names
            assert "How many NPU regions will their model have?" in text
            assert text.index("What to teach again") < text.index("Lesson 3") < text.index("Lab 1")


@pytest.mark.browser
def test_two_students_on_a_hub_share_a_cache_and_keep_their_own_journals(
    browser, tmp_path, tmp_path_factory, baseline, variant
):
    students, shared, port = {"student1": 1, "student2": 2}, tmp_path_factory.mktemp("shared"), free_port()
    for key in (baseline.provenance.key, variant.provenance.key):
        shutil.copytree(places.cache() / "entries" / key, shared / "entries" / key)
    for name in students:
        course.copy_to(tmp_path / name, solutions=False)
    settings = {
        "JupyterHub.bind_url": f"http://127.0.0.1:{port}",
        "JupyterHub.hub_bind_url": f"http://127.0.0.1:{free_port()}",
        "ConfigurableHTTPProxy.api_url": f"http://127.0.0.1:{free_port()}",
        "ConfigurableHTTPProxy.command": [str(ROOT / ".cache/proxy/node_modules/.bin/configurable-http-proxy")],
        "JupyterHub.authenticator_class": "dummy",
        "Authenticator.allowed_users": set(students),
        "JupyterHub.spawner_class": "simple",
        "SimpleLocalProcessSpawner.home_dir_template": f"{tmp_path}/{{username}}",
        "Spawner.cmd": [sys.executable, "-m", "jupyterhub.singleuser"],
        "Spawner.args": LAB_OPTIONS,
        "Spawner.http_timeout": 180,
        "Spawner.environment": {
            "DELEGATION_LAB_SHARED_CACHE": str(shared),
            "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
        },
    }
    (tmp_path / "jupyterhub_config.py").write_text("".join(f"c.{key} = {value!r}\n" for key, value in settings.items()))
    before = {path: path.stat().st_mtime_ns for path in shared.rglob("*")}

    hub, notebooks = f"http://127.0.0.1:{port}", {}
    with serving([sys.executable, "-m", "jupyterhub"], f"{hub}/hub/health", tmp_path):
        for name in students:
            page = browser.new_context().new_page()
            page.goto(f"{hub}/hub/login")
            page.fill("#username_input", name)
            page.fill("#password_input", "any")
            page.click("#login_submit", no_wait_after=True)
            page.wait_for_url(f"{hub}/user/{name}/lab**", timeout=240_000)
            notebooks[name] = Notebook(page, f"{hub}/user/{name}/lab/workspaces/test/tree/{LESSON}")
            notebooks[name].run("import delegation_lab", "lab.predict(")
        for name, notebook in notebooks.items():
            notebook.answer_lesson_3(students[name])
        for name, notebook in notebooks.items():
            notebook.run("lab.build(", "lab.reveal(")
            expect(notebook.text(f"{1 + students[name]} of your 5 predictions matched")).to_be_visible()
            expect(notebook.page.locator(".jp-OutputArea [role=status]", has_text="from the cache")).to_have_count(2)
            notebook.run("lab.journal(")
            assert notebook.download().read_bytes() == (tmp_path / name / "artifacts/predictions.json").read_bytes()

    journals = [json.loads((tmp_path / name / "artifacts/predictions.json").read_text()) for name in students]
    assert [journal["answers"]["03.q2"]["first"]["answer"] for journal in journals] == [1, 2]
    assert journals[0]["student_id"] != journals[1]["student_id"]
    assert not list(tmp_path.rglob("manifest.json")), "a student rebuilt something"
    assert before == {path: path.stat().st_mtime_ns for path in shared.rglob("*")}


@pytest.mark.explorer
@pytest.mark.parametrize("where", ["from disk", "in JupyterLab"])
def test_model_explorer_shows_two_delegates_around_the_pool_with_no_server(where, browser, student, command, tmp_path):
    report = lab.build(lab.models.small("lrn"), out=student.folder)
    status, out, _ = command("explore", Path(report.pte_path).parent, "--no-browser")
    file = Path(report.pte_path).with_name("explorer.html")
    assert (status, str(file) in out) == (0, True)
    page, requests = student.context.new_page(), []
    page.set_viewport_size({"width": 1400, "height": 1000})
    if where == "from disk":
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        app = page
    else:
        page.goto(student.address(student.path(file.relative_to(student.folder))))
        page.get_by_text("Trust HTML").first.click()
        app = page.frame_locator(".jp-HTMLViewer iframe")
    expect(app.locator("model-graph-visualizer canvas").first).to_be_visible()
    # The graph is drawn on a canvas, so find its nodes by searching.
    app.get_by_placeholder("Search nodes").press_sequentially("EthosUBackend|avg_pool3d")
    results = app.get_by_text(re.compile(r"^\s*(EthosUBackend|aten::avg_pool3d)\s*$"))
    expect(results).to_have_text(["EthosUBackend", "aten::avg_pool3d", "EthosUBackend"], timeout=30_000)
    results.nth(1).click()
    page.wait_for_timeout(2000)
    page.screenshot(path=tmp_path / "explorer.png")
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] in ([], [file.as_uri()])
