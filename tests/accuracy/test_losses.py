"""A program that is far from FP32 fails, with the cause; and the remedy, once followed, makes it pass."""

import json

import numpy as np
import pytest
import torch
from support import calibrated, said, wired
from torch import nn

import delegation_lab as lab
from delegation_lab import models
from delegation_lab.accuracy import losses, score_limits
from delegation_lab.accuracy.endings import Ending
from delegation_lab.core.results.agreement import relative_error

U55 = "ethos-u55-128"
PROBABILITY = Ending("sigmoid", (0, 1))


def found(actual, fp32, ending=None):
    findings = losses.findings("It", np.asarray(actual), np.asarray(fp32), ending or Ending(), None)
    return [(finding.id, finding.severity) for finding in findings]


def quantized(values):
    step = np.ptp(np.append(values, 0)) / 255
    return np.round(values / step) * step


def test_relative_error_sees_size_and_what_is_not_finite():
    right = np.array([3.0, 4.0])
    assert relative_error(right * 2, right) == 1
    assert relative_error(np.array([3.0, 3.0]), right) == pytest.approx(0.2)
    assert relative_error(right * np.nan, right) == relative_error(right, right * 0) == np.inf
    assert relative_error(np.array([np.nan, -np.inf]), np.array([np.nan, -np.inf])) == 0
    assert relative_error(np.array([1, 2, 3, 4]), np.array([1, 2, 3, 9])) == 0.25


def test_the_limit_is_a_third_for_one_value_too():
    assert found([0.7], [1.0]) == []
    assert found([0.6], [1.0]) == found([np.nan], [1.0]) == [("poor-quantization", "error")]


def test_a_score_of_almost_zero_is_neither_a_pass_nor_an_error():
    assert found([0.0], [0.001], PROBABILITY) == [("not-checked", "warning")]
    assert found([0.004] * 20, [0.0] * 20) == [("not-checked", "warning")]
    assert found([0.0], [0.2], PROBABILITY) == [("poor-quantization", "error")]


def test_near_ties_that_change_places_are_no_finding():
    assert found([[4, 2, 7]], [[2, 4, 7]]) == []


def test_each_part_of_a_cat_is_measured_by_itself():
    fp32 = np.array([[9.0, -8.0, 7.0, 1.0, 2.0]])
    wrong = fp32 * [1, 1, 1, -1, 1]
    assert found(wrong, fp32) == []
    assert found(wrong, fp32, Ending(joined=(1, (3, 2)))) == [("collapsed-output", "error")]


@pytest.mark.parametrize("seed", range(40))
def test_ordinary_outputs_have_no_lost_part_and_scores_beside_boxes_do(seed):
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 5, (1, rng.integers(2, 1000)))
    maps = rng.normal(rng.normal(0, 3, (1, 20, 1, 1)), 1, (1, 20, 8, 8))
    softmax = np.exp(maps) / np.exp(maps).sum(1, keepdims=True)
    for values in (logits, np.exp(logits) / np.exp(logits).sum(), maps, np.maximum(maps, 0), softmax):
        assert found(quantized(values), values) == []
    mixed = np.concatenate([[[640]], rng.uniform(50, 640, (1, 3)), rng.uniform(0.1, 0.9, (1, 2))], 1)
    (finding,) = losses.findings("It", quantized(mixed), mixed, Ending(), None)
    assert "4 to 5" in finding.message


def test_one_quiet_channel_among_many_sizes_is_no_part_but_one_score_beside_boxes_is():
    noise = np.random.default_rng(0).uniform(0.5, 1, (1, 5, 8, 8))
    features, detections = (noise * np.reshape(sizes, (5, 1, 1)) for sizes in ([40, 9, 0.1, 2, 0.9], [640] * 4 + [1]))
    assert found(quantized(features), features) == []
    assert found(quantized(detections), detections) == [("collapsed-output", "error")]


@pytest.mark.slow
def test_a_pinned_score_fails_until_such_cases_are_in_the_calibration_data():
    def spread(m, x):
        return (x - x.mean(1, keepdim=True)).abs().mean(1)

    calm = [torch.full((1, 32), level) + 0.02 * torch.randn(1, 32) for level in torch.linspace(-2, 2, 16).tolist()]
    rough = 0.5 * torch.randn(1, 32)
    run = lab.run(wired(spread, rough, calibration=calm), None, U55)
    assert (run.verdict, run.cosine_vs_fp32) == ("fail", 1)
    assert "pinned at the top" in said(run, "poor-quantization")
    assert json.loads(run.to_json())["relative_error"] == run.relative_error > 0.8
    wider = [*calm, *(0.6 * torch.randn(4, 1, 32))]
    assert lab.run(wired(spread, rough, calibration=wider), None, U55).verdict == "pass"


@pytest.mark.slow
def test_log_probabilities_fail_until_the_logits_are_returned():
    head, x = nn.Linear(16, 100), torch.randn(1, 10, 16)
    head.weight.data *= 8
    assert "Return the logits" in said(lab.run(calibrated(nn.Sequential(head, nn.LogSoftmax(-1)), x)), losses.POOR)
    assert lab.run(calibrated(head, x)).verdict == "pass"


@pytest.mark.slow
def test_an_input_on_another_scale_fails_and_a_random_example_gives_no_verdict():
    layer, pixels = nn.Linear(16, 8, bias=False), 255 * torch.rand(20, 1, 16)
    model = models.custom(layer, torch.rand(1, 16), calibration=pixels)
    faint = lab.run(model, pixels[0] / 255, U55)
    assert "was calibrated for" in said(faint, losses.POOR)
    assert lab.run(model, 255 * torch.rand(1, 16), U55).verdict == "pass"
    default = lab.run(model, None, U55)
    assert (default.input, default.verdict) == ("the first calibration sample", None)
    assert "unlike the calibration data" in said(default, "not-checked")


@pytest.mark.parametrize(
    ("labels", "answers", "is_chance"),
    [
        ([0, 1] * 50, [0, 1] * 50, False),
        ([0, 1], [0, 1], False),
        ([0, 1] * 50, [1, 0] * 50, True),
        ([0] * 90 + [1] * 10, [0] * 100, True),  # 90%, by always saying the commonest class
        (list(range(10)) * 100, list(range(10)) * 20 + [0] * 800, False),  # poor, but no luck
        ([3] * 10, [3] * 10, False),
        ([3] * 10, [4] * 10, True),
    ],
)
def test_chance(labels, answers, is_chance):
    assert bool(list(score_limits.at_chance("fp32", labels, answers, 10))) == is_chance
