"""Any shape of graph is reported, and runs on the host."""

import gc
import json
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import image, wired
from torch import nn

import delegation_lab as lab
from delegation_lab import models
from delegation_lab.accuracy.host import Host
from delegation_lab.core.results import agreement


def sort(x):
    return torch.sort(x).values


GRAPHS = {
    "no region": (lambda m, x: sort(x), 0, 1),
    "nothing at all": (lambda m, x: x, 0, 0),
    "one region": (lambda m, x: m.b(m.a(x)), 1, 0),
    "CPU first": (lambda m, x: m.a(sort(x)), 1, 1),
    "CPU last": (lambda m, x: sort(m.a(x)), 1, 1),
    "three regions": (lambda m, x: m.b(sort(m.b(sort(m.a(x))))), 3, 2),
    "parallel CPU branches": (lambda m, x: m.b(sort(y := m.a(x)) + F.local_response_norm(y, 3, alpha=5.0)), 2, 2),
    "channels-last inside": (lambda m, x: m.b(sort(m.a(x)).contiguous(memory_format=torch.channels_last)), 2, 2),
    "integer and scalar outputs": (lambda m, x: {"best": (y := m.a(x)).argmax(1), "mean": y.mean()}, 1, 1),
    "a boolean from the NPU": (lambda m, x: (x > 0, m.a(x)), 1, 0),
    "control flow": (lambda m, x: torch.cond(x.sum() > 0, torch.relu, torch.neg, (m.a(x),)), 1, 3),
}


@pytest.mark.slow
@pytest.mark.parametrize(("wiring", "regions", "cpu_ops"), GRAPHS.values(), ids=GRAPHS)
def test_graph(wiring, regions, cpu_ops):
    run = lab.run(wired(wiring))
    assert run.report.delegate_call_sites == regions
    assert len(run.report.cpu_ops) == cpu_ops
    assert not run.outcome.findings
    assert set(run.outcome.stood_in) <= set(run.report.missing_kernels)
    assert run.outcome.vs_int8.integer_mismatches == 0
    assert run.cosine_vs_int8 >= 0.999
    assert run.cosine_vs_fp32 >= 0.99
    assert lab.save_html(run).read_text().count("<svg") >= 1 + regions


@pytest.mark.slow
def test_several_inputs_and_outputs_keep_their_order():
    def wiring(m, x, scale, y):
        return m.a(y) * scale, sort(m.a(x)), m.b(sort(m.a(x + y)))

    run = lab.run(wired(wiring, image(), 2.0, image() * 3))
    assert len(run.inputs) == 2
    assert len(run.outputs) == 3
    assert run.cosine_vs_int8 >= 0.999
    assert [step.label for step in run.report.steps if step.kind == "output"] == ["output 1", "output 2", "output 3"]


@pytest.mark.slow
def test_a_channels_last_input_gives_the_same_program_and_answer():
    network, x = nn.Sequential(nn.Conv2d(3, 8, 3), nn.LocalResponseNorm(3), nn.Conv2d(8, 4, 1)), image()
    plain = lab.run(models.custom(network, (x,)))
    last = x.contiguous(memory_format=torch.channels_last)
    run = lab.run(models.custom(network.to(memory_format=torch.channels_last), (last,)), last, use_cache=False)
    assert Path(run.report.pte_path).read_bytes() == Path(plain.report.pte_path).read_bytes()
    assert np.array_equal(run.outputs[0], plain.outputs[0])
    assert run.cosine_vs_int8 >= 0.999


@pytest.mark.slow
def test_a_wrong_cpu_step_is_caught(monkeypatch):
    model = wired(lambda m, x: m.b(F.local_response_norm(m.a(x), 5, alpha=20.0)))
    assert lab.run(model).cosine_vs_int8 >= 0.999
    real = Host._in_pytorch
    monkeypatch.setattr(Host, "_in_pytorch", lambda *call: {i: np.flip(y, 2) for i, y in real(*call).items()})
    wrong = lab.run(model, use_cache=False)
    assert wrong.cosine_vs_int8 < 0.99
    assert "disagrees" in [finding.id for finding in wrong.findings]


@pytest.mark.slow
def test_a_region_that_only_makes_indices():
    run = lab.run(models.small("upsample_bicubic", "first"))
    assert run.cosine_vs_int8 >= 0.999
    assert "computes it as int32" in lab.views.reasons(run.report).html


@pytest.mark.slow
def test_runs_do_not_pile_up_copies_of_the_weights():
    def copies():
        gc.collect()
        return sum(
            type(item) in (torch.Tensor, nn.Parameter) and item.shape == (7, 3, 5, 2) for item in gc.get_objects()
        )

    model = models.custom(nn.Sequential(nn.Conv2d(3, 7, (5, 2))), (image(),))
    counts = []
    for _ in range(3):
        lab.run(model, use_cache=False)
        counts.append(copies())
    assert 0 < counts[2] <= counts[0]


@pytest.mark.slow
def test_fp32_runs_exactly_and_has_no_int8_to_compare():
    run = lab.run(models.small("lrn"), fp32=True)
    assert run.cosine_vs_int8 is None
    assert run.outcome.vs_fp32.largest_error < 1e-5


@pytest.mark.large
def test_pretrained_resnet_with_lrn_sees_a_cat(command):
    status, out, _ = command("run", "resnet18", "--insert-lrn", "--weights", "pretrained", "--json")
    result = json.loads(out)
    assert status == 3
    assert result["delegate_call_sites"] == 2
    assert not result["provenance"]["untrained"]
    assert result["cosine_vs_int8"] >= 0.999
    assert result["cosine_vs_fp32"] >= 0.99
    assert [finding["id"] for finding in result["findings"] if finding["severity"] == "error"] == ["missing-kernel"]
    assert len(result["top5"]) == 5
    assert "cat" in result["top5"][0]["label"]
    assert result["top5"][0]["probability"] > 0.5


@pytest.mark.large
def test_class_names_need_trained_weights():
    network = nn.Sequential(nn.Conv2d(3, 6, 8), nn.Flatten())
    options = {"example_inputs": (image(),), "labels": list("abcdef"), "mean": 0, "std": 1}
    assert len(lab.run(models.custom(network, **options), "coffee").top5) == 5
    assert lab.run(models.custom(network, untrained=True, **options), "coffee").top5 == ()
    assert lab.run(models.mobilenet_v2(weights="seeded")).top5 == ()


def test_agreement_on_awkward_values():
    zeros, ones, nan = np.zeros(3), np.ones(3), np.full(3, np.nan)
    assert [agreement.cosine(zeros, zeros), agreement.cosine(zeros, ones), agreement.cosine(nan, nan)] == [1, 0, 0]
    found = agreement.compare([ones, -ones, np.array([1, 2])], [ones, ones, np.array([1, 5])])
    assert found == agreement.Agreement(
        cosine=pytest.approx(-1), largest_error=3, integer_mismatches=1, relative_error=2
    )
    assert agreement.compare([ones, nan], [ones, ones]).largest_error is None
