"""Advice, followed as a user would: from the printed text, in a fresh namespace."""

import copy
import re

import pytest
import torch
from support import Wired
from torch import nn

import delegation_lab as lab
from delegation_lab import LabError, models, views
from delegation_lab.core.keywords import as_keywords
from delegation_lab.views import page

U55 = "ethos-u55-128"


def with_layers(wiring, **layers):
    network = Wired(wiring)
    for name, layer in layers.items():
        network.add_module(name, layer)
    return network.eval()


def followed(network, printed):
    """The model after every exact suggestion has been pasted, and how many lines there were to paste."""
    blocks = re.findall(r"(exact in floating point|needs retraining|Kept:).*?```python\n(.*?)```", printed, re.DOTALL)
    code = "\n".join(block for kind, block in blocks if kind != "needs retraining")
    lines, names = re.findall(r"^# To use it: (.*)", code, re.MULTILINE), {"model": copy.deepcopy(network)}
    exec("\n".join([code, *lines]), names)
    return names["model"], len(lines)


MODELS = {
    "two norms": (lambda m, x: m.q(m.b(m.p(m.a(x)))), {"p": nn.InstanceNorm2d(8), "q": nn.InstanceNorm2d(8, 0.5)}, 2),
    "called twice": (lambda m, x: m.p(m.a(m.p(x))), {"p": nn.LocalResponseNorm(3, 0.5)}, 1),
    "twice, at two sizes": (lambda m, x: m.p(x).mean() + m.p(m.a(x)[..., :4, :4]), {"p": nn.AdaptiveMaxPool2d(2)}, 0),
    "part of a layer": (lambda m, x: m.q(m.p(m.a(x))), {"p": nn.LPPool2d(2, 4), "q": nn.Softplus()}, 1),
    "in place": (lambda m, x: m.p(y := m.a(x)) + y, {"p": nn.Mish(inplace=True)}, 0),
    "indices": (lambda m, x: m.p(m.a(x))[0], {"p": nn.AdaptiveMaxPool2d(2, return_indices=True)}, 0),
}


@pytest.mark.slow
@pytest.mark.parametrize(("wiring", "layers", "drop_ins"), MODELS.values(), ids=MODELS)
def test_pasted_advice_changes_no_output_at_any_batch_size(wiring, layers, drop_ins):
    network = with_layers(wiring, **layers)
    report = lab.build(models.custom(network, torch.randn(1, 3, 8, 8)), U55)
    changed, pasted = followed(network, page.as_text(report, brief=False))
    assert pasted == drop_ins
    assert all(item.module in item.use for item in report.advice if "To use" not in item.use)
    x = 3 * torch.randn(5, 3, 8, 8)
    torch.testing.assert_close(changed(x), network(x), rtol=1e-3, atol=1e-4)


@pytest.mark.slow
def test_a_repairs_text_can_be_pasted_too_and_a_graph_has_no_layers():
    network = with_layers(lambda m, x: m.b(m.p(m.a(x))), p=nn.AdaptiveMaxPool2d(2))
    model = models.custom(network, x := torch.randn(1, 3, 8, 8))
    printed = page.as_text(lab.repair(model, U55))
    changed, pasted = followed(network, printed)
    assert pasted == 1
    assert torch.equal(changed(x), network(x))
    assert "Only for inputs of size 8×8" in printed
    graph = models.custom(torch.export.export(network, (x,)).module(), x)
    (advice,) = lab.build(graph, U55).advice
    assert "no layers to replace" in advice.use
    assert "`repair`" in advice.use
    assert lab.repair(graph, U55).changed


def test_a_repair_by_hand_is_compared_with_the_original():
    model = models.custom(nn.Sequential(nn.Conv2d(3, 4, 1), nn.InstanceNorm2d(4)), torch.randn(1, 3, 8, 8))
    for layer, verdict in [
        (nn.GroupNorm(4, 4), "Exact on"),
        (nn.GroupNorm(1, 4), "needs retraining"),
        (nn.Flatten(), "another model"),
    ]:
        assert verdict in lab.check_repair(model, model.with_module(nn.Sequential(model.module[0], layer))).html
    with pytest.raises(AttributeError, match="type `repaired` for `model`"):
        model.norm = nn.Identity()


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("Try `--int16-module a.0 --int16-module 'b c'`: it", "Try `int16_module=['a.0', 'b c']`: it"),
        ("--optimise size shrinks it, --int8-io too.", 'optimise="size" shrinks it, int8_io=True too.'),
        ("see `run --layers`; add --debug", "see `layers=True`; add --debug"),
    ],
)
def test_a_notebook_names_keywords(flags, keywords):
    assert as_keywords(flags) == keywords
    assert keywords in LabError(flags)._render_traceback_()[0]


def test_a_finding_in_a_notebook_names_keywords(split, monkeypatch):
    with pytest.raises(LabError) as failed:
        lab.build(models.small("lrn"), sram_budget=1)
    assert "--optimise size" in views.findings(failed.value.result).html
    monkeypatch.setattr("delegation_lab.core.keywords.in_notebook", lambda: True)
    assert "--" not in views.findings(failed.value.result).html
