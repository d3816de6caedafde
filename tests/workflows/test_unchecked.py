"""When a child process does not start, is killed or is stuck, nothing passes and nothing is kept."""

import os
import signal
from pathlib import Path

import pytest
import torch
from support import wired
from torch import nn

import delegation_lab as lab
from delegation_lab import models
from delegation_lab.accuracy import tosa as tosa_model
from delegation_lab.core.errors import CheckFailed, MachineError
from delegation_lab.pte import judging, program
from delegation_lab.pte.runtime import Runtime
from delegation_lab.toolchain import vela
from delegation_lab.views import runs


def kill_each_runtime(patch, how=signal.SIGKILL):
    start = Runtime._start

    def started(runtime):
        start(runtime)
        os.kill(runtime._worker.process.pid, how)

    patch.setattr(Runtime, "_start", started)


def error_ids(result):
    return [finding.id for finding in result.findings if finding.severity == "error"]


@pytest.mark.slow
def test_a_build_that_could_not_be_checked_fails_both_flags_and_is_not_kept(empty_cache):
    model = models.custom(nn.Conv3d(2, 4, 3), torch.randn(1, 2, 6, 6, 6))
    with pytest.MonkeyPatch.context() as patch:
        kill_each_runtime(patch)
        with pytest.raises(CheckFailed) as failed:
            lab.build(model, "ethos-u55-128", strict=True, require_kernels=True)
        assert "--strict is set, and a check could not be made" in str(failed.value)
        assert "--require-kernels is set, and the check could not be made" in str(failed.value)
        assert error_ids(lab.sweep(model, "ethos-u55-64")[0]) == ["not-checked"]
        assert error_ids(lab.repair(model, "ethos-u55-128")) == ["not-checked"]
    again = lab.build(model, "ethos-u55-128"), lab.sweep(model, "ethos-u55-64")[0], lab.repair(model, "ethos-u55-128")
    assert [(result.cached, error_ids(result)) for result in again] == [(False, ["kernel-refused"])] * 3


@pytest.mark.slow
def test_a_run_without_the_runtime_is_no_pass_and_is_not_kept(empty_cache):
    model = wired(lambda m, x: m.a(x))
    assert lab.build(model).findings == ()
    with pytest.MonkeyPatch.context() as patch:
        kill_each_runtime(patch)
        run = lab.run(model)
    assert run.verdict == "fail"
    assert "could not be checked" in runs.verdict_in_words(run)
    run = lab.run(model)
    assert (run.verdict, run.cached) == ("pass", False)


def test_check_fails_without_the_runtime(command, monkeypatch):
    report = lab.build(models.small())
    kill_each_runtime(monkeypatch)
    status, out, _ = command("check", report.pte_path)
    assert status == 3
    assert "could not be checked" in out


def test_a_runtime_that_is_stuck_is_stopped(split, monkeypatch):
    monkeypatch.setenv("DELEGATION_LAB_TIME_LIMIT_SECONDS", "1")
    kill_each_runtime(monkeypatch, signal.SIGSTOP)
    with Runtime() as runtime:
        judgement = judging.judge(program.read(Path(split.pte_path).read_bytes()), runtime)
    assert "not-checked" in error_ids(judgement)
    assert "had not finished after 1 seconds" in str(judgement.findings)


def test_vela_and_the_reference_model_have_time_limits(split, tmp_path, monkeypatch):
    tosa = Path(split.pte_path).with_name("region_1") / "region.tosa"
    monkeypatch.setenv("DELEGATION_LAB_TIME_LIMIT_SECONDS", "0")
    with pytest.raises(MachineError, match="Vela had not finished.*DELEGATION_LAB_TIME_LIMIT_SECONDS"):
        vela.compile_region(tosa.read_bytes(), lab.Target(), tmp_path / "region")
    with pytest.raises(MachineError, match="TOSA reference model had not finished"):
        tosa_model.run(tosa, 1, [])
