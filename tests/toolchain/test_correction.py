"""Vela's estimate for a transposed convolution, our correction of it, and what goes by which."""

import json
from pathlib import Path

import pytest
import torch
from pytest import approx
from support import DATA, ROOT, python
from torch import nn

import delegation_lab as lab
from delegation_lab import Report, models, views
from delegation_lab.core import vela_ini

MODES = ("Shared_Sram", "Sram_Only", "Dedicated_Sram_384KB")
U85S = [f"ethos-u85-{macs}" for macs in (128, 256, 512, 1024, 2048)]


def wide_head():
    torch.manual_seed(0)
    return models.custom(nn.Conv2d(96, 256, 1), torch.randn(1, 96, 7, 7))


def convolution(report):
    return next(layer for layer in report.regions[0].layers if layer.op == "Conv2D")


@pytest.mark.slow
def test_vela_still_miscounts_a_transposed_convolution(tmp_path):
    """If this fails, Vela has mended its estimator. Remove toolchain/correction.py, and rewrite lesson 4."""
    script = (ROOT / "docs/estimates.md").read_text(encoding="utf-8").split("```python\n")[1].split("```")[0]
    done = python("-c", script, cwd=tmp_path)
    (transposed, plain) = (list(map(int, line.split()[1:])) for line in done.stdout.splitlines())
    assert transposed == [37 * plain[0], plain[1]]
    assert plain[0] == plain[1]


@pytest.mark.slow
def test_the_correction_against_channels_last_on_every_u85_and_in_every_mode():
    targets = [lab.Target(npu, memory_mode=mode) for npu in U85S for mode in MODES]
    pairs = zip(lab.sweep(wide_head(), targets), lab.sweep(wide_head(), targets, channels_last=True), strict=True)
    for target, (transposed, plain) in zip(targets, pairs, strict=True):
        ours, reference = convolution(transposed), convolution(plain)
        assert plain.corrected_cycles == plain.cycles, target
        assert ours.cycles > 3 * reference.cycles, target
        assert 1 / 5 < ours.corrected_cycles / reference.cycles < 5, target
        if (target.npu, target.memory_mode) == ("ethos-u85-256", "Shared_Sram"):
            assert ours.corrected_cycles == approx(reference.cycles, abs=1)
        others = [layer for layer in transposed.regions[0].layers if layer is not ours]
        assert all(layer.corrected_cycles == layer.cycles for layer in others)


@pytest.mark.slow
def test_a_u55_is_never_corrected():
    report = lab.build(wide_head(), "ethos-u55-128")
    assert report.corrected_cycles == report.cycles


def test_mobilenet_reads_its_weights_once_with_or_without_lrn(baseline, variant):
    assert baseline.regions[0].constant_bytes_read == baseline.dram_traffic_bytes == 3_595_248
    assert baseline.corrected_cycles == baseline.cycles
    read = [region.constant_bytes_read for region in variant.regions]
    assert read == [region.constant_bytes_read for region in lab.check(variant.pte_path).regions]
    assert sum(read) == approx(3.6e6, rel=0.01)
    assert variant.cycles == approx(26.8e6, rel=0.01)
    assert variant.corrected_cycles == approx(5.2e6, rel=0.02)
    assert variant.total_ms == approx(62.5, rel=0.02)


def test_an_older_report_is_compared_on_velas_cycles(variant, command):
    file = DATA / "released-3de4b15/report-mobilenet-lrn.json"
    older = Report.load(file)
    assert older.corrected_cycles is None
    assert views.compare(older, variant, npu_only=True).frame["Against the first"].tolist() == approx([1, 1], abs=0.01)
    assert command("compare", file, Path(variant.pte_path).parent)[0] == 0


@pytest.mark.slow
def test_both_figures_are_shown_unless_brief(command):
    report = lab.build(models.small("wide_head", "last"))
    assert json.loads(report.to_json())["corrected_cycles"] < report.cycles / 50
    for view in (views.regions, views.layers, views.region_chart, views.summary):
        assert "corrected" in view(report).html
        assert "corrected" not in view(report, brief=True).html.lower()
    for view in (views.compare, views.timeline):
        assert f"{report.cycles:,}" in view(report).html
        assert f"{report.corrected_cycles:,}" in view(report).html
    from delegation_lab.views import page

    assert "Corrected cycles" in page.as_text(report, False)
    assert "orrected" not in page.as_text(report, True)


@pytest.mark.slow
def test_lesson_5s_reason_why_a_larger_npu_waits_less(tmp_path):
    """The same bytes in the same single block take fewer cycles, and those cycles follow the latency."""
    torch.manual_seed(0)
    model = models.custom(nn.Conv2d(256, 1024, 1), torch.randn(1, 256, 2, 2))
    ini = tmp_path / "quicker.ini"
    ini.write_text(vela_ini.stock_path().read_text().replace("Dram_read_latency=500", "Dram_read_latency=250"))
    targets = ["ethos-u85-256", "ethos-u85-2048", lab.Target(vela_ini=ini)]
    small, large, quicker = lab.sweep(model, targets, channels_last=True)
    assert small.regions[0].constant_bytes_read == approx(large.regions[0].constant_bytes_read, rel=0.02)
    assert convolution(small).dram_cycles > 3 * convolution(large).dram_cycles
    assert convolution(small).dram_cycles == approx(2 * convolution(quicker).dram_cycles, rel=0.01)


@pytest.mark.slow
def test_the_small_network_that_lesson_7_sets_beside_a_measurement():
    widths = (3, 16), (16, 32), (32, 64)
    layers = (layer for pair in widths for layer in (nn.Conv2d(*pair, 3, stride=2, padding=1), nn.ReLU()))
    report = lab.build(models.custom(nn.Sequential(*layers), torch.randn(1, 3, 96, 96)), "ethos-u55-128")
    assert report.cycles == approx(118_000, rel=0.05)


def test_a_build_just_over_its_budget_is_not_labelled_with_the_budget(split):
    budget = round(split.sram_total_kib - 0.01, 2)
    label = views.sram_fit(split, budget_kib=budget).html.split(": too big")[0].rpartition(" ")[2]
    assert float(label) > budget


@pytest.mark.large
def test_the_correction_on_a_u55_gives_what_vela_5_2_estimates():
    targets = ["ethos-u55-64", "ethos-u55-128", "ethos-u55-256"]
    small, *larger = lab.sweep(lab.models.mobilenet_v2(weights="seeded"), targets)
    assert small.corrected_cycles == small.cycles
    assert [report.corrected_cycles for report in larger] == approx([7_767_416, 5_913_070], rel=0.02)
