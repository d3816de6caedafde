"""What is built is what is on disk now, read as its author meant it."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from support import MODEL_FILE, python, wired, write_model_file
from torch import nn

import delegation_lab as lab
from delegation_lab import LabError, Target, models


def project(folder, width, imports="from parts import WIDTH", file="net.py"):
    for name, text in {
        file: f"import torch\n{imports}\ndef make(): return torch.nn.Linear(2, WIDTH), torch.ones(1, 2)",
        str(folder.joinpath(file).with_name("parts.py")): f"WIDTH = {width}",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        os.utime(folder / name, (1e9, 1e9))  # as for two edits within one second
    return models.from_file(f"{folder / file}:make").module.out_features


def test_a_sibling_module_is_read_afresh_after_an_edit_and_in_another_project(tmp_path):
    assert [project(tmp_path / name, width) for name, width in (("a", 1), ("a", 2), ("b", 3), ("a", 4))] == [1, 2, 3, 4]


def test_a_sibling_that_the_caller_imported_is_neither_used_nor_lost(tmp_path, monkeypatch):
    project(tmp_path, 1)
    monkeypatch.delitem(sys.modules, "parts")
    monkeypatch.syspath_prepend(tmp_path)
    mine = __import__("parts")
    assert project(tmp_path, 2) == 2
    assert sys.modules.pop("parts") is mine


@pytest.mark.parametrize("imports", ["from .parts import WIDTH", "from zoo.nets.parts import WIDTH"])
def test_a_model_file_inside_a_package(tmp_path, imports):
    (tmp_path / "zoo/nets").mkdir(parents=True)
    for package in ("zoo", "zoo/nets"):
        (tmp_path / package / "__init__.py").touch()
    assert [project(tmp_path, width, imports, "zoo/nets/net.PY") for width in (1, 2)] == [1, 2]


def test_a_model_object_reads_its_calibration_file_for_each_build(tmp_path):
    np.save(tmp_path / "data.npy", np.ones((2, 4), np.float32))
    model = models.custom(nn.Linear(4, 2), torch.ones(1, 4), calibration=tmp_path / "data.npy")
    np.save(tmp_path / "data.npy", np.full((3, 4), 7, np.float32))
    assert [float(x.mean()) for (x,) in model._recipe().calibration.load()] == [7, 7, 7]


@pytest.mark.parametrize("file", ["weights.pth", "photos/a.png"])
def test_a_file_replaced_during_a_build_is_not_cached_under_its_old_hash(file, tmp_path, empty_cache):
    (tmp_path / "photos").mkdir()
    Image.new("RGB", (9, 9)).save(tmp_path / "photos/a.png")
    torch.save({"a": torch.ones(1)}, tmp_path / "weights.pth")
    model = models.mobilenet_v2(weights=tmp_path / "weights.pth", calibration=tmp_path / "photos")
    with pytest.raises(LabError, match="changed while it was being used"):
        lab.build(model, progress=lambda _stage: (tmp_path / file).write_bytes(b"other"))
    assert not list(empty_cache.glob("entries/*/*.pt[e2]"))


class TwoInputs(nn.Module):
    def forward(self, signal, gain):
        return signal * gain


def test_npz_arrays_are_matched_by_name_or_else_by_order_with_a_note(tmp_path):
    def read(**arrays):
        np.savez(tmp_path / "data.npz", **{name: np.full((2, 3), value, np.float32) for name, value in arrays.items()})
        model = models.custom(TwoInputs(), (torch.ones(1, 3),) * 2, calibration=tmp_path / "data.npz")
        data = model._recipe().calibration
        return [float(x.mean()) for x in data.load()[0]], " ".join(data.notes)

    assert read(gain=2, signal=1) == read(signal=1, gain=2) == read(GAIN=2, Signal=1) == ([1, 2], "")
    assert read(b=1, a=2)[0] == [1, 2]
    assert "by order: `b` for `signal`, `a` for `gain`" in read(b=1, a=2)[1]
    assert read(gain=2, other=1)[0] == [1, 2]
    assert "left out: labels" in read(labels=9, gain=2, signal=1)[1]
    with pytest.raises(LabError, match="under that input's name"):
        read(a=1, b=2, c=3)


def test_labels_in_every_usual_form(tmp_path):
    def labelled(labels):
        return models.custom(nn.Linear(2, 3), torch.ones(1, 2), labels=labels)._recipe().labels.names

    (tmp_path / "a.TXT").write_bytes("\ufeffcat\r\ndog\r\nélan\r\n\r\n".encode())
    (tmp_path / "b.json").write_text('{"2": "élan", "0": "cat", "1": "dog"}', encoding="utf-8-sig")
    forms = [np.array(["cat", "dog", "élan"]), {2: "élan", 0: "cat", 1: "dog"}, {"dog": 1, "élan": 2, "cat": 0}]
    assert {labelled(form) for form in [*forms, tmp_path / "a.TXT", str(tmp_path / "b.json")]} == {
        ("cat", "dog", "élan")
    }
    bad = [(["a", "b"], "2 labels, but Linear returns float32 1×3"), ({1: "a", 2: "b", 3: "c"}, "not 0 to 2")]
    for labels, message in [*bad, ("abc", "does not exist"), ({"a", "b", "c"}, "no order")]:
        with pytest.raises(LabError, match=message):
            labelled(labels)


def test_names_in_any_letter_case(command, split, tmp_path):
    assert Target("Ethos-U55-128", "ethos_u55_deep_embedded", "SRAM_ONLY") == Target(
        "ethos-u55-128", "Ethos_U55_Deep_Embedded", "Sram_Only"
    )
    assert models.resnet18(weights="Seeded", insert="LRN") == models.resnet18(weights="seeded", lrn=True)
    assert lab.build(models.small("LRN", "Middle")).provenance.key == split.provenance.key
    (tmp_path / "a.png").write_text("not a photo")
    assert (
        "cannot be read" in command("lower", "MobileNet_V2", "--weights", "SEEDED", "--calibration-images", tmp_path)[2]
    )


@pytest.mark.slow
def test_nothing_that_a_model_file_prints_reaches_json(tmp_path):
    noise = (
        "import atexit, ctypes, os, subprocess, sys\n"
        "os.write(1, b'fd'); print('real', file=sys.__stdout__); ctypes.CDLL(None).puts(b'C')\n"
        "subprocess.run(['echo', 'child']); atexit.register(os.write, 1, b'at exit')\n"
    )
    (tmp_path / "loud.py").write_text(noise + MODEL_FILE)
    assert (
        json.loads(python("-m", "delegation_lab", "lower", f"{tmp_path}/loud.py:make", "--json").stdout)["format"] == 1
    )


@pytest.mark.slow
def test_a_reader_that_stops_early_changes_neither_the_status_nor_the_page(tmp_path):
    flags = ["--json", "--max-delegates", "0", "--html", tmp_path / "page.html"]
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "delegation_lab", "lower", write_model_file(tmp_path), *flags]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 3
    assert (tmp_path / "page.html").exists()
    assert "Error" not in done.stderr


@pytest.mark.slow
def test_a_factor_that_the_quantizer_folds_in_does_not_reach_the_float_model():
    model = wired(lambda m, x: m.a(x) * 3)
    run = lab.run(model, use_cache=False)
    assert run.outcome.vs_fp32.largest_error < 0.2
    assert run.verdict == "pass"
