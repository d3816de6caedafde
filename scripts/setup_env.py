"""Create or finish .venv. Safe to run again after an interruption: `python3 scripts/setup_env.py [--dev]`."""

import hashlib
import os
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
CPU_INDEX = "https://download.pytorch.org/whl/cpu"
SUPPORTED = ((3, 11), (3, 12), (3, 13))


def require_supported(version: "tuple[int, ...]") -> None:
    if version[:2] not in SUPPORTED:
        sys.exit(
            "This is Python {}.{}, but the pinned toolchain has wheels for 3.11, 3.12 and 3.13 only.\n"
            "Install one of those and name it: make lab PYTHON=python3.12\n"
            "Or use conda, which brings its own Python: see docs/hosting.md.".format(*version[:2])
        )


def answers(index: str) -> bool:
    try:
        with urllib.request.urlopen(index + "/torch/", timeout=5):
            return True
    except OSError:
        return False


def pip_install(*arguments: str) -> bool:
    return subprocess.call([str(PYTHON), "-m", "pip", "install", *arguments], cwd=str(ROOT)) == 0


def create_venv() -> None:
    """Make a working, possibly empty, environment out of whatever an earlier run left."""
    # pip writes RECORD last. Forgetting a package that has none makes pip install it again.
    for package in VENV.glob("lib/python*/site-packages/*.dist-info"):
        if not (package / "RECORD").exists():
            shutil.rmtree(str(package))
    pip = [str(PYTHON), "-m", "pip", "--version"]
    if PYTHON.exists() and subprocess.call(pip, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) == 0:
        return
    require_supported(tuple(sys.version_info[:2]))
    if subprocess.call([sys.executable, "-m", "venv", "--clear", str(VENV)]) != 0:
        sys.exit("Python could not create .venv. On Debian or Ubuntu: sudo apt install python3-venv")


def install_course() -> bool:
    pins = (ROOT / "requirements.txt").read_text().splitlines()
    torch = [pin for pin in pins if pin.startswith(("torch==", "torchvision=="))]
    # Only Linux has a CUDA build as its default. The other packages come from the usual index.
    if sys.platform == "linux" and not (
        answers(CPU_INDEX) and pip_install("--no-deps", "--index-url", CPU_INDEX, *torch)
    ):
        print("PyTorch's CPU index did not answer: taking the default wheels (about 6 GB).", flush=True)
    return pip_install("-r", "requirements.txt") and pip_install("--no-deps", "-e", ".")


def install_dev_tools() -> bool:
    return pip_install("-r", "requirements.txt", "-r", "requirements-dev.txt")


def main() -> None:
    create_venv()
    steps = [("course", ["requirements.txt", "pyproject.toml"], install_course)]
    if "--dev" in sys.argv:
        steps.append(("dev", ["requirements-dev.txt"], install_dev_tools))
    for name, files, install in steps:
        stamp = VENV / (name + ".installed")
        contents = b"".join((ROOT / file).read_bytes() for file in files)
        wanted = hashlib.sha256(os.fsencode(str(ROOT)) + contents).hexdigest()
        if stamp.exists() and stamp.read_text() == wanted:
            continue
        if not install():
            sys.exit(
                "pip failed; its message is above. After a network error, run the same command again.\n"
                "If it found no wheel for this system, see 'Systems' in README.md."
            )
        stamp.write_text(wanted)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run the same command again to carry on.")
