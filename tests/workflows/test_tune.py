"""The cures for lost accuracy, and the search among them."""

import copy
import json
import random

import numpy as np
import pytest
import torch
from support import as_trained
from torch import nn

import delegation_lab as lab
from delegation_lab import LabError, models, views
from delegation_lab.toolchain import equalizing

U55 = "ethos-u55-128"
SOURCE = """
import torch
from torch import nn

def make():
    model = nn.Sequential(nn.Linear(8, 12), nn.ReLU(), nn.Linear(12, 4, bias=False))
    with torch.no_grad():
        model[0].weight[5] *= 1000
        model[0].bias[5] *= 1000
        model[2].weight[:, 5] /= 1000
    return model, (torch.randn(1, 8),)
"""


class Branches(nn.Module):
    def __init__(self, r):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(3, 8, 3), *[as_trained(nn.BatchNorm2d(8))] * r.randint(0, 1))
        self.between = r.choice([nn.ReLU(), nn.LeakyReLU(), nn.ReLU6(), nn.Hardswish(), nn.MaxPool2d(1), nn.Identity()])
        self.second, self.other = (nn.Conv2d(8, 8, 1, groups=r.choice([1, 2, 8])) for _ in range(2))
        self.skips, self.pools = r.random() < 0.3, r.random() < 0.5
        self.last = nn.Linear(8 if self.pools else 32, 3)

    def forward(self, x):
        x = self.between(self.first(x))
        y = self.second(x).relu()
        return self.last(y.mean((2, 3)) if self.pools else y.flatten(1)), x if self.skips else self.other(x)


@pytest.mark.parametrize("seed", range(12))
def test_equalizing_changes_the_weights_and_no_result(seed):
    network, x = Branches(random.Random(seed)).eval(), 5 * torch.randn(1, 3, 4, 4)
    before = copy.deepcopy(network)
    graph = copy.deepcopy(torch.export.export(network, (x,)).module(check_guards=False))
    equalizing.equalize(graph, [(x,)])
    assert not torch.equal(graph.last.weight, network.last.weight)
    torch.testing.assert_close(graph(-x), before(-x), rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(network.state_dict(), before.state_dict())


@pytest.mark.slow
def test_a_loud_channel_is_cured_for_free_with_flags_that_evaluate_takes(command, tmp_path):
    (tmp_path / "loud.py").write_text(SOURCE)
    np.save(tmp_path / "some.npy", torch.randn(100, 8))
    np.save(tmp_path / "more.npy", torch.randn(100, 8))
    given = [f"{tmp_path}/loud.py:make", "--target", U55, "--calibration-tensors", tmp_path / "some.npy"]
    given += ["--data", tmp_path / "more.npy", "--json"]
    status, out, _ = command("tune", *given, "--html", tmp_path / "tune.html")
    plain, best = json.loads(out)["tried"][0], json.loads(out)["best"]
    assert (status, plain["flags"], best["flags"][0]) == (0, [], "--equalize")
    assert plain["score"] < 0.8 < 0.97 <= best["score"]
    assert best["total_ms"] <= 1.02 * plain["total_ms"]
    assert "on a fresh set" in (tmp_path / "tune.html").read_text()
    status, out, _ = command("evaluate", *given, *best["flags"])
    assert (status, json.loads(out)["score"]["lowered"]) == (0, best["score"])
    status, out, _ = command("tune", *given, "--max-ms", 1e-6)
    assert (status, json.loads(out)["best"]) == (3, None)


@pytest.mark.slow
def test_what_cannot_be_evened_out_gets_more_bits():
    network = nn.Sequential(nn.Linear(8, 12), nn.Hardtanh(-500, 500), nn.Linear(12, 4, bias=False))
    with torch.no_grad():
        network[0].weight[5] *= 150
        network[2].weight[:, 5] = 0
    x = torch.randn(160, 8)
    model = models.custom(network, x[:1], calibration=x[:100])
    result = lab.tune(model, x[100:], U55)
    assert {"int16_module", "activations"} & result.best.keywords.keys()
    assert "is the quickest that passes" in views.tuning(result).html
    assert lab.evaluate(model, x[100:], U55, **result.best.keywords).score["lowered"] == result.best.score


@pytest.mark.slow
def test_a_module_can_stay_in_float():
    run = lab.run(models.small(), None, U55, cpu_module="conv2", ranges="minmax")
    assert [op.path for op in run.report.cpu_ops if "convolution" in op.op] == ["conv2"]
    assert run.verdict == "pass"


@pytest.mark.slow
def test_a_sweep_names_the_smallest_npu_that_meets_the_gates():
    targets = ["ethos-u55-256", "ethos-u55-32", "ethos-u55-64"]
    times = [report.total_ms for report in lab.sweep(models.small(), targets)]
    with pytest.raises(LabError, match="--max-ms") as failure:
        lab.sweep(models.small(), targets, max_ms=(times[1] + times[2]) / 2)
    assert [bool(report.failed_gates) for report in failure.value.result] == [False, True, False]
    assert "meets the gates is the <b>ethos-u55-64" in views.compare(failure.value.result).html
