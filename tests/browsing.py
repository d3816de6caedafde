"""Driving real JupyterLab, on loopback, in headless Chromium."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
import uuid

import psutil
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=240_000)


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
    """Yield a function from a notebook's path to its address."""
    port, token = free_port(), uuid.uuid4().hex
    env = {**os.environ, "JUPYTER_CONFIG_DIR": str(folder / ".jupyter"), "JUPYTER_TOKEN": token}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--ip=127.0.0.1", f"--port={port}", *LAB_OPTIONS]
    with serving(command, f"http://127.0.0.1:{port}/api", folder, env):
        yield lambda path: f"http://127.0.0.1:{port}/lab/workspaces/{uuid.uuid4().hex[:8]}/tree/{path}?token={token}"


class Notebook:
    """An open notebook. The window is tall, because JupyterLab only draws the cells in view."""

    def __init__(self, page, url):
        self.page = page
        page.set_viewport_size({"width": 1300, "height": 12_000})
        page.set_default_timeout(240_000)
        page.goto(url)
        self.wait_until_idle()

    def wait_until_idle(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )

    def command(self, name):
        self.page.evaluate("async name => { await window.jupyterapp.commands.execute(name) }", name)

    def run(self, *fragments):
        """Run, in turn, the first code cell that holds each fragment."""
        for fragment in fragments:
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
            self.command("notebook:run-cell")

    def restart_kernel(self):
        self.page.evaluate("async () => { await window.jupyterapp.shell.currentWidget.sessionContext.restartKernel() }")
        self.command("notebook:clear-all-cell-outputs")
        self.wait_until_idle()

    def answer_lesson_3(self, delegates):
        form = self.page.locator(".dl-form").first
        for label in ("B. Yes", "A. Vela reports less", "C. It fails to load", "B. About the same"):
            form.get_by_label(label).check()
        form.get_by_placeholder("a whole number").fill(str(delegates))
        form.get_by_role("button", name="Lock in my prediction").click()
        expect(form.get_by_text("Locked and saved")).to_be_visible()

    def text(self, text):
        return self.page.locator(".jp-OutputArea").get_by_text(text).first
