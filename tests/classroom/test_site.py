"""The course as a site, in Chromium and Firefox. It is built once, with a small part of the playground."""

import csv
import json
import re
import sys
import tempfile
from pathlib import Path

import pytest
from browsing import Course, chromium, expect, firefox, free_port, jupyterlab, serving, until
from support import DATA, ROOT

import delegation_lab as lab
from delegation_lab import cli, lessons
from delegation_lab.classroom import course
from delegation_lab.classroom.site import playground, stand_ins
from delegation_lab.core import places
from delegation_lab.lessons.predictions.guess import Guess
from delegation_lab.lessons.predictions.journal import Journal
from delegation_lab.views import markup, reveal

pytestmark = pytest.mark.browser
LESSON = "lesson_03_adding_lrn.html"
HUB = "https://hub.example/?a=1&b=2"
TYPED = "<img src=x onerror=alert(1)> **é** `x`"
AXE = ROOT / ".cache/axe/node_modules/axe-core/axe.min.js"


@pytest.fixture(scope="module")
def site(test_cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("host") / "a course"
    with pytest.MonkeyPatch.context() as patch:
        # The lessons run in kernels of their own, so they get the smaller playground as they start.
        set_up = f"import {playground.__name__} as p; p.OPERATORS = ('lrn',)\n"
        patch.setattr(stand_ins, "SET_UP", set_up + stand_ins.SET_UP)
        assert cli.main(["site", str(folder), "--notebooks", HUB]) == 0
    return folder


@pytest.fixture(scope="module")
def address(site):
    port = free_port()
    base = f"http://127.0.0.1:{port}/a%20course/"
    with serving([sys.executable, "-m", "http.server", str(port), "--bind", "127.0.0.1"], base, site.parent):
        yield base


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def phone(browser, site, address):
    """No page may fail, or ask for anything but the site's own files."""
    problems, own = [], (address, site.as_uri(), "data:", "blob:")
    with browser.new_context(viewport={"width": 360, "height": 740}) as context:
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("request", lambda r: r.url.startswith(own) and r.method == "GET" or problems.append(r.url))
        yield context
    assert not problems


def visit(context, url):
    page = context.new_page()
    page.goto(url)
    return page


def form(page, number=0):
    return page.get_by_role("form", name="Your prediction", exact=True).nth(number)


def answer(form, number="1", reason=""):
    for group in form.get_by_role("radiogroup").all():
        group.get_by_role("radio").first.check()
    for field in form.get_by_placeholder("a whole number").all():
        field.fill(number)
    form.get_by_label("Why do you think so?").fill(reason)
    form.get_by_role("button", name="Lock in my prediction").click()


def download(page):
    with page.expect_download() as started:
        page.get_by_role("button", name="Download them").click()
    return started.value


def load(page, file):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Load saved predictions").click()
    chooser.value.set_files(file)


def test_it_is_small_and_holds_no_solution_path_or_broken_link(site):
    files = {path.name: path.read_text(encoding="utf-8") for path in site.glob("[!.]*")}
    assert len(files) == 16
    assert sum(len(text.encode()) for text in files.values()) < 15e6
    for name, text in files.items():
        assert len(text.encode()) < 1e6, name
        private = (ROOT, Path.home(), places.cache(), tempfile.gettempdir(), sys.prefix)
        assert not any(f"{path}/" in text for path in private), name
        assert not re.search("solution|ShiftedLRN|Shut Down Kernel", text, re.IGNORECASE), name
        if name.endswith(".html"):
            assert not re.search("&lt;(div|table|span|p)\\b|from the cache", text), name
            links = re.findall(r'(?<![:\w])(?:href|src)="(?!data:|#)([^"?#]+)', text)
            assert set(links) <= {*files, "https://hub.example/"}, name
            assert "Vela 5.1.0" in text
            assert "do not run" in text
            assert "index.html#notebook" in text
    assert "needs a real notebook" in files["lab_02_repair_lrn.html"]
    assert "That needs" in files["lesson_07_price_of_fallback.html"]


def test_the_index_leads_to_every_page(phone, site, address):
    links = visit(phone, address).get_by_role("table").get_by_role("link").all()
    assert {link.get_attribute("href") for link in links} == {page.name for page in site.glob("l*.html")}


def test_a_whole_lesson_by_mouse_says_what_jupyter_says(phone, address, baseline, variant, tmp_path):
    page = visit(phone, address + LESSON)
    assert not re.search("pool3d|region 2", page.locator("main").inner_text())
    answer(form(page), "1", TYPED)
    expect(page.get_by_text("aten.avg_pool3d.out").first).to_be_visible()
    expect(page.get_by_text("Show the results without predicting").nth(1)).to_be_visible()
    form(page).get_by_role("button", name="Change my prediction").click()
    answer(form(page), "2", TYPED)
    answer(form(page, 1), "9")
    page.reload()
    expect(form(page, 1).get_by_text("Locked and saved")).to_be_visible()
    assert "Folded until" not in page.locator("main").inner_text()
    assert not page.locator("main img").count()

    download(page).save_as(tmp_path / "saved.json")
    guess = Guess(lessons.LRN, Journal(tmp_path / "saved.json"))
    before = guess.journal.read()
    assert before.answers["03.q2"].first.answer == 1
    assert before.answers["03.q2"].result == 2
    assert not before.answers["03.q2"].first.late
    assert before.answers["03.q2"].latest.late
    in_jupyter = phone.new_page()
    in_jupyter.set_content(markup.styled(reveal.comparison(guess, baseline, variant)))
    shown = page.locator("[data-gate] > details").first.inner_text()
    assert shown.split() == in_jupyter.locator("body").inner_text().split()
    assert TYPED in shown
    assert guess.journal.read() == before


def test_a_whole_lesson_by_keyboard_from_a_folder_on_disk(phone, site):
    page = visit(phone, (site / "lesson_01_first_delegate.html").as_uri())

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        raise AssertionError(f"Tab never reached {selector}")

    for selector, keys in (
        ("[name='01.q1']", "0"),
        ("[name='01.q2']", "1"),
        ("[name='01.q3']", "c"),
        ("[name='01.q4']", " "),
    ):
        tab_to(selector)
        page.keyboard.type(keys)
    tab_to("[name=lock]")
    page.keyboard.press("Enter")
    expect(page.get_by_text("4 of your 4 predictions matched")).to_be_visible()
    tab_to("details details > summary")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The FP32 build succeeded")).to_be_visible()
    tab_to("[name=download]")
    with page.expect_download():
        page.keyboard.press("Enter")
    tab_to("a[href^=lesson_02]")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Locked so far: 4 answers")).to_be_visible()


def test_two_tabs_a_draft_and_a_look(phone, address):
    one, two = visit(phone, address + LESSON), visit(phone, address + LESSON)
    one.get_by_text("Show the results without predicting").first.click()
    form(two, 1).get_by_placeholder("a whole number").first.fill("5")
    answer(form(one))
    expect(form(two).get_by_text("Locked and saved")).to_be_visible()
    two.reload()
    expect(form(two, 1).get_by_placeholder("a whole number").first).to_have_value("5")
    answer(form(two, 1))
    saved = json.loads(Path(download(two).path()).read_bytes())["answers"]
    assert len(saved) == 7
    assert saved["03.q1"]["first"]["result_opened"]
    assert not saved["03.q6"]["first"]["result_opened"]


def test_two_tabs_share_one_draft_and_a_typed_name_outlasts_a_reload(phone, address):
    one, two = visit(phone, address + LESSON), visit(phone, address + LESSON)
    form(one).get_by_label("Why do you think so?").fill("A long thought")
    form(two).get_by_placeholder("a whole number").fill("4")
    one.get_by_label("Your name").press_sequentially("Ada")
    one.reload()
    for page in (one, two):
        expect(form(page).get_by_label("Why do you think so?")).to_have_value("A long thought")
        expect(form(page).get_by_placeholder("a whole number")).to_have_value("4")
        expect(page.get_by_label("Your name")).to_have_value("Ada")


def test_the_next_student_gets_none_of_the_last_ones_answers(phone, address):
    page = visit(phone, address + LESSON)
    answer(form(page), "9")
    load(page, DATA / "journal-v1.json")
    with page.expect_download() as kept:
        page.get_by_role("button", name="No: replace them with the file").click()
    assert json.loads(Path(kept.value.path()).read_bytes())["answers"]["03.q2"]["first"]["answer"] == 9
    own = json.loads((DATA / "journal-v1.json").read_bytes())
    assert (
        json.loads(Path(download(page).path()).read_bytes())["answers"]["03.q2"]["first"]
        == own["answers"]["03.q2"]["first"]
    )
    page.get_by_role("button", name="Start a new journal").click()
    page.get_by_role("button", name="Start it").click()
    expect(page.get_by_text("None locked yet")).to_be_visible()
    expect(form(page).get_by_role("button", name="Lock in my prediction")).to_be_visible()


def test_firefox_stores_downloads_and_loads_a_journal(address, tmp_path):
    with firefox(tmp_path / "downloads") as browser:

        def press(words):
            browser.find_element("xpath", f"//button[normalize-space()='{words}' and not(@hidden)]").click()

        def wait_for(words):
            until(lambda: words in browser.find_element("tag name", "main").text)

        browser.navigate(address + LESSON)
        first_form = browser.find_element("css selector", "form[aria-label='Your prediction']")
        for group in first_form.find_elements("css selector", "[role=radiogroup]"):
            group.find_element("tag name", "input").click()
        first_form.find_element("css selector", "[placeholder='a whole number']").send_keys("7")
        press("Lock in my prediction")
        browser.refresh()
        wait_for("Locked so far: 5 answers")

        press("Download them")
        until(lambda: any(file.stat().st_size for file in tmp_path.glob("downloads/*.json")))
        (saved,) = tmp_path.glob("downloads/*.json")
        assert Journal(saved).read().answers["03.q2"].first.answer == 7

        browser.execute_script("localStorage.clear()")
        browser.refresh()
        wait_for("None locked yet")
        chooser = browser.find_element("css selector", "[type=file]")
        browser.execute_script("arguments[0].hidden = false", [chooser])  # no test can drive the system's dialog
        chooser.send_keys(str(saved))
        wait_for("Locked so far: 5 answers")


def test_what_gives_no_answer_away_is_not_folded(phone, address):
    page = visit(phone, address + "lesson_06_run_and_inspect.html")
    expect(page.get_by_text("The program that the device loads")).to_be_visible()


def test_a_cells_value_gives_no_answer_away(phone, address):
    page = visit(phone, address + "lesson_04_where_cycles_go.html")
    assert "183" not in page.locator("main").inner_text()
    assert "183" in page.locator("main").text_content()


def test_a_browser_that_stores_nothing_says_so_first(phone, address):
    phone.add_init_script("Object.defineProperty(window, 'localStorage', {get() { throw new Error('denied') }})")
    page = visit(phone, address + LESSON)
    expect(page.get_by_role("alert").first).to_contain_text("cannot store anything")
    answer(form(page))
    expect(form(page).get_by_text("Locked, but not saved")).to_be_visible()
    would_ask = "!dispatchEvent(new Event('beforeunload', {cancelable: true}))"
    assert page.evaluate(would_ask)
    assert len(json.loads(Path(download(page).path()).read_bytes())["answers"]) == 5
    assert not page.evaluate(would_ask)


def test_a_damaged_journal_is_never_overwritten(phone, address):
    page = visit(phone, address + LESSON)
    page.evaluate("localStorage.setItem('delegation-lab:journal', '{cut')")
    page.reload()
    answer(form(page))
    expect(form(page).get_by_text("It is untouched")).to_be_visible()
    assert Path(download(page).path()).read_text() == "{cut"


def test_the_playground_keeps_the_first_try(phone, address):
    page = visit(phone, address + "lab_01_operator_playground.html")
    page.get_by_label("Operator").first.select_option("lrn")
    for prediction in ("A. One region, with no", "C. Two or more"):
        page.get_by_label(prediction).check()
        page.get_by_role("button", name="Lock in and reveal").click()
    expect(page.get_by_text("At first: One region, with no").filter(visible=True)).to_have_count(1)
    expect(page.get_by_text("Score: 0 of 1 on the first try").filter(visible=True)).to_have_count(2)
    download(page).save_as(places.journal())
    assert lab.Playground().score().frame.to_numpy().tolist() == [page.locator("[data-score] td").all_inner_texts()]


def test_a_journal_goes_to_jupyter_and_back_and_into_a_class_report(phone, browser, address, tmp_path, monkeypatch):
    page = visit(phone, address + LESSON)
    answer(form(page), "3", TYPED)
    page.get_by_label("Your name").fill("Zoë <b>")
    file = download(page)
    assert file.suggested_filename.startswith("predictions-Zoë-b-")
    file.save_as(tmp_path / "class/site.json")

    monkeypatch.delenv("DELEGATION_LAB_ARTIFACTS")
    with jupyterlab(tmp_path) as server, browser.new_context() as laptop:
        student = Course(tmp_path, server, laptop)
        course.copy_to(student.folder, solutions=False)
        code = "import delegation_lab as lab\nguess = lab.predict(lab.lessons.LRN)", "lab.journal()"
        notebook = student.open(student.write("mine.ipynb", *code, "lab.predict(lab.lessons.BRANCHES, [3, 2])"))
        notebook.run("lab.lessons.LRN", "lab.journal()")
        notebook.load(tmp_path / "class/site.json")
        expect(notebook.form.get_by_label("Why do you think so?")).to_have_value(TYPED)
        notebook.run("BRANCHES")
        load(page, notebook.download())
        expect(page.get_by_text("2 answers added, making 7")).to_be_visible()
        notebook.close()
    expect(form(page, 1).get_by_text("Locked and saved")).to_be_visible()
    with page.expect_download():
        page.get_by_role("button", name="Undo the last load").click()
    expect(page.get_by_text("Locked so far: 5 answers")).to_be_visible()

    Guess(lessons.LRN, Journal(tmp_path / "class/jupyter.json")).lock(["B", 2, "A", "C", "B"])
    assert cli.main(["class-report", str(tmp_path / "class"), "--out", str(tmp_path)]) == 0
    with (tmp_path / "class-report-answers.csv").open(encoding="utf-8-sig") as sheet:
        rows = {
            (r["name"], r["first_answer"], r["reason"]) for r in csv.DictReader(sheet) if r["question_id"] == "03.q2"
        }
    assert rows == {("Zoë <b>", "3", TYPED), ("", "2", "")}


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_page_fits_a_phone_and_axe_finds_nothing_serious(scheme, phone, site, address):
    page, found = phone.new_page(), []
    page.emulate_media(color_scheme=scheme)
    for file in sorted(site.glob("*.html")):
        page.goto(address + file.name)
        if form(page).count():
            answer(form(page))
        page.evaluate("document.querySelector('[data-round]')?.removeAttribute('hidden')")
        page.evaluate("document.querySelectorAll('details').forEach((fold) => { fold.open = true })")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, file.name
        # A long table's later rows are like its first, and would take axe minutes.
        page.evaluate("document.querySelectorAll('tr:nth-child(n + 12)').forEach((row) => row.remove())")
        page.evaluate(AXE.read_text(encoding="utf-8"))
        for fault in page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")["violations"]:
            if fault["impact"] in ("serious", "critical"):
                found.append(
                    (file.name, fault["id"], fault["nodes"][0]["html"][:150], fault["nodes"][0]["failureSummary"])
                )
    assert not found, found
