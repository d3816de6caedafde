import dataclasses
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
import torch
from torch import nn

import delegation_lab as lab
from delegation_lab import LabError, models, views


def drawings(view):
    return [ElementTree.fromstring(svg) for svg in re.findall(r"<svg.*?</svg>", view.html, re.DOTALL)]


def test_tables_hold_the_reports_figures(baseline, variant):
    assert views.summary(baseline, variant).frame.iloc[1:, 1].tolist() == [2, 13, 1, 4, 8]
    assert ">13</td>" in views.summary(baseline, variant).html
    frame = views.regions(baseline, variant).frame
    assert frame["MACs"].to_dict() == {
        "MobileNetV2": baseline.macs,
        "MobileNetV2 + LRN, region 1": variant.regions[0].macs,
        "MobileNetV2 + LRN, region 2": variant.regions[1].macs,
    }
    assert views.layers(variant).frame["Estimated cycles"].max() > 0.8 * variant.cycles
    assert views.sram_fit(baseline, budget_kib=1474).frame["Fits"].tolist() == ["no"]
    assert views.sram_fit(baseline, budget_kib=1500).frame["Fits"].tolist() == ["yes"]


def test_charts_have_alt_text_a_table_and_the_pages_colour(baseline, variant):
    for view in (views.region_chart(baseline, variant), views.node_chart(baseline, variant), views.layers(variant)):
        assert all(len(svg.get("aria-label")) > 60 for svg in drawings(view))
        assert drawings(view)
        assert "<table" in view.html
        assert "currentColor" in view.html
        assert "#000000" not in view.html


def test_the_diagram_shows_the_tensor_that_bypasses_the_cpu(baseline, variant):
    plain, split = (svg.get("aria-label") for svg in drawings(views.diagram(baseline, variant)))
    assert "goes straight" not in plain
    assert "int8 1×1280×7×7 goes straight from NPU region 1: 59 operators to NPU region 2" in split


def test_the_diagram_explains_a_step_that_only_rearranges_weights(split):
    linear = lab.build(models.custom(nn.Linear(4, 2), (torch.randn(1, 4),)), fp32=True)
    assert "no arrow into it" in views.diagram(linear).html
    assert "no arrow into it" not in views.diagram(split).html


def test_a_small_download_is_sized_in_kilobytes(split):
    assert re.search(r"\.zip \([1-9]\d* kB\)", lab.download(split).html)


@pytest.mark.slow
def test_every_view_takes_any_report_and_keeps_names_as_text(split):
    name = '<img src=x onerror="1"> $x^$ & co'
    reports = [split, lab.build(models.small("upsample_bicubic")), lab.build(models.small(), fp32=True)]
    for report in [*reports, *lab.sweep(models.small("lrn"), ["ethos-u55-32"])]:
        named = report.with_source(provenance=dataclasses.replace(report.provenance, model=name))
        one = [
            views.reasons,
            views.boundaries,
            views.layers,
            views.suggestions,
            views.settings,
            views.files,
            views.vela_log,
        ]
        many = [views.summary, views.regions, views.diagram, views.node_chart, views.region_chart, views.compare]
        for view in (
            [make(named) for make in one]
            + [make(named, split, named) for make in many]
            + [make(named) for make in many]
        ):
            assert view.html
            assert "<img" not in view.html
            assert all(svg.get("role") == "img" for svg in drawings(view))


def test_a_view_of_something_else_is_a_plain_error():
    with pytest.raises(LabError, match="lab.build"):
        views.summary(models.small())


@pytest.mark.parametrize("use", [views.vela_log, views.files, lab.save_html, lab.download])
def test_a_build_whose_files_were_deleted_says_how_to_get_them_back(use):
    report = lab.build(models.small("lrn"))
    shutil.rmtree(Path(report.pte_path).parent)
    with pytest.raises(LabError, match="Build again"):
        use(report)


def test_a_legend_lists_only_what_its_chart_has(split):
    assert "CPU: model work" in views.timeline(split).html
    assert "CPU: model work" not in views.timeline(lab.build(models.small())).html
