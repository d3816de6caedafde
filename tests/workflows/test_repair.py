"""A repair keeps what is exact and pays, says why, and never touches what it was given."""

import copy
import dataclasses
import json
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from repair_targets import u_net
from support import DATA, image, python, wired
from torch import nn

import delegation_lab as lab
from delegation_lab import LabError, Report, models, views
from delegation_lab.rewrites import matching
from delegation_lab.rewrites.rule import Match, form
from delegation_lab.views import repairs

U55 = "ethos-u55-128"
RELU6_FILE = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Conv2d(3, 4, 1), nn.Conv2d(4, 4, 1)

    def forward(self, x):
        return self.b(nn.functional.relu6(self.a(x)))

def make():
    return Net(), (torch.randn(1, 3, 8, 8),)
"""


def outcomes(result):
    return [(rewrite.rule, rewrite.applied) for rewrite in result.rewrites]


def relu6():
    return wired(lambda m, x: m.b(F.relu6(m.a(x))))


def with_forms(monkeypatch, *forms):
    """F.relu6 gets these forms in place of its own."""
    (rule,) = (rule for rule in matching.RULES if rule.name == "relu6")
    monkeypatch.setattr(matching, "RULES", [dataclasses.replace(rule, match=lambda c: [Match(c.node, [c.x], forms)])])


@pytest.mark.slow
def test_the_command_writes_both_files_and_changes_nothing(command, tmp_path):
    (file := tmp_path / "net.py").write_text(RELU6_FILE)
    arguments = ["repair", f"{file}:make", "--target", U55]
    status, out, _ = command(*arguments, "--json", "--html", tmp_path / "page.html", "--max-cpu-ops", 0)
    found = json.loads(out)
    before, after, (rewrite,) = found["before"], found["after"], found["rewrites"]
    assert status == 0
    assert (before["delegate_call_sites"], after["delegate_call_sites"]) == (2, 1)
    assert (rewrite["module"], rewrite["rule"], rewrite["applied"], rewrite["largest_error"]) == (
        "forward (Net)",
        "relu6",
        True,
        0,
    )
    assert after["total_ms"] < before["total_ms"]
    assert Path(after["pte_path"]).stat().st_size == after["pte_bytes"]
    assert file.read_text() == RELU6_FILE
    assert "ClampedReLU6" in (tmp_path / "page.html").read_text()
    x = 9 * image()
    assert torch.equal(torch.export.load(found["pt2_path"]).module()(x), models.from_file(f"{file}:make").module(x))
    assert lab.build(models.from_file(found["pt2_path"]), U55).cycles == after["regions"][0]["cycles"]
    assert "would be lost" in command("repair", found["pt2_path"], "--pt2", found["pt2_path"])[2]
    out = command(*arguments)[1]
    assert out.startswith("Kept 1 of 1 rewrite.")
    assert "net.py line 11" in out
    assert "Cosine against FP32" in out


@pytest.mark.slow
def test_a_healthy_model_comes_back_unchanged():
    result = lab.repair(models.small("avg_pool_4"))  # which a U55 would need rewritten
    assert result.after == result.before
    assert result.rewrites == ()
    assert "Nothing to repair" in views.repair(result).html
    assert lab.build(result.model).provenance.key == result.before.provenance.key


@pytest.mark.slow
def test_cached_advice_and_a_cached_repair_load_no_torch():
    assert lab.repair(models.small("avg_pool_4"), U55).changed
    script = (
        "import sys, delegation_lab as lab; model = lab.models.small('avg_pool_4')\n"
        f"print(lab.views.suggestions(lab.build(model, '{U55}')).html)\n"
        f"print(lab.views.repair(lab.repair(model, '{U55}')).html)\n"
        "assert 'torch' not in sys.modules"
    )
    done = python("-c", script)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("class ShortStridePool") == 2


def test_an_older_report_has_no_advice_and_says_so():
    assert "without its advice" in views.suggestions(Report.load(DATA / "released/report.json")).html


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wiring", "rule"),
    [
        (lambda m, x: (y := m.a(x), m.b(y)), "lost-output"),
        (lambda m, x: ((parts := m.a(x).split(4, 1))[0].topk(2)[0], parts[1].reshape(1, -1)), "split"),
    ],
)
def test_both_kinds_of_mismatch_are_cured(wiring, rule):
    model = wired(wiring)
    weights, result = copy.deepcopy(model.module.state_dict()), lab.repair(model, U55)
    assert outcomes(result) == [(rule, True)]
    assert "interface-mismatch" in result.rewrites[0].reason
    assert lab.run(result.model, None, U55).verdict == "pass"
    torch.testing.assert_close(model.module.state_dict(), weights, rtol=0, atol=0)


@pytest.mark.slow
def test_a_model_that_does_not_build_is_repaired_and_its_argmax_left_to_the_application():
    result = lab.repair(wired(lambda m, x: tuple(m.a(x).max(1))), U55)
    assert result.before is None
    assert json.loads(result.to_json())["before"] is None
    assert outcomes(result) == [("max-with-indices", True)]
    assert "did not build" in views.repair(result).html
    assert [advice.kind for advice in result.advice] == ["application"]
    assert result.after.regions


def test_a_failure_that_no_rule_mends_keeps_its_own_words():
    with pytest.raises(LabError, match="no module `c`.*No rewrite"):
        lab.repair(relu6(), U55, int16_module="c")


@pytest.mark.slow
def test_forms_that_are_wrong_or_fail_in_vela_are_dropped_and_the_repair_goes_on(monkeypatch, empty_cache):
    clamp, taps = "F.hardtanh(x, 0.0, 6.0)", "self.taps = nn.Parameter(torch.zeros(8, 1, 5, 5))"
    refused = form("Refused", f"return {clamp} + F.conv2d(x, self.taps, stride=5, groups=8)[..., :1, :1]", init=[taps])
    with_forms(monkeypatch, form("Wrong", "return F.relu(x)"), refused, form("Right", f"return {clamp}"))
    (rewrite,) = lab.repair(wired(lambda m, x: m.b(F.relu6(m.a(x))), torch.randn(1, 3, 20, 20)), U55).rewrites
    assert rewrite.applied
    assert "class Right" in rewrite.code
    assert rewrite.largest_error == 0
    assert "not exact" in rewrite.other_forms[0]
    assert "Vela" in rewrite.other_forms[1]


@pytest.mark.slow
def test_a_rewrite_that_does_not_pay_at_this_clock_is_turned_down():
    result = lab.repair(models.small("instance_norm"), cpu_mhz=5000)
    assert result.after == result.before
    assert "no rewrite helped" in repairs.conclusion(result)
    assert outcomes(result) == [("instance-norm", False)]
    assert "raises the total time" in views.repair(result).html
    assert lab.repair(models.small("instance_norm"), cpu_mhz=200).changed


@pytest.mark.slow
def test_an_interrupt_loses_nothing_that_was_built(empty_cache):
    def interrupt(message):
        if "Trying" in message:
            raise KeyboardInterrupt

    model, stages = relu6(), []
    with pytest.raises(KeyboardInterrupt):
        lab.repair(model, U55, progress=interrupt)
    assert lab.repair(model, U55, progress=stages.append).changed
    assert sum("Lowering" in s for s in stages) == 1


@pytest.mark.slow
def test_without_the_cache_nothing_is_built_twice(empty_cache):
    stages = []
    assert lab.repair(relu6(), U55, use_cache=False, progress=stages.append).changed
    assert sum("Lowering" in stage for stage in stages) == 2
    assert not empty_cache.exists()


def test_mobilenet_with_lrn_becomes_one_quick_region(baseline):
    result = lab.repair(models.mobilenet_v2(lrn=True, weights="seeded"))
    assert (result.after.delegate_call_sites, result.after.findings, outcomes(result)) == (1, (), [("lrn", True)])
    assert result.after.cycles <= 1.2 * baseline.cycles
    assert "By itself" in result.rewrites[0].other_forms[0]


@pytest.mark.thorough
def test_a_u_net_gets_a_lower_total_time_on_a_u55():
    result = lab.repair(models.custom(*u_net()), U55)
    assert [rule for rule, kept in outcomes(result) if kept] == [
        "instance-norm",
        "nearest-upsampling",
        "transposed-convolution",
    ]
    assert result.after.total_ms < result.before.total_ms
    assert result.cosine_after > result.cosine_before - 0.01
    layers = [layer for region in result.after.regions for layer in region.layers]
    assert all(layer.module for layer in layers)
    assert {"norm", "up", "expand"} <= {layer.path for layer in layers}


@pytest.mark.slow
def test_the_saved_model_has_todays_example_and_never_replaces_the_users_files(tmp_path):
    network, samples = nn.Conv2d(3, 4, 1), [image(), image()]
    for example in (image(), image()):
        repair = lab.repair(models.custom(network, example, calibration=samples))
        assert torch.equal(torch.export.load(repair.pt2_path).example_inputs[0][0], example)

    file, data, link = tmp_path / "mine.pt2", tmp_path / "data.pt", tmp_path / "link.pt2"
    file.write_bytes(before := Path(repair.pt2_path).read_bytes())
    torch.save(torch.cat(samples), data)
    link.symlink_to(file)
    for place in (file, link, data):
        with pytest.raises(LabError, match="would be lost|ends in .pt2"):
            lab.repair(models.from_file(file, calibration=data), pt2=place)
    assert file.read_bytes() == before
