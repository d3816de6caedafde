"""What a student does, in real JupyterLab and on a real JupyterHub."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from browsing import LAB_OPTIONS, Notebook, chromium, expect, free_port, jupyterlab, serving
from support import ROOT

from delegation_lab.classroom import course
from delegation_lab.support import places

LESSON = "notebooks/03_adding_lrn.ipynb"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def open_notebook(browser, tmp_path, monkeypatch):
    monkeypatch.delenv("DELEGATION_LAB_ARTIFACTS")
    course.copy_to(tmp_path, solutions=False)
    with jupyterlab(tmp_path) as address, browser.new_context() as context:
        yield lambda path: Notebook(context.new_page(), address(path))


@pytest.mark.browser
def test_choose_lock_build_reveal_and_restart(open_notebook, tmp_path):
    notebook = open_notebook(LESSON)
    notebook.run("import delegation_lab", "lab.predict(")
    form = notebook.page.locator(".dl-form").first
    expect(form.get_by_role("radio")).to_have_count(15)
    expect(form.locator("input:checked")).to_have_count(0)
    notebook.answer_lesson_3(delegates=1)
    notebook.run("lab.build(", "lab.reveal(")
    expect(notebook.text("2 of your 5 predictions matched")).to_be_visible()
    expect(notebook.text("It reports 100% for every region")).to_be_visible()
    first = json.loads((tmp_path / "artifacts/predictions.json").read_text())["answers"]["03.q2"]["first"]
    assert (first["answer"], first["result_seen"]) == (1, False)

    notebook.restart_kernel()
    notebook.run("import delegation_lab", "lab.predict(")
    expect(form.get_by_placeholder("a whole number")).to_have_value("1")
    expect(form.get_by_label("B. Yes")).to_be_checked()
    expect(form.get_by_label("B. Yes")).to_be_disabled()


@pytest.mark.browser
def test_run_all_stays_folded_until_locked_and_predictions_can_be_carried_away(open_notebook, tmp_path):
    notebook = open_notebook(LESSON)
    notebook.command("notebook:run-all-cells")
    expect(notebook.text("The lesson's text agrees")).to_be_visible()
    expect(notebook.text("Predict first")).to_be_visible()
    assert "avg_pool3d" not in notebook.page.locator(".jp-Notebook").inner_text()
    notebook.answer_lesson_3(delegates=2)
    expect(notebook.text("3 of your 5 predictions matched")).to_be_visible()
    expect(notebook.page.get_by_role("img", name=re.compile("goes straight from NPU region 1"))).to_be_visible()

    with notebook.page.expect_download() as download:
        notebook.text("Download them").click()
    journal, saved = tmp_path / "artifacts/predictions.json", Path(download.value.path())
    assert saved.read_bytes() == journal.read_bytes()
    journal.unlink()  # as at the start of a new Binder session
    with notebook.page.expect_file_chooser() as chooser:
        notebook.text("Load saved predictions").click()
    chooser.value.set_files(saved)
    expect(notebook.text("Loaded.")).to_be_visible()
    assert saved.read_bytes() == journal.read_bytes()


@pytest.mark.browser
def test_a_round_in_the_playground(open_notebook):
    notebook = open_notebook("labs/01_operator_playground.ipynb")
    notebook.command("notebook:run-all-cells")
    notebook.page.locator(".dl-form select").first.select_option(label="nn.Mish()")
    notebook.page.get_by_label("C. Two or more regions").check()
    notebook.page.get_by_role("button", name="Lock in and compile").click()
    expect(notebook.text("Score: 1 of 1")).to_be_visible()


@pytest.mark.browser
def test_two_students_on_a_hub_share_a_cache_and_keep_their_own_journals(browser, tmp_path, baseline, variant):
    students, shared, port = {"student1": 1, "student2": 2}, places.cache(), free_port()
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
        "Spawner.environment": {"DELEGATION_LAB_SHARED_CACHE": str(shared)},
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

    journals = [json.loads((tmp_path / name / "artifacts/predictions.json").read_text()) for name in students]
    assert [journal["answers"]["03.q2"]["first"]["answer"] for journal in journals] == [1, 2]
    assert journals[0]["student_id"] != journals[1]["student_id"]
    assert not list(tmp_path.rglob("manifest.json")), "a student rebuilt something"
    assert before == {path: path.stat().st_mtime_ns for path in shared.rglob("*")}


@pytest.mark.explorer
def test_model_explorer_shows_two_delegates_around_the_pool(browser, variant, tmp_path):
    command = [sys.executable, "-m", "delegation_lab", "explore", Path(variant.pte_path).parent, "--no-browser"]
    explorer = psutil.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        url = next(line.split(" is at ")[1].strip() for line in explorer.stdout if " is at " in line)
        (server,) = explorer.children()
        assert {c.laddr.ip for c in server.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
        page, graphs = browser.new_page(viewport={"width": 1400, "height": 1000}), []
        page.on("response", lambda response: graphs.append(response) if "_command" in response.url else None)
        page.goto(url)
        expect(page.locator("model-graph-visualizer canvas").first).to_be_visible()
        # The graph is drawn on a canvas, so read what the page was given to draw, then find it by searching.
        (program,) = (r.json()["graphCollections"][0] for r in graphs if "graphCollections" in r.json())
        labels = [node["label"] for node in program["graphs"][0]["nodes"] if "quantize" not in node["label"]]
        assert labels[1:-1] == ["EthosUBackend", "aten::avg_pool3d", "EthosUBackend"] and len(graphs) == 3
        page.get_by_placeholder("Search nodes").press_sequentially("EthosUBackend|avg_pool3d")
        results = page.get_by_text(re.compile(r"^\s*(EthosUBackend|aten::avg_pool3d)\s*$"))
        expect(results).to_have_text(labels[1:-1], timeout=30_000)
        results.nth(1).click()
        page.wait_for_timeout(2000)
        page.screenshot(path=tmp_path / "explorer.png")
    finally:
        explorer.send_signal(signal.SIGINT)
        status = explorer.wait(30)
    assert status == 0 and not server.is_running()
