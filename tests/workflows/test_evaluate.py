"""Accuracy on a labelled set, held against plain PyTorch and against `run`."""

import json

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import delegation_lab as lab
from delegation_lab import LabError, models, views
from delegation_lab.views import evaluations

pytestmark = pytest.mark.slow
U55 = "ethos-u55-128"
SOURCE = """
import torch
from torch import nn

def make():
    layers = nn.Conv2d(3, 3, 8, bias=False), nn.Flatten()
    layers[0].weight.data = torch.eye(3).view(3, 3, 1, 1).expand(3, 3, 8, 8).clone() / 64
    return nn.Sequential(*layers), (torch.linspace(-2.2, 2.7, 8).expand(1, 3, 8, 8).transpose(2, 3).clone(),)
"""


def brightest_channel():
    layers = nn.Conv2d(3, 3, 8, bias=False), nn.Flatten()
    layers[0].weight.data = torch.eye(3).view(3, 3, 1, 1).expand(3, 3, 8, 8).clone() / 64
    return nn.Sequential(*layers)


CALIBRATION = torch.tensor([-3.0, 3.0]).view(2, 1, 1, 1).expand(2, 3, 8, 8).clone()


@pytest.fixture
def model():
    return models.custom(brightest_channel(), CALIBRATION[:1], calibration=CALIBRATION, labels=["red", "<b>", "blue"])


@pytest.fixture
def data():
    """In the last three, the leads are too small for INT8. One of those is labelled with FP32's loser."""
    levels = torch.cat([torch.eye(3).repeat(3, 1), torch.tensor([[0, 1e-3, 0], [0, 0, 2e-3], [0, 0, 1e-3]])])
    return levels.view(-1, 3, 1, 1).expand(-1, 3, 8, 8), torch.tensor([0, 1, 2] * 3 + [1, 2, 0])


def test_each_version_is_scored_and_the_changes_are_listed(model, data):
    result = lab.evaluate(model, data, U55)
    assert result.samples == 12
    assert result.top1 == {"fp32": 11 / 12, "converted": 10 / 12, "lowered": 10 / 12}
    assert [(change.index, change.fp32, change.lowered) for change in result.changed] == [
        (9, 1, 0),
        (10, 2, 0),
        (11, 2, 0),
    ]
    assert lab.run(model, data[0][10], U55).outputs[0].argmax() == 0
    assert [finding.id for finding in result.findings] == ["accuracy-lost"]
    assert [change.index for change, _ in result.scores.worst] == [10, 9, 11]
    html = views.accuracy(result).html
    assert html.count("<img") == 3
    assert "2 became wrong, 1 became right" in html
    assert "&lt;b&gt;" in html
    saved = json.loads(result.to_json())
    assert [(row["name"], row["samples"], row["right"]["lowered"]) for row in saved["classes"]][::2] == [
        ("red", 4, 4),
        ("blue", 4, 3),
    ]
    assert lab.evaluate(model, data, U55, max_accuracy_drop=8.4)
    with pytest.raises(LabError, match="Top-1 fell by 8.333 points"):
        lab.evaluate(model, data, U55, max_accuracy_drop=8)


def test_a_bare_program_has_only_its_own_accuracy(model, data, command, tmp_path):
    np.savez(tmp_path / "set.npz", x=data[0], labels=data[1])
    arguments = ["evaluate", lab.build(model, U55).pte_path, "--data", tmp_path / "set.npz"]
    status, out, _ = command(*arguments, "--json", "--html", tmp_path / "page.html")
    assert status == 0
    assert json.loads(out)["top1"] == {"fp32": None, "converted": None, "lowered": 10 / 12}
    assert json.loads(out)["changed"] is None
    assert "83.3%" in (tmp_path / "page.html").read_text()
    status, _, err = command(*arguments, "--max-accuracy-drop", 0)
    assert status == 1
    assert "needs the model's source" in err


def test_an_interrupt_gives_a_partial_result_that_passes_no_gate(model, data):
    def interrupt(message):
        if "left" in message:
            raise KeyboardInterrupt

    result = lab.evaluate(model, data, U55, progress=interrupt)
    assert result.partial
    assert result.samples == 3
    assert "Partial: on the first 3 of 12" in evaluations.conclusion(result)
    with pytest.raises(LabError, match="could not be made"):
        lab.evaluate(model, data, U55, progress=interrupt, max_accuracy_drop=50)


def test_calibration_samples_clipped_ones_and_damaged_ones_are_counted(model, data):
    samples = torch.cat([CALIBRATION, data[0][:1] * 50, data[0][:1] * torch.nan])
    result = lab.evaluate(model, (samples, [0, 0, 0, 0]), U55)
    said = {finding.id: finding.message for finding in result.findings}
    assert result.samples == 3
    assert "2 of these 3" in said["calibration-overlap"]
    assert "In 1 of 3" in said["outside-calibration"]
    assert "`sample 3`" in said["damaged-samples"]


def test_a_set_that_does_not_fit_is_refused_before_the_build(model, data, empty_cache):
    with pytest.raises(LabError, match="go up to 3"):
        lab.evaluate(model, (data[0], data[1] + 1))
    assert not empty_cache.exists()


def test_a_folder_of_images_from_the_terminal(command, tmp_path):
    for name, colour in (("a red", "red"), ("b green", "lime"), ("c blue", "blue")):
        (tmp_path / "set" / name).mkdir(parents=True)
        Image.new("RGB", (20, 12), colour).save(tmp_path / "set" / name / "1.PNG")
    (tmp_path / "set/a red/cut.jpg").write_bytes(b"\xff\xd8")
    (tmp_path / "colours.py").write_text(SOURCE)
    arguments = [f"{tmp_path}/colours.py:make", "--data", tmp_path / "set", "--max-accuracy-drop", 0]
    np.save(tmp_path / "levels.npy", CALIBRATION)
    arguments += ["--calibration-tensors", tmp_path / "levels.npy"]
    assert "--mean 0 --std 1" in command("evaluate", *arguments)[2]
    arguments += ["--mean", 0, "--std", 1, "--int8-io", "--channels-last"]
    status, out, _ = command("evaluate", *arguments)
    assert status == 0
    assert "On 3 samples, the lowered program's top-1 is 100.0%" in out
    assert "`a red/cut.jpg`" in out
    assert "sorted order" in out
    assert "mean 0 0 0 and std 1 1 1" in out
    (tmp_path / "names").write_text("1 a red\n2 b green\n0 c blue")
    assert "at-chance" in command("evaluate", *arguments, "--labels", tmp_path / "names")[2]
