"""Driving real JupyterLab, on loopback, in headless Chromium; and starting Firefox."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
import uuid
from pathlib import Path

import nbformat
import psutil
from marionette_driver.marionette import Marionette
from playwright.sync_api import Error, expect, sync_playwright

PATIENCE = int(os.environ.get("BROWSER_PATIENCE_SECONDS", 240)) * 1000
expect.set_options(timeout=PATIENCE)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def chromium():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "Install Chromium, or set CHROMIUM to its path."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@contextlib.contextmanager
def firefox(downloads):
    """Playwright needs its own build of Firefox, so the system's is driven by Mozilla's Marionette."""
    path = os.environ.get("FIREFOX") or shutil.which("firefox-esr") or shutil.which("firefox")
    assert path, "Install Firefox, or set FIREFOX to its path."
    prefs = {"browser.download.folderList": 2, "browser.download.dir": str(downloads)}
    browser = Marionette(bin=path, port=free_port(), headless=True, prefs=prefs, gecko_log=str(downloads.parent))
    try:
        browser.start_session()
        browser.timeout.implicit = PATIENCE / 1000
        yield browser
    finally:
        browser.cleanup()


@contextlib.contextmanager
def serving(command, url, folder, env=None):
    """Start a server, wait until `url` answers, and afterwards end it with all its children."""
    log = folder / f"server-{uuid.uuid4().hex[:6]}.log"
    with log.open("w") as file:
        process = psutil.Popen(command, cwd=folder, env=env, stdout=file, stderr=subprocess.STDOUT)
    try:
        for _ in range(600):
            assert process.poll() is None, log.read_text()
            with contextlib.suppress(OSError), urllib.request.urlopen(url, timeout=5):
                break
            time.sleep(0.2)
        yield process
    finally:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            process.terminate()
            for survivor in psutil.wait_procs(family, timeout=15)[1]:
                survivor.kill()


LAB_OPTIONS = [
    "--LabApp.expose_app_in_browser=True",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--ServerApp.allow_root=True",
]


@contextlib.contextmanager
def jupyterlab(folder):
    """Yield a function from a notebook's path to its address. It is served under a prefix, as on Binder."""
    port, token = free_port(), uuid.uuid4().hex
    env = {**os.environ, "JUPYTER_CONFIG_DIR": str(folder / ".jupyter"), "JUPYTER_TOKEN": token}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--ip=127.0.0.1", f"--port={port}", *LAB_OPTIONS]
    base = f"http://127.0.0.1:{port}/user/someone"
    with serving([*command, "--ServerApp.base_url=/user/someone/"], f"{base}/api", folder, env):
        yield lambda path: f"{base}/lab/workspaces/{uuid.uuid4().hex[:8]}/tree/{path}?token={token}"


def until(condition):
    """Wait for something outside the page, such as a file."""
    deadline = time.monotonic() + PATIENCE / 1000
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.1)


class Notebook:
    """An open notebook. The window is tall, because JupyterLab only draws the cells in view."""

    def __init__(self, page, url, height=12_000):
        self.page = page
        self.current = page.locator(".jp-NotebookPanel:has(.jp-Notebook:visible)")
        self.form = self.current.locator(".dl-form").first
        self.panel = self.current.get_by_role("form", name="Your predictions")
        page.set_viewport_size({"width": 1300, "height": height})
        page.set_default_timeout(PATIENCE)
        page.goto(url)
        self.wait_until_idle()

    def wait_until_idle(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )

    def command(self, name):
        self.page.evaluate("async name => { await window.jupyterapp.commands.execute(name) }", name)

    def select(self, fragment):
        self.page.evaluate(
            """fragment => {
                const notebook = window.jupyterapp.shell.currentWidget.content;
                const holds = c => c.model.type === 'code' && c.model.sharedModel.getSource().includes(fragment);
                const index = notebook.widgets.findIndex(holds);
                if (index < 0) throw new Error('no cell holds ' + fragment);
                notebook.deselectAll();
                notebook.activeCellIndex = index;
            }""",
            fragment,
        )

    def run(self, *fragments):
        """Run, in turn, the first code cell that holds each fragment."""
        for fragment in fragments:
            self.select(fragment)
            self.command("notebook:run-cell")

    def start(self, command):
        """Give a command, and do not wait for its end."""
        self.page.evaluate("name => { window.jupyterapp.commands.execute(name) }", command)

    def switch_to(self, path):
        """Open another notebook in the same page, or go back to one."""
        self.page.evaluate(
            "async path => { await window.jupyterapp.commands.execute('docmanager:open', {path}) }", path
        )
        self.page.wait_for_function("path => window.jupyterapp.shell.currentWidget?.context?.path === path", arg=path)
        self.wait_until_idle()

    def restart_kernel(self, clear=True):
        self.page.evaluate("async () => { await window.jupyterapp.shell.currentWidget.sessionContext.restartKernel() }")
        if clear:
            self.command("notebook:clear-all-cell-outputs")
        self.wait_until_idle()

    def shut_down_kernel(self):
        self.page.evaluate("async () => { await window.jupyterapp.shell.currentWidget.sessionContext.shutdown() }")

    def save(self):
        self.page.evaluate("async () => { await window.jupyterapp.shell.currentWidget.context.save() }")

    def reload(self, path):
        self.page.reload()
        self.page.wait_for_function("window.jupyterapp !== undefined")
        self.page.evaluate("async () => { await window.jupyterapp.restored }")
        self.switch_to(path)

    def close(self):
        with contextlib.suppress(Error):
            self.page.evaluate("async () => { await window.jupyterapp.serviceManager.sessions.shutdownAll() }")
        self.page.close()

    def button(self, name):
        return self.current.get_by_role("button", name=name, exact=True)

    def answer_lesson_3(self, delegates):
        for label in ("B. Yes", "A. Vela reports less", "C. It fails to load", "B. About the same"):
            self.form.get_by_label(label).check()
        self.form.get_by_placeholder("a whole number").fill(str(delegates))
        self.form.get_by_role("button", name="Lock in my prediction").click()
        expect(self.form.get_by_text("Locked and saved")).to_be_visible()

    def download(self):
        with self.page.expect_download() as download:
            self.button("Download them").click()
        return Path(download.value.path())

    def load(self, file):
        with self.page.expect_file_chooser() as chooser:
            self.button("Load saved predictions").click()
        chooser.value.set_files(file)

    def text(self, text):
        """The first such text that can be seen in an output."""
        return self.current.locator(".jp-OutputArea").get_by_text(text).filter(visible=True).first


class Course:
    """One student's course folder, on a server that the tests share."""

    def __init__(self, root, address, context):
        self.name = uuid.uuid4().hex[:8]
        self.folder, self.address, self.context = root / self.name, address, context
        self.journal = self.folder / "artifacts/predictions.json"
        self.opened = []

    def write(self, name, *cells):
        """Make a notebook of these code cells."""
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, self.folder / "notebooks" / name)
        return f"notebooks/{name}"

    def path(self, notebook):
        return f"{self.name}/{notebook}"

    def open(self, notebook, **options):
        self.opened.append(Notebook(self.context.new_page(), self.address(self.path(notebook)), **options))
        return self.opened[-1]

    def saved(self):
        return json.loads(self.journal.read_text(encoding="utf-8"))
