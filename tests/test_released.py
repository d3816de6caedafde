"""What was written against release 1.0.0 (e7091ed), or saved by it, keeps working."""

import json

import interface
import pytest
from support import DATA, contains, python

import delegation_lab as lab
from delegation_lab import Report, models, views
from delegation_lab.predictions.records import from_data
from delegation_lab.results.causes import Cause


def released(name):
    return json.loads((DATA / "released" / f"{name}.json").read_text(encoding="utf-8"))


def test_every_name_takes_the_arguments_that_it_took():
    now = interface.functions()
    for name, before in released("interface")["functions"].items():
        positional = [parameter for parameter in before if parameter[1] != "KEYWORD_ONLY"]
        assert now[name][: len(positional)] == positional and all(p in now[name] for p in before), name
        assert all(
            default is not None or "VAR" in kind for *_, kind, default in [p for p in now[name] if p not in before]
        ), name


def test_every_command_has_the_flags_that_it_had():
    assert contains(interface.commands(), released("interface")["commands"])


def test_a_build_and_a_run_have_every_key_and_attribute_that_they_had():
    def keys(data):
        if isinstance(data, dict):
            return {key: keys(value) for key, value in data.items()}
        return [keys(item) for item in data] if isinstance(data, list) else None

    run, before = lab.run(models.small("lrn")), released("run")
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


def test_a_saved_journal_opens_whole(command, tmp_path):
    saved = released("journal")
    assert contains(json.loads(from_data(saved, "released").to_json()), saved)
    lab.journal(load=DATA / "released/journal.json")
    assert lab.predict(lab.lessons.FAMILIES).answers == {"05.q1": 1, "05.q2": 2}
    assert lab.predict(lab.lessons.about("My net")).locked and "0 of 1" in lab.Playground().score().html


@pytest.mark.large
def test_the_notebooks_that_students_hold_still_run():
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
    done = python("-c", script, DATA / "released/notebooks.json")
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    assert sum(f"ran {name}" in done.stdout for name in released("notebooks")) == 13
