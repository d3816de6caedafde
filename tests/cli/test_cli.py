import json
import os
import re

import nbformat
import pytest
from support import ROOT, python, write_model_file

from delegation_lab import LabError, Report

REGION_KEYS = "npu_operators macs sram_kib dram_kib dram_traffic_bytes flash_kib flash_traffic_bytes cycles layers"


@pytest.mark.slow
def test_json_is_alone_on_stdout_with_spaces_and_accents_everywhere(tmp_path):
    (scratch := tmp_path / "dossier témp").mkdir()
    arguments = ["lower", write_model_file(tmp_path), "--json", "--no-cache", "--out", tmp_path / "mes résultats"]
    done = python("-m", "delegation_lab", *arguments, env={**os.environ, "TMPDIR": str(scratch)})
    report = json.loads(done.stdout)
    assert all(line.startswith(("[", "mon modèle.py:make")) for line in done.stderr.splitlines()[:-1]), done.stderr
    assert (report["format"], report["delegate_call_sites"], report["fallback_total"]) == (1, 2, 13)
    assert report["pte_path"].startswith(str(tmp_path / "mes résultats"))
    assert report["pte_bytes"] > 0
    assert set(REGION_KEYS.split()) <= set(report["regions"][0])
    assert {"op", "cycles"} <= set(report["regions"][0]["layers"][0])
    assert {"op", "module", "reason", "kernel_available"} <= set(report["cpu_ops"][0])


def test_lower_prints_the_summary(command, variant):
    status, out, _ = command("lower", "--insert-lrn", "--weights", "seeded")
    assert status == 0
    for part in [
        f"{variant.pte_bytes:,} bytes",
        "Delegate call sites: 2",
        "Fallback nodes: 13",
        "299,833,156",
        "untrained",
        "the cache",
        "lrn (LocalResponseNorm)",
        "will not run on a stock",
        "leave out all CPU work",
    ]:
        assert part in out


@pytest.mark.parametrize(
    ("flags", "status"), [(["--max-delegates", 2], 0), (["--max-delegates", 1], 3), (["--require-kernels"], 3)]
)
@pytest.mark.slow
def test_checks_set_the_exit_status(command, tmp_path, flags, status):
    flags = [*flags, "--allow", "missing-kernel"]
    result, out, err = command("lower", write_model_file(tmp_path), "--json", "--html", tmp_path / "r.html", *flags)
    assert result == status
    assert json.loads(out)
    assert ("check failed" in err) == bool(status)
    assert not re.search(r"<script|<link|(src|href)=\"(?!data:|#)", (tmp_path / "r.html").read_text())


def test_lesson_3s_command_keeps_later_answers_back(command, variant):
    lesson = nbformat.read(ROOT / "notebooks/03_adding_lrn.ipynb", 4)
    line = re.search(r"delegation-lab (.*?)```", "".join(cell.source for cell in lesson.cells), re.DOTALL)[1]
    arguments = line.replace("\\", "").split()
    brief, full = command(*arguments)[1], command(*(word for word in arguments if word != "--brief"))[1]
    assert variant.provenance.key[:10] in brief
    assert all(part in full and part not in brief for part in ("features.18.0", "ShiftedLRN"))


def test_a_healthy_model_passes_both_checks(command, baseline):
    assert command("lower", "--weights", "seeded", "--max-delegates", 1, "--require-kernels")[0] == 0


def test_run_says_what_it_does_not_check(command, tmp_path):
    status, out, _ = command("run", write_model_file(tmp_path))
    assert status == 3
    assert "the example inputs" in out
    assert "gave exactly the same numbers as Arm's" in out


def test_sweep_and_compare(command, baseline, variant):
    _, out, _ = command("sweep", "--weights", "seeded", "--target", "ethos-u85-256", "ethos-u85-512", "--json")
    assert [point["regions"][0]["cycles"] == baseline.cycles for point in json.loads(out)] == [True, False]
    _, out, _ = command("compare", *(os.path.dirname(r.pte_path) for r in (baseline, variant)))  # noqa: PTH120
    assert "on the CPU, in lrn (LocalResponseNorm)" in out.partition("The largest change is")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("lower --target ethos-u99", "Unknown target"),
        ("lower --system-config Ethos_U55_High_End_Embedded", "describes an Ethos-U55"),
        ("lower --calibration-images missing", "does not exist"),
        ("lower --calibration-images empty", "hold no images"),
        ("lower --weights seeded --calibration-images bad", "cannot be read"),
        ("lower --num-calib 0", "from 1 to 2000"),
        ("lower --weights seded", "Did you mean `seeded`"),
        ("lower --spec bad/photo.jpg", "not valid JSON"),
        ("lower resnet18 --spec x.json", "Leave out MODEL"),
        ("lower resnet50", "is not a model"),
        ("lower m.py:make --insert-lrn", "for the built-in models"),
        ("lower --out bad/photo.jpg", "Cannot write"),
        ("run --image bad/photo.jpg", "cannot be read"),
        ("bundle --image bad/photo.jpg", "cannot be read"),
        ("explore empty", "holds no model.pte"),
        ("compare bad/photo.jpg", "not valid JSON"),
    ],
)
@pytest.mark.slow
def test_bad_input_is_reported_before_torch_loads(tmp_path, arguments, message):
    (tmp_path / "empty").mkdir()
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad/photo.jpg").write_text("not a photo")
    script = (
        "import sys; from delegation_lab.cli import main; status = main(); sys.exit(status + 9 "
        "* ('torch' in sys.modules))"
    )
    done = python("-c", script, *arguments.split(), cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_debug_shows_the_traceback(command):
    with pytest.raises(LabError):
        command("lower", "--target", "x", "--debug")


def test_a_report_survives_saving_and_a_newer_one_is_refused(variant, tmp_path):
    (path := tmp_path / "report.json").write_text(variant.to_json(), encoding="utf-8-sig", newline="\r\n")
    assert Report.load(path) == variant
    path.write_text('{"format": 2}')
    with pytest.raises(LabError, match="newer"):
        Report.load(path)
