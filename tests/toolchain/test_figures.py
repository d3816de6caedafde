"""The course's published figures, from the real toolchain."""

from pathlib import Path

import pytest
from pytest import approx

import delegation_lab as lab
from delegation_lab import models
from delegation_lab.core.results.causes import Cause
from delegation_lab.core.words import CAUSES, cause_in_words
from delegation_lab.models.builtin.operators import OPERATORS
from delegation_lab.views import tables
from delegation_lab.workflows import comparison

MIB = 2**20


@pytest.mark.large
def test_fp32_mobilenet_has_no_delegate():
    report = lab.build(models.mobilenet_v2(weights="seeded"), fp32=True)
    assert (report.delegate_call_sites, report.fallback_total) == (0, 461)
    assert report.fallback_ops["aten.convolution.out"] == 52
    assert report.pte_bytes == approx(14.13e6, rel=0.05)
    assert set(tables.reasons(report).frame["In plain words"]) == {cause_in_words(Cause.NEVER_QUANTIZED)}


def test_delegates_and_fallback_nodes(baseline, variant):
    assert (baseline.delegate_call_sites, baseline.fallback_total, baseline.cpu_ops) == (1, 5, ())
    assert baseline.findings == ()
    assert (variant.delegate_call_sites, variant.fallback_total) == (2, 13)
    assert variant.fallback_ops == {
        "aten.avg_pool3d.out": 1,
        "cortex_m.quantize_per_tensor.out": 2,
        "cortex_m.dequantize_per_tensor.out": 2,
        "getitem": 3,
        "alloc": 5,
    }
    for report in (baseline, variant):
        assert report.pte_bytes == Path(report.pte_path).stat().st_size == approx(3.58e6, rel=0.05)
        assert report.provenance.untrained


def test_regions_in_execution_order(baseline, variant):
    expected = [
        (55, 300_987_520, 1474.78, 3483, 3.43, 4.78e6),
        (59, 299_833_156, 1474.78, 2320, 72.18, 26.33e6),
        (5, 1_468_160, 262.50, 1164, 1.14, 0.48e6),
    ]
    for region, (operators, macs, *memory) in zip(baseline.regions + variant.regions, expected, strict=True):
        assert (region.npu_operators, region.macs) == (operators, macs)
        assert [region.sram_kib, region.dram_kib, region.dram_traffic_bytes / MIB, region.cycles] == approx(
            memory, rel=0.05
        )
        assert sum(layer.cycles for layer in region.layers) == approx(region.cycles, rel=0.001)


def test_each_region_keeps_its_own_files(variant):
    folder = Path(variant.pte_path).parent
    for number, region in enumerate(variant.regions, 1):
        home = folder / f"region_{number}"
        assert {path.name for path in home.iterdir()} == {"region.tosa", "vela.log", "summary.csv", "per-layer.csv"}
        assert str(region.macs) in (home / "summary.csv").read_text()
        assert f"NPU operators = {region.npu_operators} " in (home / "vela.log").read_text()


def test_the_split_is_explained(variant):
    (op,) = variant.cpu_ops
    assert (op.op, op.module, op.kernel_available) == ("aten.avg_pool3d.out", "lrn (LocalResponseNorm)", False)
    assert op.cause == Cause.NO_LOWERING
    assert "will not run on a stock" in variant.findings[0].message
    assert [finding.id for finding in variant.findings] == ["missing-kernel", "estimate-overstated"]
    assert [(c.region, c.direction, c.peer, c.tensor.bytes, c.elements_converted) for c in variant.boundaries] == [
        (1, "in", "input 1", 150_528, 150_528),
        (1, "out", "aten.avg_pool3d.out", 1284 * 49, 1284 * 49),
        (1, "out", "region 2", 1280 * 49, 0),
        (2, "in", "region 1", 1280 * 49, 0),
        (2, "in", "aten.avg_pool3d.out", 1280 * 49, 1280 * 49),
        (2, "out", "output 1", 1000, 1000),
    ]


def test_by_velas_figures_the_comparison_names_the_last_convolution(baseline, variant):
    assert comparison.changes(baseline, variant)[0].after.layer.path != "features.18.0"
    variant = comparison.velas_alone(variant)
    worst = comparison.changes(baseline, variant)[0]
    assert worst.before.layer.module == worst.after.layer.module == "features.18.0 (Conv2d)"
    assert worst.after.layer.bound == "DRAM"
    assert worst.after.layer.cycles / variant.regions[0].cycles == approx(0.83, abs=0.02)
    assert sum(change.delta for change in comparison.changes(baseline, variant)) == approx(
        variant.cycles - baseline.cycles, rel=0.001
    )
    assert comparison.changes(variant, variant) == []


SPLIT_ON_U55 = {
    "avg_pool_4": Cause.OUTSIDE_LIMITS,
    "upsample_bilinear": Cause.NOT_ON_THIS_FAMILY,
    "flip": Cause.OUTSIDE_LIMITS,
    "where": Cause.DATA_TYPE,
}
SPLIT = set("lrn mish softplus instance_norm adaptive_max_pool sort topk roll normalize std upsample_bicubic".split())  # noqa: SIM905


@pytest.mark.slow
@pytest.mark.parametrize("operator", OPERATORS)
def test_every_playground_operator(operator):
    report = lab.build(models.small(operator))
    assert report.delegate_call_sites == (2 if operator in SPLIT else 1)
    assert bool(report.cpu_ops) == (operator in SPLIT)
    assert all(op.module.startswith("op (") for op in report.cpu_ops)
    assert report.unpriced_ops == ()
    assert bool(report.advice) == (operator in SPLIT - {"sort", "topk"})


@pytest.mark.slow
@pytest.mark.parametrize(("operator", "cause"), SPLIT_ON_U55.items())
def test_operators_outside_the_limits_of_a_u55(operator, cause):
    report = lab.build(models.small(operator), "ethos-u55-128")
    assert report.delegate_call_sites == 2
    assert {op.cause for op in report.cpu_ops} == {cause}
    assert report.unpriced_ops == ()


def test_a_cpu_operator_is_data(split):
    (op,) = split.cpu_ops
    assert (op.path, op.node, op.cause) == ("op", "aten_avg_pool3d_default", Cause.NO_LOWERING)
    assert (op.arguments["kernel_size"], op.arguments["ceil_mode"]) == ([5, 1, 1], False)
    assert [tensor.shape for tensor in op.inputs + op.outputs] == [(1, 1, 12, 16, 16), (1, 1, 8, 16, 16)]


def test_a_reason_that_is_new_to_us_is_not_called_a_limit():
    assert Cause.of("Mercury is in retrograde.") == Cause.UNKNOWN
    assert "limit" not in cause_in_words(Cause.UNKNOWN)
    assert set(CAUSES) == set(Cause)


def test_an_operator_that_the_quantizer_does_not_know():
    report = lab.build(models.small("mish"))
    assert {op.cause for op in report.cpu_ops} == {Cause.NEVER_QUANTIZED}
    assert not report.missing_kernels
