"""Models with state: calibrated along sequences, run with their own feedback, and bundled."""

import copy
import json

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import delegation_lab as lab
from delegation_lab import LabError, models, views
from delegation_lab.core import state

U55 = "ethos-u55-128"


class Ring(nn.Module):
    """A causal convolution, with its last frames in a buffer."""

    def __init__(self, write="copy"):
        super().__init__()
        self.conv, self.head, self.write = nn.Conv1d(6, 12, 4), nn.Linear(12, 3), write
        self.register_buffer("past", torch.zeros(1, 6, 3))

    def forward(self, frame):
        window = torch.cat([self.past, frame[:, :, None]], 2)
        if self.write == "copy":
            self.past.copy_(window[:, :, 1:])
        elif self.write == "assign":
            self.past = window[:, :, 1:]
        else:
            self.past[:, :, :2] = window[:, :, 1:3]
            self.past[:, :, 2] = frame
        return self.head(F.relu(self.conv(window))[:, :, 0])


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(6, 8), nn.Linear(8, 1)

    def forward(self, frame, hidden, cell):
        features, (hidden, cell) = self.lstm(frame, (hidden, cell))
        return self.head(features), hidden, cell


def by_hand(network, clip):
    network = copy.deepcopy(network)
    with torch.no_grad():
        return torch.cat([network(frame[None]) for frame in clip]).numpy()


@pytest.mark.parametrize("given", ["1=2", ["1 = 2", "1=2"], {1: 2}, [(1, 2)]])
def test_the_forms_of_a_link(given):
    assert state.links_of(given) == ((1, 2),)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("h=h", "an input's index"),
        (["1=1", "1=2"], "from two outputs"),
        ("3=1", "the inputs are 0 to 2"),
        ("1=0", "that input is float32 1×1×8, and that output float32 1×1×1"),
        (["1=1", "2=2"], "along a time axis"),
        (None, "say which input is the state"),
    ],
)
def test_a_wrong_link_is_named(given, message):
    example = torch.zeros(1, 1, 6), torch.zeros(1, 1, 8), torch.zeros(1, 1, 8)
    with pytest.raises(LabError, match=message):
        lab.build(models.custom(Recurrent(), example, calibration=torch.randn(4, 5, 7)), state=given)


@pytest.mark.parametrize("write", ["copy", "assign", "slices"])
def test_a_buffer_becomes_an_input_that_calibration_rolls_along(write):
    network, clips = Ring(write), torch.randn(2, 5, 6)
    recipe = models.custom(network, torch.randn(1, 6), calibration=clips)._recipe()
    assert (recipe.links, recipe.input_names) == (((1, 1),), ("frame", "past"))
    calls = list(recipe.calibration.load())
    assert torch.equal(calls[4][1], clips[0, 1:4].T[None])
    assert not calls[5][1].any()
    assert not network.past.any()


@pytest.mark.slow
def test_a_ring_buffer_follows_fp32_and_is_bundled(command, tmp_path):
    network, clips = Ring(), torch.randn(12, 20, 6)
    model = models.custom(network, torch.randn(1, 6), calibration=clips[:8])
    expected = np.stack([by_hand(network, clip) for clip in clips[8:]])
    result = lab.evaluate(model, (clips[8:], expected.argmax(2)), U55, int8_io=True, save_outputs=tmp_path / "y.npz")
    saved = np.load(tmp_path / "y.npz")["output_0"]
    assert (result.samples, result.scores.rows, result.score["fp32"]) == (4, 80, 1)
    assert saved.shape == (4, 20, 3)
    assert np.linalg.norm(saved - expected) < 0.03 * np.linalg.norm(expected)
    assert len(json.loads(result.to_json())["drift"]) == 20
    assert "The drift from FP32" in views.accuracy(result).html
    assert result.report.inputs[1] == result.report.outputs[1]
    assert "conv (Conv1d)" in {layer.module for layer in result.report.regions[0].layers}
    assert lab.evaluate(model, (clips[8:], expected[:, -1].argmax(1)), U55, int8_io=True).scores.rows == 4

    run = lab.run(model, clips[8], U55, int8_io=True)
    folder = lab.fvp_bundle(run).folder
    assert run.verdict == "pass"
    assert "Output 1 feeds input 1. Copy its bytes as they are." in (folder / "README.md").read_text()
    assert "MODEL_TEST_FRAMES 20" in (folder / "model.h").read_text()
    taken, given = ((folder / "frames" / name).read_bytes() for name in ("input-1.bin", "expected-1.bin"))
    assert taken[18:] == given[:-18]
    assert command("compare-output", folder, folder / "frames/expected-1.bin")[0] == 0

    with lab.load(folder / "model.pte") as program:
        past, frames = np.zeros((1, 6, 3), np.float32), []
        for frame in clips[8]:
            scores, past = program(frame, past)
            frames.append(scores[0])
    assert np.array_equal(frames, saved[0])
    with pytest.raises(LabError, match="has been closed"):
        program(frame, past)


@pytest.mark.slow
def test_both_states_of_an_lstm_can_be_fed_straight_back():
    example = torch.zeros(1, 1, 6), torch.zeros(1, 1, 8), torch.zeros(1, 1, 8)
    clips = torch.randn(10, 15, 1, 6)
    model = models.custom(Recurrent(), example, calibration=clips[:7])
    result = lab.evaluate(model, clips[7:], U55, state={1: 1, 2: 2}, int8_io=True, metric="mae")
    assert result.report.inputs[1:] == result.report.outputs[1:]
    assert not result.report.cpu_ops
    assert not result.findings
    assert max(result.scores.drift["lowered"]) < 0.1
