"""The site's files arrive all together or not at all, and nothing else in the folder is touched."""

from pathlib import Path

import pytest

from delegation_lab import LabError
from delegation_lab.classroom import executing
from delegation_lab.classroom.site import publishing


def edition(number, *names):
    return dict.fromkeys(names, f"{publishing.MARK} {number}")


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_fault_while_publishing_leaves_the_last_site(fault, tmp_path, monkeypatch):
    (tmp_path / "CNAME").write_text("mine")
    publishing.publish(tmp_path, edition(1, "a.html", "c.html"))
    before, replace = contents(tmp_path), Path.replace

    def failing(path, destination):
        if (path.parent.name, path.name) == ("new", "c.html"):
            raise fault
        return replace(path, destination)

    with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, LabError)):
        patch.setattr(Path, "replace", failing)
        publishing.publish(tmp_path, edition(2, "a.html", "b.html", "c.html"))
    assert contents(tmp_path) == before
    publishing.publish(tmp_path, edition(3, "a.html"))
    assert contents(tmp_path) == before | edition(3, "a.html")


def test_somebodys_own_page_is_refused_before_any_lesson_runs(command, tmp_path):
    (tmp_path / "index.html").write_text("my home page")
    status, out, err = command("site", tmp_path)
    assert status == 1 and "would be lost" in err and not out and contents(tmp_path) == {"index.html": "my home page"}
    assert "Give the https://" in command("site", tmp_path / "new", "--notebooks", "javascript:alert(1)")[2]


@pytest.mark.slow
def test_a_lesson_that_fails_leaves_the_last_site(command, tmp_path, monkeypatch):
    publishing.publish(tmp_path, edition(1, "index.html", "site.js"))
    read = executing.read

    def broken(name):
        notebook = read(name)
        if name.name.startswith("01"):
            notebook.cells[1].source = "1 / 0"
        return notebook

    monkeypatch.setattr(executing, "read", broken)
    status, _, err = command("site", tmp_path)
    assert status == 1 and "01_first_delegate.ipynb` failed" in err
    assert contents(tmp_path) == edition(1, "index.html", "site.js")
