"""What an earlier release saved still opens whole, and its JSON keeps its keys. Each has a folder of data."""

import html
import json
import shutil

import pytest
from support import DATA, contains

import delegation_lab as lab
from delegation_lab import Report, models, views
from delegation_lab.core import places
from delegation_lab.core.results.causes import Cause
from delegation_lab.lessons.predictions.records import from_data

FIRST, SECOND = "released", "released-3de4b15"  # the first is e7091ed
each_release = pytest.mark.parametrize("release", [FIRST, SECOND])


def released(name, release=FIRST):
    return json.loads((DATA / release / f"{name}.json").read_text(encoding="utf-8"))


def keys(data):
    """A list may have grown, and the tools under `versions` may have changed."""
    if isinstance(data, dict):
        return {key: None if key == "versions" else keys(value) for key, value in data.items()}
    return [keys(item) for item in data[:1]] if isinstance(data, list) else None


@each_release
def test_a_build_and_a_run_have_every_key_and_attribute_that_they_had(release):
    run, before = lab.run(models.small("lrn")), released("run", release)
    assert contains(keys(json.loads(run.to_json())), keys(before))
    for name in "delegate_call_sites fallback_total fallback_ops pte_bytes planned_bytes".split():  # noqa: SIM905
        assert getattr(run.report, name) == before[name]
    report = run.report
    assert report.cycles
    assert report.macs
    assert report.dram_traffic_bytes
    assert report.sram_needed_kib
    assert report.missing_kernels == ("aten.avg_pool3d.out",)
    assert not report.provenance.notes
    assert run.cosine_vs_int8 > 0.999
    assert run.cosine_vs_fp32 > 0.99
    assert run.top5 == ()
    assert len(run.outputs) == 1


@pytest.mark.parametrize("file", ["released/report.json", "report-v1.json"])
def test_a_saved_report_opens_whole_in_every_view(file, command, tmp_path):
    report = Report.load(DATA / file)
    assert contains(json.loads(report.to_json()), json.loads((DATA / file).read_text()))
    assert all(op.cause != Cause.UNKNOWN and op.path == "op" for op in report.cpu_ops)
    assert report.cpu_ops
    assert {crossing.peer_kind for crossing in report.boundaries} >= {"input", "model", "output"}
    assert "conv1" in views.layers(report).html
    assert report.cpu_ops[0].op in views.reasons(report).html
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


def test_a_journal_with_questions_that_are_no_longer_asked_opens_whole(command, tmp_path):
    saved = released("journal", SECOND)
    assert contains(json.loads(from_data(saved, "released").to_json()), saved)
    lab.journal(load=DATA / SECOND / "journal.json")
    assert contains(json.loads(places.journal().read_text(encoding="utf-8"))["answers"], saved["answers"])

    (folder := tmp_path / "class").mkdir()
    shutil.copy(DATA / SECOND / "journal.json", folder)
    assert command("class-report", folder, "--out", tmp_path / "out")[0] == 0
    page = html.unescape((tmp_path / "out/class-report.html").read_text(encoding="utf-8"))
    assert "Where does most of the extra DRAM traffic come from?" in page
    assert "Larger than the baseline's" in page


def test_a_saved_journal_opens_whole(command, tmp_path):
    saved = released("journal")
    assert contains(json.loads(from_data(saved, "released").to_json()), saved)
    lab.journal(load=DATA / "released/journal.json")
    assert lab.predict(lab.lessons.FAMILIES).answers == {"05.q1": 1, "05.q2": 2}
    assert lab.predict(lab.lessons.about("My net")).locked
    assert "0 of 1" in lab.Playground().score().html
