"""A broken program is never called fine, and a healthy one gets no noise."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from support import calibrated, image, said, wired, write_model_file
from torch import nn

import delegation_lab as lab
from delegation_lab import models, views
from delegation_lab.accuracy import verdict
from delegation_lab.pte import judging, program
from delegation_lab.pte.runtime import Runtime
from delegation_lab.views import runs

U55 = "ethos-u55-128"


def ids(result):
    return [finding.id for finding in result.findings]


def read(report):
    return program.read(Path(report.pte_path).read_bytes())


def conv3d_file(folder):
    (folder / "volume.py").write_text(
        "import torch\ndef make(): return torch.nn.Conv3d(2, 4, 3), torch.randn(1, 2, 6, 6, 6)"
    )
    return f"{folder}/volume.py:make"


def test_a_healthy_model_has_no_finding_and_runs_in_the_real_runtime():
    run = lab.run(models.small("mish"))
    assert (run.findings, run.verdict, run.outcome.stood_in) == ((), "pass", ())
    assert {trial.state for trial in run.report.runtime_trials} == {"ran"}
    assert "Findings: none" in views.summary(run.report).html


@pytest.mark.slow
def test_an_output_that_vela_drops_fails_although_the_numbers_agree():
    run = lab.run(wired(lambda m, x: (y := m.a(x), m.b(y))), None, U55)
    (finding,) = run.findings
    assert (finding.id, finding.severity, finding.module) == ("interface-mismatch", "error", "a (Conv2d)")
    assert "expects 2 outputs" in finding.message
    assert "test_findings.py line" in finding.message
    assert run.cosine_vs_int8 > 0.9999
    assert run.verdict == "fail"
    assert "numbers agree here" in runs.verdict_in_words(run)
    assert ids(lab.check(run.report.pte_path)) == ["interface-mismatch"]
    assert lab.run(wired(lambda m, x: ((y := m.a(x)) * 1.0, m.b(y))), None, U55).findings == ()


@pytest.mark.slow
def test_int8_written_where_float32_is_read():
    def wiring(m, x):
        left, right = m.a(x).split(4, 1)
        return left.topk(2)[0], right.reshape(1, -1)

    run = lab.run(wired(wiring))
    assert ids(run)[:2] == ["interface-mismatch", "disagrees"]
    assert "slices" in run.findings[0].message


@pytest.mark.slow
def test_a_region_that_is_given_an_input_that_it_never_reads():
    model = wired(lambda m, x: torch.where(x > torch.zeros_like(x), x, -x.sort().values))
    assert "interface-mismatch" in ids(lab.build(model, U55))
    run = lab.run(model, None, U55)
    assert (run.verdict, run.outputs) == ("fail", ())
    assert "zeros_like" in said(run, "interface-mismatch")


def test_a_missing_kernel_is_one_error_in_the_runtimes_own_words(split):
    (finding,) = split.findings
    assert (finding.id, finding.module) == ("missing-kernel", "op (LocalResponseNorm)")
    assert "Missing operator: [0] aten::avg_pool3d.out" in finding.message
    assert [trial.state for trial in split.runtime_trials] == ["ran", "ran", "refused", "ran", "ran"]
    run = lab.run(models.small("lrn"))
    assert run.verdict == "fail"
    assert "PyTorch stood in for `aten.avg_pool3d.out`" in runs.where_it_ran(run)


@pytest.mark.slow
def test_a_kernel_that_exists_and_refuses(command, tmp_path):
    arguments = ["lower", conv3d_file(tmp_path), "--target", U55, "--json"]
    status, out, _ = command(*arguments)
    (error,) = (finding for finding in json.loads(out)["findings"] if finding["severity"] == "error")
    assert status == 3
    assert error["id"] == "kernel-refused"
    assert "3-D or 4-D" in error["message"]
    allowed = [*arguments, "--allow", "kernel-refused"]
    assert [command(*allowed)[0], command(*allowed, "--require-kernels")[0]] == [0, 3]


def test_a_divisor_of_zero_is_no_refusal():
    inputs = torch.arange(1, 5), torch.arange(1, 5)
    assert lab.build(wired(lambda m, a, b: torch.div(a, b, rounding_mode="floor"), *inputs), fp32=True).findings == ()


@pytest.mark.parametrize(
    ("how", "state"), [(signal.SIGSEGV, "refused"), (signal.SIGKILL, "not-run"), (signal.SIGTERM, "not-run")]
)
def test_a_crash_of_the_runtime_is_reported_and_the_next_step_runs(split, how, state):
    with Runtime() as runtime:
        runtime.has("aten.add.out")
        os.kill(runtime._worker.process.pid, how)
        os.waitid(os.P_PID, runtime._worker.process.pid, os.WEXITED | os.WNOWAIT)
        first = read(split).calls[0]
        slots = {i: held for i in first.args if isinstance(held := read(split).values[i], program.Slot)}
        with pytest.raises(judging.Refused if state == "refused" else judging.Unavailable, match="crashed|memory"):
            runtime.run(first, read(split).values, {index: slot.filled(0) for index, slot in slots.items()})
        assert judging.judge(read(split), runtime).trials[0].state == "ran"


def test_a_runtime_that_cannot_start_never_shows_as_a_pass(split, monkeypatch):
    monkeypatch.setenv("PYTHONHOME", "/nowhere")
    with Runtime() as runtime:
        judgement = judging.judge(read(split), runtime)
    assert {trial.state for trial in judgement.trials} == {"not-run"}
    assert "not-checked" in ids(judgement)


@pytest.mark.slow
def test_scores_that_collapse_beside_boxes():
    run = lab.run(wired(lambda m, x: torch.cat([(y := m.a(x)).sigmoid() * 640, m.b(y).sigmoid()], 1).flatten(2)))
    assert run.cosine_vs_fp32 > 0.9999
    assert ids(run) == ["collapsed-output"]
    assert "8 to 15" in run.findings[0].message


def test_the_verdict_sees_what_the_cosine_cannot():
    right = np.linspace(-1, 1, 50)

    def found(actual):
        return [finding.id for finding in verdict.disagreement("It", actual, right, [right], quantized=True)]

    assert found(right) == found(right + 1e-3) == []
    assert found(right * 2) == found(right * np.nan) == found(right * 0) == ["disagrees"]


@pytest.mark.slow
def test_a_deep_untrained_network_amplifies_rounding_and_still_passes():
    blocks = [(nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8, momentum=None), nn.ReLU()) for _ in range(16)]
    network, x = (
        nn.Sequential(nn.AvgPool2d(2), *(layer for block in blocks for layer in block)),
        torch.randn(1, 8, 48, 48),
    )
    network(x)
    run = lab.run(calibrated(network, (x,)))
    assert run.outcome.nudged_cosine < run.cosine_vs_int8 < 0.999
    assert run.verdict == "pass"
    assert "the verdict allows for that" in runs.how_they_ran([run]).text


@pytest.mark.slow
def test_constant_calibration_data():
    layer = nn.Linear(8, 4)
    example = lab.build(models.custom(layer, torch.zeros(1, 8)))
    assert {f.id: f.severity for f in example.findings} == {"flat-calibration": "warning", "uncalibrated": "warning"}
    given = lab.build(calibrated(layer, torch.zeros(1, 8)))
    assert {f.id: f.severity for f in given.findings} == {"flat-calibration": "error"}
    assert ids(lab.build(models.custom(layer, torch.zeros(1, 8), calibration=torch.randn(3, 8)))) == []


@pytest.mark.parametrize("layer", [nn.Dropout(), nn.BatchNorm2d(4)], ids=["dropout", "batch norm"])
@pytest.mark.slow
def test_a_model_exported_in_training_mode(layer, tmp_path):
    network = nn.Sequential(nn.Conv2d(3, 4, 1), layer)
    torch.export.save(torch.export.export(network.train(), (image(),)), tmp_path / "net.pt2")
    (finding,) = (f for f in lab.build(models.from_file(tmp_path / "net.pt2")).findings if f.id == "training-mode")
    assert finding.module.startswith("1 (")
    assert "model.eval()" in finding.message
    assert finding.severity == "error"
    assert lab.build(calibrated(network, (image(),))).findings == ()


@pytest.mark.slow
def test_a_changed_layout_is_said_even_from_the_cache_and_so_are_its_transposes():
    network = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.ReLU(), nn.Conv2d(8, 8, 3, padding=1, groups=8))
    x = torch.randn(1, 3, 48, 48)
    assert ids(lab.build(calibrated(network, x), U55)) == []
    assert ids(lab.build(calibrated(network, x))) == ["slow-transposes"]
    last = lab.build(calibrated(network, x.contiguous(memory_format=torch.channels_last)), U55)
    assert last.cached
    assert ids(last) == ["layout-changed", "slow-transposes"]
    assert "49%" in last.findings[1].message


@pytest.mark.slow
def test_working_memory_beyond_any_usual_board():
    model = wired(lambda m, x: m.b((y := m.a(x)) * y.mean((2, 3), keepdim=True)), torch.randn(1, 3, 600, 600))
    report = lab.build(model, U55)
    assert "large-memory" in ids(report)
    assert "large-memory" in ids(lab.check(report.pte_path))
    assert "large-memory" in ids(lab.sweep(model, U55)[0])


def test_findings_lead_every_report(command, tmp_path):
    file = write_model_file(tmp_path)
    for name in ("lower", "run"):
        status, out, _ = command(name, file, "--html", tmp_path / "page.html")
        assert status == 3
        assert out.startswith("Findings: 1 error, 1 warning.\n  Error (missing-kernel)")
        page = (tmp_path / "page.html").read_text()
        assert page.index("missing-kernel") < page.index("<table")
    assert out.splitlines()[-1].startswith("Verdict: fail (missing-kernel)")
    status, out, _ = command("run", file, "--json", "--strict")
    assert (status, json.loads(out)["verdict"], json.loads(out)["findings"][0]["id"]) == (3, "fail", "missing-kernel")
    assert command("sweep", file, "--strict")[0] == 3
    assert repr(views.summary(lab.build(models.from_file(file)))).startswith("Findings: 1 error")
