"""A build's graphs as one HTML file, with Model Explorer inside it.

Model Explorer's own server has no authentication, and reads any file on request. So it is never started. The graphs are
converted beforehand, and the page answers Model Explorer's requests by itself.
"""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable
from pathlib import Path

from ...core import children, places, user_files
from ...core.errors import LabError
from ...toolchain.vela import TOSA
from ..artifacts import program_in
from . import environment, page

FILE = "explorer.html"
_CONVERTER = children.Child("Model Explorer's converter", 600)


def write_page(build: Path, say: Callable[[str], None]) -> Path:
    """The page goes into the build's folder."""
    python, program = environment.installed(say), program_in(build)
    files = {program.name: program} | {f"{path.parent.name}.tosa": path for path in sorted(build.glob(f"*/{TOSA}"))}
    with tempfile.TemporaryDirectory() as work:
        result, worker = Path(work, "graphs.json"), Path(__file__).with_name("worker.py")
        done = children.run(_CONVERTER, [python, "-P", worker, result, *files.values()], cwd=work)
        if done.returncode != 0:
            said = " ".join(done.stdout.decode(errors="replace").split())[-400:]
            raise LabError(
                f"Model Explorer could not read the build: {said}. Build it again; or delete `{places.explorer()}`, "
                "to install Model Explorer again."
            )
        converted = json.loads(result.read_bytes())
    graphs = dict(zip(files, converted["graphs"], strict=True))
    return user_files.write_beside(build / FILE, "explore", page.html(build.name, graphs, Path(converted["app"])))
