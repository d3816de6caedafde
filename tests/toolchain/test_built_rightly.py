"""Graphs that plain ExecuTorch builds wrongly, or not at all."""

import contextlib
import copy
from pathlib import Path

import plain_recipe
import pytest
import torch
import torch.nn.functional as F
from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
from support import as_trained, calibrated, image, said
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

import delegation_lab as lab
from delegation_lab import Target, models
from delegation_lab.core.options import BuildOptions
from delegation_lab.toolchain import arm_passes, norm_folds, quantize

U55 = Target("ethos-u55-128")


class Layers(nn.Module):
    def __init__(self, wiring):
        super().__init__()
        self.conv, self.bare = nn.Conv2d(3, 6, 3, padding=1), nn.Conv2d(3, 6, 3, padding=1, bias=False)
        self.up = nn.ConvTranspose2d(6, 6, 2, 2, groups=2)
        self.linear = nn.Linear(8, 6)
        self.one, self.two = as_trained(nn.BatchNorm2d(6)), as_trained(nn.BatchNorm2d(6))
        self.flat = as_trained(nn.BatchNorm1d(6))
        self.wiring = wiring

    def forward(self, x):
        return self.wiring(self, x)


WRONG_FOLDS = {
    "shared weights, two norms": lambda m, x: (m.one(m.bare(x)), m.two(m.bare(F.max_pool2d(x, 2)))),
    "shared weights, one call with no norm": lambda m, x: (m.one(m.conv(x)), m.conv(x.flip(2))),
    "a skip from before the norm": lambda m, x: (y := m.conv(x)) + m.one(y).relu(),
    "two norms of one result": lambda m, x: m.one(y := m.conv(x)) * m.two(y),
    "a linear layer's other reader": lambda m, x: m.flat(y := m.linear(x.view(-1, 8))) + y,
}
OTHER_FOLDS = {
    "two norms in a row": lambda m, x: m.two(m.one(m.conv(x))),
    "a grouped transposed convolution": lambda m, x: m.one(m.up(m.conv(x))),
}


def findings_of_quantizing(wiring):
    x = (image(),)
    return quantize.quantize(torch.export.export(Layers(wiring).eval(), x), [x], U55, BuildOptions()).findings


@pytest.mark.parametrize("wiring", (WRONG_FOLDS | OTHER_FOLDS).values(), ids=WRONG_FOLDS | OTHER_FOLDS)
def test_preparing_keeps_what_the_model_computes(wiring):
    assert findings_of_quantizing(wiring) == []


@pytest.mark.parametrize("wiring", WRONG_FOLDS.values(), ids=WRONG_FOLDS)
def test_the_quantizers_own_fold_would_be_an_error_that_names_its_place(wiring, monkeypatch):
    monkeypatch.setattr(norm_folds, "make_safe", lambda graph: None)
    (finding,) = findings_of_quantizing(wiring)
    assert (finding.id, finding.severity) == ("model-changed", "error")
    assert finding.module.split()[0] in ("conv", "bare", "linear", "one", "two", "flat")


def test_an_infinite_constant_changes_the_model_until_it_is_finite():
    def masked(value):
        return lambda m, x: (m.conv(x) * 1000).masked_fill(x[:, :1] > 0, value).amax(2)

    (finding,) = findings_of_quantizing(masked(-torch.inf))
    assert "Write a finite one" in finding.message
    assert findings_of_quantizing(masked(-4000.0)) == []


def test_a_random_model_is_not_called_changed():
    assert findings_of_quantizing(lambda m, x: m.conv(x + torch.rand_like(x))) == []


BUILT = {
    "shared weights": WRONG_FOLDS["shared weights, two norms"],
    "skip": WRONG_FOLDS["a skip from before the norm"],
    "ReLU into cat": lambda m, x: torch.cat([m.conv(x).relu(), x], 1),
    "norm and ReLU6 into cat": lambda m, x: torch.cat([x, F.hardtanh_(m.one(m.conv(x)), 0, 6)], 1),
    "tanh into an average pool": lambda m, x: F.avg_pool2d(m.conv(x).tanh(), 2),
    "a table long before a padded pool": lambda m, x: F.avg_pool2d(m.conv(x.sigmoid()), 3, 1, 1),
    "a number minus an image": lambda m, x: 1 - m.conv(x).sigmoid(),
    "an image's mean times the image": lambda m, x: (y := m.conv(x)).abs().mean() * y,
    "the negative of a pool": lambda m, x: -F.max_pool2d(m.conv(x), 4),
    "one sigmoid at two scales": lambda m, x: (torch.cat([(y := m.conv(x)).sigmoid(), x], 1), y.sigmoid() + y),
}


@pytest.mark.slow
@pytest.mark.parametrize("wiring", BUILT.values(), ids=BUILT)
def test_the_program_is_right_and_all_on_the_npu(wiring):
    run = lab.run(calibrated(Layers(wiring), (image(),)), None, U55)
    assert run.verdict == "pass"
    assert run.relative_error < 0.03
    assert run.report.cpu_ops == ()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["one sigmoid at two scales", "a number minus an image"])
def test_executorchs_own_passes_would_disagree(name, monkeypatch):
    monkeypatch.setattr(arm_passes, "corrected", contextlib.nullcontext)
    run = lab.run(calibrated(Layers(BUILT[name]), (image(),)), None, U55, use_cache=False)
    assert said(run, "disagrees")


@pytest.mark.slow
def test_a_model_that_came_quantized_keeps_its_relu_too():
    x = (image(),)
    quantizer = EthosUQuantizer(quantize.compile_spec(U55))
    quantizer.set_global(get_symmetric_quantization_config())
    graph = torch.export.export(Layers(BUILT["ReLU into cat"]).eval(), x).module(check_guards=False)
    observed = prepare_pt2e(graph, quantizer)
    observed(*x)
    run = lab.run(models.custom(convert_pt2e(observed), x), None, U55)
    assert not said(run, "disagrees")
    assert run.verdict == "pass"


@pytest.mark.slow
def test_what_plain_executorch_builds_rightly_keeps_its_bytes():
    def wiring(m, x):
        same_norm_twice = m.one(m.conv(x)) + m.one(m.conv(x.flip(2)))
        same_table_twice = same_norm_twice.tanh() * same_norm_twice.tanh()
        pooled = F.avg_pool2d(same_table_twice, 2)
        return pooled, torch.cat([m.two(m.bare(x)).relu(), x.abs()], 1)

    network, x = Layers(wiring).eval(), (image(),)
    chip = plain_recipe.compile_spec(U55.npu, U55.system_config, U55.memory_mode)
    plain = plain_recipe.to_pte(copy.deepcopy(network), x, [x], chip)
    assert Path(lab.build(calibrated(network, x), U55).pte_path).read_bytes() == plain


@pytest.mark.slow
def test_vela_misplaces_a_padded_activation_and_a_run_finds_that():
    def run(before):
        return lab.run(
            calibrated(Layers(lambda m, x: F.pad(before(m.conv(x)).sigmoid(), [1] * 4)), (image(),)), None, U55
        )

    assert said(run(lambda y: y), "commands-differ")
    assert run(lambda y: torch.maximum(y, y)).verdict == "pass"
