"""Scores other than top-1, against scikit-learn on the program's own outputs."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import mean_absolute_error, roc_auc_score
from support import said
from torch import nn

import delegation_lab as lab
from delegation_lab import LabError, models, views
from delegation_lab.accuracy import tasks
from delegation_lab.core.results.program import Port
from delegation_lab.models.data import labelled_arrays
from delegation_lab.models.data.labelled import Takes

U55 = "ethos-u55-128"


def task_for(output, labels, metric=None):
    takes = Takes([Port("float32", (1, 8), ())], ["x"], None)
    arrays = {"x": np.zeros((4, 8))} | ({} if labels is None else {"labels": np.array(labels)})
    data = labelled_arrays.from_arrays(arrays, takes, Path("set.npz"))
    return tasks.of_set(data, takes, [Port("float32", output, ())], None, metric and tasks.Metric(metric))


@pytest.mark.parametrize(
    ("output", "labels", "metric"),
    [
        ((1, 1), [0, 1, 1, 0], "auc"),
        ((1,), ["no", "yes", "no", "no"], "auc"),
        ((1, 1), None, "auc"),
        ((1, 1), [0.5, 1, 2, 3], "mae"),
        ((1, 3), [0, 1, 2, 0], "top1"),
        ((1, 3), None, "top1"),
        ((1, 8), None, "mae"),
        ((1, 8), [0, 7, 3, 1], "top1"),
        ((1, 2, 4, 4), None, "mae"),
    ],
)
def test_the_usual_metric(output, labels, metric):
    assert task_for(output, labels).metric.name == metric


@pytest.mark.parametrize(
    ("output", "labels", "metric", "message"),
    [
        ((1, 8), [0, 1, 0, 1], None, "autoencoder.*--metric auc"),
        ((1, 1), [20, 31, 45, 8], None, "exactly two kinds.*--metric mae"),
        ((1, 3), [0, 1, 0, 1], "auc", "needs one score"),
        ((1, 3), [0.5, 1, 0, 1], "mae", "a number for each value"),
        ((1, 3), [0, -1, 2, 0], None, "whole numbers from 0"),
        ((1, 3), np.ones((4, 2)), None, "one 1 among zeros"),
    ],
)
def test_labels_that_do_not_suit_the_metric(output, labels, metric, message):
    with pytest.raises(LabError, match=message):
        task_for(output, labels, metric)


def test_an_autoencoders_auc_is_of_its_error():
    x = np.ones((1, 8), np.float32)
    assert task_for((1, 8), [0, 1, 0, 1], "auc").answer([x], [3 * x]) == 4


@pytest.fixture
def scorer():
    network, x = nn.Sequential(nn.Linear(16, 8), nn.ReLU(), nn.Linear(8, 1)), torch.randn(140, 16)
    return models.custom(network, x[:1], calibration=x[:100]), x[100:], network(x[100:]).detach()[:, 0].numpy()


@pytest.mark.slow
def test_one_score_has_an_auc_that_gates_a_bare_program(scorer, command, tmp_path):
    model, x, scores = scorer
    labels = (scores > np.median(scores)) ^ (np.arange(40) < 3)
    result = lab.evaluate(model, (x, labels), U55, save_outputs=tmp_path / "y.npz")
    assert result.metric == "auc"
    assert result.score["fp32"] == roc_auc_score(labels, scores)
    assert result.score["lowered"] == roc_auc_score(labels, np.load(tmp_path / "y.npz")["output_0"])
    assert "ROC curve" in views.accuracy(result).html
    assert "no better than chance" in said(lab.evaluate(model, (x, ~labels), U55), "at-chance")
    np.savez(tmp_path / "set.npz", x=x, labels=labels)
    bare = ["evaluate", result.report.pte_path, "--data", tmp_path / "set.npz", "--json", "--require-score"]
    status, out, _ = command(*bare, 0.7)
    assert (status, json.loads(out)["score"]["lowered"]) == (0, result.score["lowered"])
    assert command(*bare, 1)[0] == 3
    assert "For 90%, give 0.9" in command(*bare, 90)[2]


@pytest.mark.slow
def test_a_regression_and_the_users_own_function(scorer, tmp_path):
    model, x, scores = scorer
    result = lab.evaluate(model, (x, scores + 0.01), U55, require_score=0.02)
    assert result.score["fp32"] == pytest.approx(mean_absolute_error(scores + 0.01, scores))
    assert not result.findings
    assert "predicted against true" in views.accuracy(result).html
    with pytest.raises(LabError, match="--require-score is 0.001"):
        lab.evaluate(model, (x, scores + 0.01), U55, require_score=0.001)
    with pytest.raises(LabError, match="Its score is by mae"):
        lab.evaluate(model, x, U55, baseline=result)
    assert "Mean absolute error rose" in said(lab.evaluate(model, 9 * x, U55, metric="mae"), "accuracy-lost")
    (tmp_path / "mine.py").write_text("def near(labels, outputs):\n    return (abs(labels - outputs) < 0.02).mean()\n")
    own = lab.evaluate(model, x, U55, metric=f"{tmp_path}/mine.py:near")
    assert (own.metric, own.score["fp32"]) == ("mine.py:near", 1)
    assert own.score["lowered"] > 0.9
