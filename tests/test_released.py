"""What was written against an earlier release, or saved by it, keeps working. Each has a folder of data."""

import json

import interface
import pytest
from support import DATA, contains, python

import delegation_lab as lab
from delegation_lab import Report, models, views
from delegation_lab.predictions.records import from_data
from delegation_lab.results.causes import Cause

FIRST, SECOND = "released", "released-3de4b15"  # the first is e7091ed
each_release = pytest.mark.parametrize("release", [FIRST, SECOND])


def released(name, release=FIRST):
    return json.loads((DATA / release / f"{name}.json").read_text(encoding="utf-8"))


def keys(data):
    if isinstance(data, dict):
        return {key: keys(value) for key, value in data.items()}
    return [keys(item) for item in data] if isinstance(data, list) else None


@each_release
def test_every_name_takes_the_arguments_that_it_took(release):
    now = interface.functions()
    now["lab.Target"][2][2] = repr(lab.Target().memory_mode)  # it is chosen later, as the system is
    for name, before in released("interface", release)["functions"].items():
        positional = [parameter for parameter in before if parameter[1] not in ("KEYWORD_ONLY", "VAR_KEYWORD")]
        assert now[name][: len(positional)] == positional and all(p in now[name] for p in before), name
        assert all(
            default is not None or "VAR" in kind for *_, kind, default in [p for p in now[name] if p not in before]
        ), name


@each_release
def test_every_command_has_the_flags_that_it_had(release):
    before = released("interface", release)["commands"]
    del before["explore"]["--port"]  # CHANGELOG.md, 2.0
    assert contains(interface.commands(), before)


@each_release
def test_a_build_and_a_run_have_every_key_and_attribute_that_they_had(release):
    run, before = lab.run(models.small("lrn")), released("run", release)
    assert contains(keys(json.loads(run.to_json())), keys(before))
    for name in "delegate_call_sites fallback_total fallback_ops pte_bytes planned_bytes".split():  # noqa: SIM905
        assert getattr(run.report, name) == before[name]
    report = run.report
    assert report.cycles and report.macs and report.dram_traffic_bytes and report.sram_needed_kib
    assert report.missing_kernels == ("aten.avg_pool3d.out",) and not report.provenance.notes
    assert run.cosine_vs_int8 > 0.999 and run.cosine_vs_fp32 > 0.99 and run.top5 == () and len(run.outputs) == 1


@pytest.mark.parametrize("file", ["released/report.json", "report-v1.json"])
def test_a_saved_report_opens_whole_in_every_view(file, command, tmp_path):
    report = Report.load(DATA / file)
    assert contains(json.loads(report.to_json()), json.loads((DATA / file).read_text()))
    assert all(op.cause != Cause.UNKNOWN and op.path == "op" for op in report.cpu_ops) and report.cpu_ops
    assert {crossing.peer_kind for crossing in report.boundaries} >= {"input", "model", "output"}
    assert "conv1" in views.layers(report).html and report.cpu_ops[0].op in views.reasons(report).html
    assert lab.save_html(report, tmp_path / "page.html").stat().st_size > 10_000
    assert command("compare", DATA / file, DATA / file)[0] == 0


def test_check_has_every_key_that_it_had(split):
    assert contains(keys(json.loads(lab.check(split.pte_path).to_json())), keys(released("check", SECOND)))


@pytest.mark.parametrize("name", ["report", "report-mobilenet-lrn"])
def test_a_report_with_a_timeline_opens_whole(name, command, tmp_path):
    report = Report.load(file := DATA / SECOND / f"{name}.json")
    assert contains(json.loads(report.to_json()), released(name, SECOND))
    assert "ChannelsLastLRN" in lab.save_html(report, tmp_path / "page.html").read_text()
    assert command("compare", file, file)[0] == 0


def test_a_journal_of_lessons_3_4_and_7_opens_whole():
    saved = released("journal", SECOND)
    assert contains(json.loads(from_data(saved, "released").to_json()), saved)
    lab.journal(load=DATA / SECOND / "journal.json")
    assert lab.predict(lab.lessons.TRAFFIC).answers == {"04.q1": "layer", "04.q2": "most"}
    assert lab.predict(lab.lessons.SHARES).answers == {"07.q1": "small", "07.q2": "larger"}


def test_a_saved_journal_opens_whole(command, tmp_path):
    saved = released("journal")
    assert contains(json.loads(from_data(saved, "released").to_json()), saved)
    lab.journal(load=DATA / "released/journal.json")
    assert lab.predict(lab.lessons.FAMILIES).answers == {"05.q1": 1, "05.q2": 2}
    assert lab.predict(lab.lessons.about("My net")).locked and "0 of 1" in lab.Playground().score().html


@pytest.mark.large
@each_release
def test_the_notebooks_that_students_hold_still_run(release):
    script = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
for name, cells in json.load(open(sys.argv[1], encoding="utf-8")).items():
    shell.reset()
    for cell in cells:
        shell.run_cell(cell).raise_error()
    print("ran", name)
"""
    done = python("-c", script, DATA / release / "notebooks.json")
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    assert all(f"ran {name}" in done.stdout for name in released("notebooks", release))
