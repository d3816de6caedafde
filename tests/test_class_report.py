import copy
import csv
import json
import random

from support import DATA

from delegation_lab.classroom.class_pages import as_text

TEMPLATE = json.loads((DATA / "journal-v1.json").read_text())


def journal(student, answer, **fields):
    data = {**copy.deepcopy(TEMPLATE), "student_id": student, **fields}
    data["answers"]["03.q3"]["first"]["answer"] = answer
    return data


def report(command, folder):
    status, out, err = command("class-report", folder, "--out", folder)
    assert status == 0, err
    with (folder / "class-report.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file)), (folder / "class-report.html").read_text(encoding="utf-8"), out, err


def test_a_thousand_journals_as_people_hand_them_in(command, tmp_path):
    rng, answers = random.Random(5), ["vela"] * 500 + ["aten"] * 300 + ["size"] * 200
    for number, answer in enumerate(answers):
        path = tmp_path / f"group {number % 7}" / f"élève {number}{rng.choice(['.json', '.JSON', '.json.txt'])}"
        path.parent.mkdir(exist_ok=True)
        encoding, newline = rng.choice(["utf-8", "utf-8-sig", "utf-16"]), rng.choice(["\n", "\r\n"])
        path.write_text(json.dumps(journal(f"id{number}", answer), indent=1), encoding=encoding, newline=newline)
    rows, html, out, err = report(command, tmp_path)
    rows = [row for row in rows if row["question_id"] == "03.q3"]
    assert [(row["students"], row["correct"], row["most_common_misconception"]) for row in rows] == [
        ("500", "no", "yes"),
        ("200", "no", "no"),
        ("0", "no", "no"),
        ("300", "yes", "no"),
    ]
    assert "1,000 journals" in out and not err and "It reports 100% for every region" in html
    assert not report(command, tmp_path)[3], "its own output is not a stray file"


def test_other_files_are_named_and_skipped(command, tmp_path):
    early = journal("same", "size")
    del early["answers"]["03.q1"]
    files = {
        "a-early.json": json.dumps(early),
        "b-later.json": json.dumps(journal("same", "vela")),
        "cut.json": json.dumps(journal("cut", "vela"))[:200],
        "shape.json": json.dumps(journal("shape", ["vela"])),
        "future.json": json.dumps(journal("future", "vela", format=2)),
        "surrogate.json": json.dumps(journal("surrogate", "vela", name="\ud800")),
        "report.json": (DATA / "report-v1.json").read_text(),
        "essay.docx": "PK",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    rows, html, out, err = report(command, tmp_path)
    skipped = set(files) - {"b-later.json"}
    assert {line.split()[1].rstrip(":") for line in err.splitlines()} == skipped and all(
        name in html for name in skipped
    )
    assert [row["students"] for row in rows if row["question_id"] == "03.q3"] == ["1", "0", "0", "0"]


def test_students_text_stays_text(command, tmp_path):
    nasty = '=HYPERLINK("x")<script>alert(1)</script>'
    data = journal("id", nasty, name=nasty)
    data["answers"]["03.q3"]["first"]["reason"] = nasty
    data["answers"][f"@{nasty}"] = data["answers"]["03.q3"]
    (tmp_path / "one.json").write_text(json.dumps(data))
    rows, html, _, _ = report(command, tmp_path)
    assert "<script" not in html and html.count("&lt;script&gt;") >= 4
    cells = [cell for row in rows for cell in row.values()]
    assert f"'{nasty}" in cells and not any(cell.startswith(("=", "@")) for cell in cells)
    assert [as_text(text) for text in ["+1", "-1", " =1", "\tx", "plain", ""]] == [
        "'+1",
        "'-1",
        "' =1",
        "'\tx",
        "plain",
        "",
    ]


def test_a_folder_without_journals_is_an_error(command, tmp_path):
    assert "holds no journal" in command("class-report", tmp_path)[2]
    assert "does not exist" in command("class-report", tmp_path / "missing")[2]
