"""An error gives status 3 from every command, and nothing wrong or uncalibrated is bundled."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from support import calibrated, write_model_file
from torch import nn

import delegation_lab as lab
from delegation_lab import LabError, models, views

MODELS = """
import torch
from torch import nn

def sound():
    layer = nn.Linear(6, 6, bias=False)
    layer.weight.data = torch.eye(6)
    return layer, torch.rand(1, 6)

def loud():
    spread, gather = nn.Linear(6, 7, bias=False), nn.Linear(7, 6, bias=False)
    spread.weight.data = torch.cat([torch.eye(6), torch.full((1, 6), 1000.0)])
    gather.weight.data = torch.eye(6, 7)
    return nn.Sequential(spread, gather), torch.rand(1, 6)
"""
CALIBRATION = ("--calibration-tensors", "train.npy")


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("nets.py").write_text(MODELS)
    rng, labels = np.random.default_rng(0), np.arange(60) % 6
    x = (0.4 * rng.random((60, 6)) + 0.6 * np.eye(6)[labels]).astype(np.float32)
    np.save("train.npy", rng.random((40, 6), np.float32))
    np.savez("test.npz", x=x, labels=labels)
    np.savez("shifted.npz", x=x, labels=(labels + 2) % 6)
    np.savez("harder.npz", x=x, labels=np.where(np.arange(60) < 12, (labels + 1) % 6, labels))


@pytest.mark.slow
def test_every_command_fails_on_an_error_until_it_is_allowed(command, tmp_path, split):
    np.save(tmp_path / "train.npy", torch.randn(4, 3, 8, 8))
    model = (write_model_file(tmp_path), "--calibration-tensors", tmp_path / "train.npy")
    for arguments in (("lower", *model), ("sweep", *model), ("run", *model), ("check", split.pte_path)):
        status, out, err = command(*arguments)
        assert (status, "Error (missing-kernel)" in out, "--allow missing-kernel" in err) == (3, True, True)
        status, out, _ = command(*arguments, "--allow", "missing-kernel", "--strict")
        assert (status, "Allowed error (missing-kernel)" in out) == (0, True)
    assert command("lower", *model, "--allow", "disagrees")[0] == 3

    status, out, _ = command("bundle", *model, "--out", tmp_path / "firmware")
    assert (status, list((tmp_path / "firmware").iterdir())) == (3, [])
    assert "Verdict: fail" in out
    assert command("bundle", *model, "--out", tmp_path / "firmware", "--allow", "missing-kernel")[0] == 0
    (bundle,) = (tmp_path / "firmware").iterdir()
    assert "accepted with --allow missing-kernel" in (bundle / "model.h").read_text()
    assert (bundle / "README.md").read_text().startswith("Allowed error (missing-kernel)")


def test_in_python_a_run_returns_its_errors_and_a_bundle_raises(tmp_path):
    run = lab.run(models.small("lrn"))
    with pytest.raises(LabError, match="--allow missing-kernel"):
        lab.fvp_bundle(run, out=tmp_path / "firmware")
    assert not (tmp_path / "firmware").exists()
    assert (lab.fvp_bundle(run, allow="missing-kernel").folder / "model.c").is_file()


def test_a_mistyped_id_is_refused_before_any_work():
    with pytest.raises(LabError, match="Did you mean `missing-kernel`"):
        lab.build(models.small(), allow="missing_kernel")


def test_a_build_says_that_it_did_not_check_the_numbers():
    assert "Not checked: the numbers" in views.findings(lab.build(models.small())).html


@pytest.mark.slow
def test_with_no_calibration_data_a_model_is_placed_and_timed_but_never_passed_or_shipped(command, files):
    status, out, _ = command("lower", "nets.py:sound", "--json", "--strict")
    report = json.loads(out)
    assert (status, [finding["id"] for finding in report["findings"]]) == (0, ["uncalibrated"])
    assert [path.name for path in Path(report["pte_path"]).parent.glob("*.pte")] == ["uncalibrated.pte"]
    assert command("commands", Path(report["pte_path"]).parent)[0] == 0

    status, out, _ = command("run", "nets.py:sound", "--json")
    assert (status, json.loads(out)["verdict"]) == (0, None)
    assert command("run", "nets.py:sound", "--strict")[0] == 3
    for arguments in (("bundle", "nets.py:sound"), ("evaluate", "nets.py:sound", "--data", "test.npz")):
        status, _, err = command(*arguments, "--out", "firmware")
        assert (status, "--calibration-tensors" in err, list(Path("firmware").iterdir())) == (1, True, [])
    with pytest.raises(LabError, match="no calibration data"):
        lab.fvp_bundle(lab.run(models.from_file("nets.py:sound")))

    assert "Verdict: pass" in command("run", "nets.py:sound", *CALIBRATION, "--strict")[1]
    assert "Verdict: pass" in command("run", "nets.py:sound", "--fp32")[1]


@pytest.mark.slow
def test_lost_accuracy_fails_by_default(command, files):
    arguments = ("evaluate", "nets.py:loud", *CALIBRATION, "--data", "test.npz")
    status, out, _ = command(*arguments)
    assert (status, "Error (accuracy-lost)" in out, "at-chance" in out) == (3, True, False)
    assert command(*arguments, "--max-accuracy-drop", 100)[0] == 0
    assert command(*arguments, "--allow", "accuracy-lost")[0] == 0
    assert command("bundle", "nets.py:loud", *CALIBRATION)[0] == 3


@pytest.mark.slow
def test_wrong_labels_fail_and_a_baselines_score_is_compared(command, files):
    arguments = ("evaluate", "nets.py:sound", *CALIBRATION, "--data")
    status, out, _ = command(*arguments, "shifted.npz")
    assert (status, "the labels, the preprocessing or the weights are wrong" in out) == (3, True)

    status, out, _ = command(*arguments, "test.npz", "--json")
    assert status == 0
    Path("baseline.json").write_text(out)
    status, _, err = command(*arguments, "harder.npz", "--baseline", "baseline.json")
    assert (status, "from the baseline's 100.00% to 80.00%" in err) == (3, True)
    assert command(*arguments, "harder.npz", "--baseline", "baseline.json", "--max-accuracy-drop", 20)[0] == 0


@pytest.mark.slow
def test_a_program_that_cannot_run_here_fails_for_its_own_error():
    class Either(nn.Module):
        def forward(self, x, y):
            return torch.where(x > torch.zeros_like(x), x, y)

    inputs = torch.randn(1, 8), torch.randn(1, 8)
    model = calibrated(Either(), inputs)
    run = lab.run(model, None, "ethos-u55-128")
    assert (run.verdict, run.outputs, run.relative_error) == ("fail", (), None)
    assert "did not run" in lab.save_html(run).read_text()
    with pytest.raises(LabError, match="cannot be run .interface-mismatch., so it has no score"):
        lab.evaluate(model, {"x": inputs[0], "y": inputs[1]}, "ethos-u55-128")
