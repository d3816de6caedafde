"""Opening a build in Model Explorer.

It needs an environment of its own, because its .pte adapter and tosa-tools want different versions of
flatbuffers. Its server has no authentication and reads files on request, so it listens on loopback
only, and never starts on a host that is shared.
"""

from __future__ import annotations

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import webbrowser
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from ..support import places
from ..support.errors import LabError
from ..toolchain.vela import TOSA
from ..workflows.artifacts import program_in
from .archive import how_to_download, zip_folder

PINS = (
    "ai-edge-model-explorer==0.1.34",
    "tosa-adapter-model-explorer==0.1.0",
    "pte-adapter-model-explorer==0.2.0",
)
HOST = "127.0.0.1"
_HOSTED = (
    "JUPYTERHUB_USER",
    "JUPYTERHUB_SERVICE_PREFIX",
    "JUPYTERHUB_API_URL",
    "BINDER_LAUNCH_HOST",
    "BINDER_REPO_URL",
)
Say = Callable[[str], None]


def explore(build: Path, port: int, open_browser: bool, say: Say) -> None:
    """Serve until Ctrl-C or SIGTERM."""
    if any(os.environ.get(name) for name in _HOSTED):
        file = zip_folder(build)
        say(
            "Model Explorer does not start on Binder or JupyterHub: other users of this host could read your "
            f"files through it.\nThe build is in {file}\n{how_to_download(file)}\nThen unzip it, and run "
            f"`delegation-lab explore {build.name}` on your own computer."
        )
        return
    port, python = _free_port(port), _installed(say)
    with tempfile.TemporaryDirectory() as work:
        # Model Explorer splits its arguments on commas, and shows files by name alone.
        files = {"model.pte": program_in(build)}
        files |= {f"{path.parent.name}.tosa": path for path in sorted(build.glob(f"region_*/{TOSA}"))}
        for name, path in files.items():
            shutil.copyfile(path, Path(work, name))
        command = [str(python), "-u", "-m", "model_explorer", *files, f"--host={HOST}", f"--port={port}"]
        command += [
            "--no_open_in_browser",
            "--extensions=pte_adapter_model_explorer,tosa_adapter_model_explorer",
        ]
        _serve(command, Path(work), open_browser, say)


def _serve(command: list[str], work: Path, open_browser: bool, say: Say) -> None:
    log = work / "server.log"
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    with log.open("w") as file:
        server = subprocess.Popen(command, cwd=work, stdin=subprocess.DEVNULL, stdout=file, stderr=file)
    try:
        announced = False
        while server.poll() is None:
            lines = [] if announced else log.read_text(errors="replace").splitlines(keepends=True)
            if url := next(
                (line.strip() for line in lines if line.startswith(f"http://{HOST}") and line[-1] == "\n"),
                None,
            ):
                announced = True
                say(f"Model Explorer is at {url}\nDouble-click `forward` to open it. Press Ctrl-C to stop.")
                if open_browser:
                    webbrowser.open(url)
            time.sleep(0.2)
        if server.returncode != 0 or not announced:
            raise LabError(
                f"Model Explorer stopped: {' '.join(log.read_text(errors='replace').split())[-400:]}. Delete "
                f"`{places.explorer()}` to install it afresh."
            )
    except KeyboardInterrupt:
        say("Stopped Model Explorer.")
    finally:
        server.kill()  # it keeps no state, and its version check can hold up a polite exit
        server.wait()
        signal.signal(signal.SIGTERM, before)


def _free_port(port: int) -> int:
    try:
        with socket.socket() as probe:
            probe.bind((HOST, port))
            return probe.getsockname()[1]
    except (OSError, OverflowError) as error:
        raise LabError(f"Cannot listen on port {port}: {error}. Leave --port out to get a free one.") from error


def _installed(say: Say) -> Path:
    home = places.explorer()
    python = home / "env" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp = home / "installed.txt"
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / "install.lock"):
        if python.exists() and stamp.exists() and stamp.read_text() == " ".join(PINS):
            return python
        say(f"First use: installing Model Explorer into {home}. It takes about 500 MB. Press Ctrl-C to cancel.")
        stamp.unlink(missing_ok=True)
        for command in (
            [sys.executable, "-m", "venv", "--clear", str(home / "env")],
            [str(python), "-m", "pip", "install", *PINS],
        ):
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                raise LabError(
                    f"Installing Model Explorer failed: {' '.join(done.stderr.split())[-400:]}. Check the network and "
                    "the free disk space, then run the command again."
                )
        stamp.write_text(" ".join(PINS))
    return python
