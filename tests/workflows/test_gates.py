"""The checks for CI: each fails on the change that it is for, says where, and rebuilds nothing."""

import dataclasses
import json
import re
import shlex
import subprocess
import sys

import pytest
from support import DATA, ROOT, write_model_file

import delegation_lab as lab
from delegation_lab import LabError, models
from delegation_lab.core.errors import CheckFailed
from delegation_lab.views import page

U55 = "ethos-u55-128"


def failure(*arguments, **keywords):
    with pytest.raises(CheckFailed) as caught:
        lab.build(*arguments, **keywords)
    return str(caught.value)


def said(*arguments, **keywords):
    lines = []
    lab.build(*arguments, progress=lines.append, **keywords)
    return lines[-1]


@pytest.mark.slow
def test_a_trailing_mish_fails_by_its_module():
    before, mish = lab.build(models.small()), models.small("mish", "last")
    assert lab.build(mish, max_delegates=1, require_kernels=True, strict=True)
    assert "in op (Mish)" in failure(mish, max_cpu_ops=0)
    assert re.search(
        r"new on the CPU since the baseline: .* in op \(Mish\)",
        failure(mish, baseline=before.pte_path.removesuffix("model.pte")),
    )
    assert lab.build(models.small(), baseline=before, max_slowdown=0, max_cpu_ops=0).cached


@pytest.mark.slow
def test_a_slowdown_names_its_layer_and_a_new_error_its_module():
    before = lab.build(models.small())
    assert re.search(
        r"total time went from .* 5%.* op \(GroupNorm\)", failure(models.small("group_norm"), baseline=before)
    )
    assert lab.build(models.small("group_norm"), baseline=before, max_slowdown=1e5)
    assert "new error since the baseline: missing-kernel in op" in failure(models.small("lrn"), baseline=before)


@pytest.mark.slow
def test_a_build_with_no_region_fails():
    assert "conv1" in failure(models.small(), fp32=True, max_cpu_ops=0)
    assert "new on the CPU" in failure(models.small(), fp32=True, baseline=lab.build(models.small()))


@pytest.mark.slow
def test_a_baseline_is_compared_only_where_that_is_fair_and_says_so(split):
    plain = lab.build(models.small())
    assert "whose family supports other operators" in failure(models.small("avg_pool_4"), U55, baseline=plain)
    (larger,) = lab.sweep(models.small(), "ethos-u85-2048")
    assert "times were not compared" in failure(models.small("group_norm"), baseline=larger)
    assert "new on the CPU" in failure(models.small("lrn"), baseline=larger)
    assert lab.build(models.small("lrn"), baseline=split, cpu_mhz=10, max_slowdown=0)  # both get the new clock


def test_a_baseline_from_another_method_or_another_vela_fails(split):
    about = dataclasses.replace(split.provenance, versions=split.provenance.versions | {"ethos-u-vela": "5.2.0"})
    baselines = {
        "Vela 5.1.0 and 5.2.0": split.with_source(provenance=about),
        "earlier release": DATA / "released-3de4b15/report.json",
        "did not price the CPU": dataclasses.replace(split, timeline=None, findings=None),
    }
    for why, baseline in baselines.items():
        assert re.search(f"{why}.* Save a new baseline", failure(models.small("lrn"), baseline=baseline))


@pytest.mark.slow
def test_a_budget_is_a_finding_with_its_parts_and_never_enters_the_cache(command, tmp_path):
    arguments = ["lower", write_model_file(tmp_path), "--target", U55, "--json", "--allow", "missing-kernel"]
    status, out, err = command(*arguments, "--sram-budget", 1)
    assert status == 3
    assert json.loads(out)["findings"][0]["id"] == "over-budget"
    assert "the runtime's tensors" in err
    status, out, _ = command(*arguments, "--sram-budget", 512)
    assert status == 0
    assert json.loads(out)["cached"]
    assert "over-budget" not in out


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"max_slowdown": 5}, "Give --baseline"),
        ({"baseline": "nowhere.json"}, "nowhere.json"),
        ({"sram_budget": -1}, "0 or more"),
        ({"max_cpu_op": 1}, "Did you mean `max_cpu_ops`"),
    ],
)
def test_a_bad_gate_is_refused_before_any_work(keywords, message):
    stages = []
    with pytest.raises(LabError, match=message):
        lab.build(models.small(), progress=stages.append, **keywords)
    assert not stages


