"""The CPU's share of an inference: counted, shown, compared, and taken out."""

import json

import numpy as np
import pytest
from support import DATA, image, wired, write_model_file

import delegation_lab as lab
from delegation_lab import LabError, Report, models, views
from delegation_lab.core.words import total_time, two_digits
from delegation_lab.views.labels import TIME_METHOD
from delegation_lab.workflows.timing import at_clock

U55 = "ethos-u55-128"


def test_the_steps_in_order_add_up_to_the_total(split):
    found = json.loads(split.to_json())
    steps = found["timeline"]
    region = ["boundary", "boundary", "npu", "boundary"]  # quantize, copy, the region, dequantize
    assert [step["kind"] for step in steps] == [*region, "model", *region]
    assert sum(step["cycles"] or 0 for step in steps) == split.corrected_cycles
    assert found["unpriced_ops"] == []
    assert sum(step["instructions"] or 0 for step in steps) == found["cpu_instructions"]
    converting = sum(step["instructions"] for step in steps if "quantize" in step["op"])
    cycles = np.array([split.corrected_cycles, converting, split.cpu_instructions - converting])
    assert found["total_ms"] == pytest.approx(cycles @ [1, 2, 1.2] / 1e6)
    assert found["total_ms_range"] == pytest.approx([cycles @ [0.5, 1.9, 0.33] / 1e6, cycles @ [1.7, 3.2, 1.9] / 1e6])
    assert steps[4]["module"] == "op (LocalResponseNorm)"
    assert "what a kernel would cost; priced as avg_pool2d" in views.timeline(split).html
    assert "1.9 ms (0.55 to 3.0)" in views.timeline(split).html


@pytest.mark.parametrize(
    ("value", "text"), [(0, "0"), (0.00504, "0.0050"), (0.0996, "0.10"), (5, "5.0"), (62.4, "62"), (1249, "1,200")]
)
def test_a_time_shows_two_digits(value, text):
    assert two_digits(value) == text


def test_times_from_an_older_method_are_shown_as_they_were_and_get_no_ratio(split):
    saved = json.loads((file := DATA / "released-3de4b15/report.json").read_text())
    older = Report.load(file)
    assert older.total_ms_range is None
    assert at_clock(older, None).ms_of("boundary", "model") == pytest.approx(saved["cpu_instructions"] / 1e6)
    view = views.compare(older, split)
    assert view.frame["Against the first"].isna().tolist() == [False, True]
    assert "earlier release" in view.html
    assert "cannot be compared" in views.timeline(older, split).html


def test_the_clock_rebuilds_nothing_and_moves_only_the_cpu(split):
    slow = lab.build(models.small("lrn"), cpu_mhz=100)
    assert slow.cached
    assert slow.ms_of("npu") == split.ms_of("npu")
    assert slow.ms_of("model") == pytest.approx(10 * split.ms_of("model"))
    assert views.timeline(split, cpu_mhz=100).html == views.timeline(slow).html
    for wrong in (0, -1, float("nan"), "fast", 400e6):
        with pytest.raises(LabError, match="megahertz"):
            lab.build(models.small("lrn"), cpu_mhz=wrong)


def test_check_prices_a_program_as_its_build_did(split):
    assert [s.instructions for s in lab.check(split.pte_path).timeline] == [s.instructions for s in split.timeline]


@pytest.mark.slow
def test_an_operator_that_nothing_prices_makes_the_total_a_lower_bound():
    report = lab.build(wired(lambda m, x: m.a(x).lgamma()))
    assert report.unpriced_ops == ("aten.lgamma.out",)
    assert total_time(report).startswith("at least")
    assert [step.ms for step in report.timeline if step.kind == "model"] == [None]
    assert "unpriced" in views.timeline(report).html
    assert "lower bounds" in views.timeline(report, report).html


def test_an_older_report_is_not_measured_and_never_free(command, split):
    older = Report.load(DATA / "released/report.json")
    assert (older.total_ms, older.cpu_instructions, older.unpriced_ops) == (None, None, None)
    assert "not measured" in views.timeline(older, split).html
    assert (
        "not measured" in command("compare", DATA / "released/report.json", split.pte_path.removesuffix("model.pte"))[1]
    )


@pytest.mark.slow
def test_compare_goes_by_total_time_and_shows_a_new_cpu_operator_and_flash(command):
    folders = [lab.build(models.small(name), U55).pte_path.removesuffix("model.pte") for name in (None, "avg_pool_4")]
    out = command("compare", *folders)[1]
    assert "New on the CPU: aten.avg_pool2d.out in op (AvgPool2d)" in out
    assert "Against the first" in out
    assert "Flash traffic" in out
    assert "DRAM" not in out
    first, second = json.loads(command("compare", *folders, "--json", "--cpu-mhz", 50)[1])
    assert (first["new_cpu_ops"], second["new_cpu_ops"][0]["op"], second["cpu_mhz"]) == ([], "aten.avg_pool2d.out", 50)


def test_the_timeline_is_in_the_terminal_the_page_and_a_sweep(command, tmp_path):
    file = write_model_file(tmp_path)
    out = command("lower", file, "--html", tmp_path / "page.html")[1]
    assert out.count(TIME_METHOD) == 1 == (tmp_path / "page.html").read_text().count("CPU time is ours")
    assert "One inference takes" in out
    assert "One inference takes" not in command("lower", file, "--brief")[1]
    assert "Total time" in command("sweep", file, "--target", "ethos-u85-128", "ethos-u85-256")[1]


@pytest.mark.slow
def test_int8_io_leaves_the_cpu_only_the_copies_and_computes_the_same(command):
    plain, run = lab.run(models.small()), lab.run(models.small(), int8_io=True)
    (given,), (taken,) = run.report.inputs, run.report.outputs
    assert [step.op for step in run.report.timeline] == ["copy in and out", "region 1"]
    assert (run.report.kernels, run.verdict) == ((), "pass")
    assert given.dtype == taken.dtype == "int8"
    assert run.report.planned_bytes < plain.report.planned_bytes
    assert np.array_equal(run.outputs[0], plain.outputs[0])
    assert lab.check(run.report.pte_path).inputs == (given,)
    bundle = lab.fvp_bundle(run)
    stored = np.fromfile(bundle.folder / "input-0.bin", "i1").astype(float)
    assert np.abs((stored - given.zero_point) * given.scale - run.inputs[0].ravel()).max() <= given.scale
    assert command("compare-output", bundle.folder, bundle.folder / "expected-0.bin")[0] == 0


@pytest.mark.slow
def test_int8_io_says_what_had_to_stay_float():
    report = lab.build(wired(lambda m, x, unread: m.a(x), image(), image()), int8_io=True)
    assert [port.dtype for port in report.inputs + report.outputs] == ["int8", "float32", "int8"]
    assert "float-interface" in [finding.id for finding in report.findings]
