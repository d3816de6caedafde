"""No command destroys a file of the user's."""

from pathlib import Path

import pytest
import torch
from classes import write_class
from support import write_model_file

import delegation_lab as lab
from delegation_lab import LabError, models
from delegation_lab.classroom import course
from delegation_lab.core import user_files


def edition(number, *names):
    return dict.fromkeys(names, f"edition {number}")


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.name != user_files.RECORD}


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_fault_while_publishing_leaves_the_last_site(fault, tmp_path, monkeypatch):
    (tmp_path / "CNAME").write_text("mine")
    user_files.fill(tmp_path, "site", edition(1, "a.html", "c.html"))
    before, replace = contents(tmp_path), Path.replace

    def failing(path, destination):
        if (path.parent.name, path.name) == ("new", "c.html"):
            raise fault
        return replace(path, destination)

    with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, LabError)):
        patch.setattr(Path, "replace", failing)
        user_files.fill(tmp_path, "site", edition(2, "a.html", "b.html", "c.html"))
    assert contents(tmp_path) == before
    user_files.fill(tmp_path, "site", edition(3, "a.html"))
    assert contents(tmp_path) == before | edition(3, "a.html")


def test_somebodys_own_page_is_refused_before_any_lesson_runs(command, tmp_path):
    (tmp_path / "index.html").write_text("my home page")
    status, out, err = command("site", tmp_path)
    assert status == 1
    assert "would be lost" in err
    assert not out
    assert contents(tmp_path) == {"index.html": "my home page"}
    assert "Give the https://" in command("site", tmp_path / "new", "--notebooks", "javascript:alert(1)")[2]


@pytest.mark.slow
def test_a_lesson_that_fails_leaves_the_last_site(command, tmp_path, monkeypatch):
    user_files.fill(tmp_path, "site", edition(1, "index.html", "site.js"))
    read = course.read

    def broken(name):
        notebook = read(name)
        if name.name.startswith("01"):
            notebook.cells[1].source = "1 / 0"
        return notebook

    monkeypatch.setattr(course, "read", broken)
    status, _, err = command("site", tmp_path)
    assert status == 1
    assert "01_first_delegate.ipynb` failed" in err
    assert contents(tmp_path) == edition(1, "index.html", "site.js")


def test_an_edited_page_or_another_commands_is_never_replaced(command, tmp_path):
    user_files.fill(tmp_path, "site", edition(1, "index.html"))
    status, _, err = command("export", tmp_path)
    assert (status, "`export` did not write it" in err) == (1, True)
    (tmp_path / "index.html").write_text("edited")
    assert command("site", tmp_path)[0] == 1
    assert contents(tmp_path) == {"index.html": "edited"}


def test_a_named_output_has_its_suffix_and_is_not_an_input(command, tmp_path, split):
    model = write_model_file(tmp_path)
    source = Path(model.removesuffix(":make"))
    (baseline := tmp_path / "baseline.html").write_text(split.to_json())
    before = source.read_bytes(), baseline.read_bytes()
    assert "ends in .html" in command("lower", model, "--html", source)[2]
    assert "ends in .pt2" in command("repair", model, "--pt2", source)[2]
    assert "would be lost" in command("lower", model, "--baseline", baseline, "--html", baseline)[2]
    with pytest.raises(LabError, match="ends in .html"):
        lab.save_html(split, source)
    assert (source.read_bytes(), baseline.read_bytes()) == before


@pytest.mark.parametrize("loader", ["torch.load({!r}, weights_only=False)", "torch.export.load({!r}).module()"])
def test_a_repair_never_replaces_what_the_model_file_reads(loader, command, tmp_path):
    layer, weights = torch.nn.Linear(2, 2), tmp_path / "weights.pt2"
    if "export" in loader:
        torch.export.save(torch.export.export(layer, (torch.ones(1, 2),)), weights)
    else:
        torch.save(layer, weights)
    (tmp_path / "net.py").write_text(
        f"import torch\ndef make(): return {loader.format(str(weights))}, torch.ones(1, 2)"
    )
    status, _, err = command("repair", f"{tmp_path}/net.py:make", "--pt2", weights)
    assert (status, "would be lost" in err) == (1, True)


def test_a_second_bundle_keeps_an_edited_one():
    run = lab.run(models.small())
    first = lab.fvp_bundle(run).folder
    (first / "main.c").write_text("mine")
    assert lab.fvp_bundle(run).folder == first
    original = (first / "model.c").read_text()
    (first / "model.c").write_text("edited")
    second = lab.fvp_bundle(run)
    assert [(first / name).read_text() for name in ("main.c", "model.c")] == ["mine", "edited"]
    assert (second.folder / "model.c").read_text() == original
    assert "has been edited" in repr(second)


def test_a_second_class_report_keeps_an_edited_sheet(command, tmp_path):
    write_class(tmp_path / "class.zip")
    arguments = ("class-report", tmp_path / "class.zip", "--out", tmp_path / "out")
    command(*arguments)
    (sheet := tmp_path / "out/class-report.csv").write_text("my marks")
    status, out, err = command(*arguments)
    assert (status, sheet.read_text()) == (0, "my marks")
    assert "class-report-2.csv" in out
    assert f"Kept {sheet}" in err