def follow(page, command, tmp_path, monkeypatch):
    """Save the files that a guide gives, and run its commands."""
    guide = (ROOT / "docs" / page).read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    for name, text in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", guide, re.DOTALL):
        (tmp_path / name).write_text(text)
    lines = "".join(re.findall(r"```sh\n(.*?)```", guide, re.DOTALL)).replace("\\\n", "").splitlines()
    flags = shlex.split(lines.pop(0))[0].removeprefix("BUILD=")
    results = []
    for line in lines:
        if line.startswith("python "):
            subprocess.run(shlex.quote(sys.executable) + line.removeprefix("python"), shell=True, check=True)
            continue
        line, _, file = line.replace("$BUILD", flags).partition(" > ")
        results.append(command(*shlex.split(line)[1:]))
        if file:
            (tmp_path / file).write_text(results[-1][1])
    return results


@pytest.mark.slow
def test_the_guide_to_streams_ends_in_a_bundle(command, tmp_path, monkeypatch):
    results = follow("streams.md", command, tmp_path, monkeypatch)
    tune, evaluate, _ = (out for _, out, _ in results)
    assert [status for status, *_ in results] == [0, 0, 0]
    assert "The model needs no cure" in tune
    assert "On 20 samples with 600 frames, the lowered program's mean absolute error" in evaluate
    assert "The drift from FP32" in (tmp_path / "level.html").read_text()
    header = next(tmp_path.glob("firmware/*/model.h")).read_text()
    assert "MODEL_TEST_FRAMES 16" in header
    assert "MODEL_STATE_0_COPY_AS_IS 1" in header


@pytest.mark.slow
def test_the_guides_commands_take_a_trained_model_to_its_board(command, tmp_path, monkeypatch):
    results = follow("your-board.md", command, tmp_path, monkeypatch)
    assert [status for status, *_ in results] == [0] * (len(results) - 1) + [3]
    lower, repair, evaluate, run, *_ = (out for _, out, _ in results)
    assert "Delegate call sites: 2" in lower
    assert "class ShortStridePool" in lower
    assert "AvgPool2d" in lower.split("Where the time goes, by module")[1].splitlines()[4]
    assert re.search(r"NPU regions +2 +1\n", repair)
    assert "Verdict: pass" in run
    assert float(re.search(r"lowered program's top-1 is ([\d.]+)%", evaluate)[1]) > 85
    assert "Findings: none" in evaluate
    saved = json.loads((tmp_path / "baseline.json").read_text())
    assert (saved["delegate_call_sites"], saved["kernels"], saved["inputs"][0]["dtype"]) == (1, [], "int8")
    assert "4 (AvgPool2d)" in results[-1][2]
    assert (tmp_path / "model.o").stat().st_size > saved["pte_bytes"]


@pytest.mark.slow
@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u85-128"])
def test_a_baseline_that_cannot_be_compared_fails(target):
    baseline = lab.build(models.small())
    with pytest.raises(LabError, match="the baseline cannot be compared"):
        lab.sweep(models.small(), target, baseline=baseline)


@pytest.mark.parametrize(("data", "word"), [(b"", "empty"), (b"\xff\xfe", "empty"), (b'{"format": 1, "cy', "damaged")])
def test_a_baseline_that_a_failed_build_left(data, word, tmp_path):
    (tmp_path / "baseline.json").write_bytes(data)
    with pytest.raises(LabError, match=f"baseline.json` is {word}, as"):
        lab.build(models.small(), baseline=tmp_path / "baseline.json")


@pytest.mark.slow
def test_a_repair_is_a_baseline_by_what_it_ended_with(tmp_path):
    repair = lab.repair(models.small("roll"))
    (tmp_path / "repair.json").write_text(repair.to_json())
    assert lab.build(repair.model, baseline=tmp_path / "repair.json", strict=True)
    with pytest.raises(LabError, match="new on the CPU"):
        lab.build(models.small("roll"), baseline=tmp_path / "repair.json")


@pytest.mark.slow
def test_lower_prints_the_sram_total_that_the_budget_goes_by(split):
    assert f"SRAM in all: {split.sram_total_kib:,.1f} KiB" in page.as_text(split, brief=False)
