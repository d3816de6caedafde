"""Lab 5: the data, the marks, and a class's hand-ins as they really come."""

import csv
import json
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import delegation_lab as lab
from delegation_lab import LabError, models
from delegation_lab.lessons import design_lab, marking
from delegation_lab.lessons.marking import HandIn, Marked

FORMULA = "=1+<b>"


@pytest.fixture(scope="module")
def design(test_cache):
    torch.manual_seed(0)
    windows, labels = lab.Assignment("Ana ").samples(1500)
    features = nn.Conv1d(3, 16, 15, stride=2), nn.ReLU(), nn.Conv1d(16, 16, 5, stride=2), nn.ReLU()
    over_time = nn.Unflatten(2, (1, -1)), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    network = nn.Sequential(*features, *over_time, nn.Linear(16, 6))
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
    for batch in torch.randint(1500, (200, 32)):
        optimizer.zero_grad()
        F.cross_entropy(network(windows[batch]), labels[batch]).backward()
        optimizer.step()
    return lab.build(models.custom(network, windows[:1], calibration=windows[:32]), design_lab.TARGET, int8_io=True)


def test_the_task_is_the_students_own_and_each_draw_is_new():
    def peaks(student, draw):
        windows, _ = design_lab.samples(student, 60, draw)
        spectra = np.abs(np.fft.rfft(windows)).reshape(10, 6, 3, -1).mean(0)
        return [divmod(int(spectrum.argmax()), 65)[0] for spectrum in spectra]

    assert peaks("ana", "a") == peaks("ana", "b") != peaks("bo", "a")
    assert not np.array_equal(*(design_lab.samples("ana", 6, draw)[0] for draw in "ab"))
    with pytest.raises(LabError, match="one line"):
        lab.Assignment(" ")


@pytest.mark.parametrize(
    ("changes", "total"),
    [
        ({}, 100),
        ({"accuracy": 0.8}, 80),
        ({"accuracy": 0.7}, 0),
        ({"accuracy": None}, 0),
        ({"sram_bytes": 8001}, 80),
        ({"cpu_instructions": None, "program_bytes": 16_001}, 60),
    ],
)
def test_the_rubric(changes, total):
    figures = {
        "program_bytes": 16_000,
        "sram_bytes": 8000,
        "macs": 200_000,
        "cpu_instructions": 10_000,
        "accuracy": 0.9,
    }
    assert Marked(**figures | changes).total == total


@pytest.mark.slow
def test_a_zip_of_good_copied_and_broken_hand_ins(design, command, tmp_path):
    assert "100 marks of 100" in lab.Assignment("ANA").hand_in(design).html
    good, program = (tmp_path / "artifacts/lab5-ana.json").read_bytes(), Path(design.pte_path).read_bytes()
    files = {
        "ana/lab5-ana.json": good,
        "ana/lab5-ana (1).JSON": b"\xef\xbb\xbf" + good,
        "copy.json": json.dumps(json.loads(good) | {"student": FORMULA, "accuracy": 1}).encode(),
        "cut.json": HandIn("cy", program).to_json()[:900],
        "damaged.json": HandIn("di", program[:-900]).to_json(),
        "huge.json": HandIn("ed", bytes(3_100_000)).to_json(),
        "other.json": HandIn("flo", Path(lab.build(models.small()).pte_path).read_bytes()).to_json(),
    }
    with zipfile.ZipFile(tmp_path / "all.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    arguments = "grade", tmp_path / "all.zip", "--seed", 7, "--out", tmp_path / "grades"
    assert command(*arguments)[0] == 0
    with (tmp_path / "grades/gradebook.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    expected = [
        (f"'{FORMULA}", "0", "handed in by ana. It scores near chance"),
        ("ana", "100", "2 hand-ins have this id"),
        ("ana", "100", "2 hand-ins have this id"),
        ("cy", "0", "not valid JSON"),
        ("di", "0", "cut short"),
        ("flo", "0", "another NPU"),
        ("", "", "over the limit of 4 MB"),
    ]
    assert [(row["student_id"], row["mark"]) for row in rows] == [row[:2] for row in expected]
    assert [reason in row["reason"] for row, (*_, reason) in zip(rows, expected, strict=True)] == [True] * 7
    assert int(rows[1]["macs"]) == pytest.approx(design.macs, rel=0.2)
    assert "2 of 3 designs" in (page := (tmp_path / "grades/class.html").read_text())
    assert FORMULA not in page
    assert (
        "ana"
        not in (tmp_path / "grades" / rows[0]["feedback"]).read_text().partition("<body>")[2].partition("</h1>")[0]
    )
    assert len(list(tmp_path.glob("grades/feedback/*.html"))) == 6

    (tmp_path / "grades/gradebook.csv").write_text("edited")
    (tmp_path / "one.json").write_bytes(files["cut.json"])
    assert "grades-2" in command("grade", tmp_path / "one.json", *arguments[2:])[1]
    assert (tmp_path / "grades/gradebook.csv").read_text() == "edited"


@pytest.mark.slow
def test_a_stuck_or_damaged_program_gets_a_reason(design, monkeypatch):
    program, r = Path(design.pte_path).read_bytes(), random.Random(0)
    monkeypatch.setattr(marking, "MAX_SECONDS", 0)
    assert "was stopped" in marking.mark(HandIn("ana", program), "").problem
    for _ in range(20):
        damaged = bytearray(program)
        for _ in range(8):
            damaged[r.randrange(len(damaged))] ^= 0xFF
        assert marking.mark(HandIn("ana", bytes(damaged)), "").problem
