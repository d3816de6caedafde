import copy
import csv
import json
import random

from classes import entry, write_class
from support import DATA

from delegation_lab import lessons
from delegation_lab.classroom.class_sheets import as_text
from delegation_lab.lessons.predictions.journal import Journal
from delegation_lab.lessons.predictions.records import Contents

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


def hand_in(folder, file, student, answers, name=None):
    (folder / f"{file}.json").write_bytes(Contents(student_id=student, name=name, answers=answers).to_json())


def answer_rows(folder):
    with (folder / "class-report-answers.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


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
    assert "1,000 journals" in out
    assert not err
    assert "It reports 100% for every region" in html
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
    skipped = set(files) - {"a-early.json", "b-later.json"}
    assert {line.split()[1].rstrip(":") for line in err.splitlines()} == skipped
    assert all(name in html for name in skipped)
    assert [row["students"] for row in rows if row["question_id"] == "03.q3"] == ["1", "0", "0", "0"]


def test_students_text_stays_text(command, tmp_path):
    nasty = '=HYPERLINK("x")<script>alert(1)</script>'
    data = journal("id", nasty, name=nasty)
    data["answers"]["03.q3"]["first"]["reason"] = nasty
    data["answers"][f"@{nasty}"] = data["answers"]["03.q3"]
    (tmp_path / "one.json").write_text(json.dumps(data))
    rows, html, _, _ = report(command, tmp_path)
    assert "<script" not in html
    assert html.count("&lt;script&gt;") >= 4
    cells = [cell for row in rows + answer_rows(tmp_path) for cell in row.values()]
    assert "<script" not in (tmp_path / "class-report-anonymous.html").read_text(encoding="utf-8")
    assert f"'{nasty}" in cells
    assert not any(cell.startswith(("=", "@")) for cell in cells)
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


def test_each_student_is_graded_against_their_own_result(command, tmp_path):
    regions = lessons.about("My net").questions[0].id
    hand_in(tmp_path, "a", "a", {regions: entry(1, 1), "03.q2": entry(1, 1)})  # swapped LRN for another operator
    hand_in(tmp_path, "b", "b", {regions: entry(2, 1, first_result=2), "03.q2": entry(1, 2)})
    hand_in(tmp_path, "c", "c", {regions: entry(5), "03.q2": entry(2)})  # stopped before the reveals
    rows, html, _, _ = report(command, tmp_path)
    assert [(row["first_answer"], row["correct"], row["most_common_misconception"]) for row in rows] == [
        *[("1", "yes", "no"), ("1", "no", "yes"), ("2", "yes", "no")],
        *[("1", "yes", "no"), ("2", "yes", "no"), ("5", "", "no")],
    ]
    assert rows[-1]["question"] == "How many NPU regions will “my-net” have?"
    assert html.count("Most common misconception") == 1


def test_one_students_files_are_merged_and_doubtful_names_are_pointed_out(command, tmp_path):
    hand_in(tmp_path, "week1", "id-1", {"03.q1": entry("error", reason="Unsupported,\nso it stops")})
    hand_in(
        tmp_path, "week2", "id-1", {"03.q1": entry("yes", minute=9), "03.q2": entry(2), "03.q4": entry("none")}, "Al"
    )
    hand_in(tmp_path, "week3", "id-1", {"03.q3": entry("aten")}, "al")
    hand_in(tmp_path, "other", "id-2", {}, "AL")
    hand_in(tmp_path, "bo", "id-3", {"03.q2": entry(1)}, "Bo")
    hand_in(tmp_path, "cy", "id-3", {"03.q2": entry(2, minute=9)}, "Cy")
    _, html, out, err = report(command, tmp_path)
    rows = answer_rows(tmp_path)
    assert [(row["student_id"], row["question_id"]) for row in rows] == [
        *[("id-1", f"03.q{number}") for number in (1, 2, 3, 4)],
        *[("id-2", ""), ("id-3", "03.q2"), ("id-3", "03.q2")],
    ]
    assert (rows[0]["reason"], rows[0]["correct"]) == ("Unsupported,\nso it stops", "no")
    assert rows[0]["files"] == "week1.json; week2.json; week3.json"
    assert rows[0]["latest_answer"].startswith("Yes")
    assert [(row["name"], row["first_answer"]) for row in rows[-2:]] == [("Bo", "1"), ("Cy", "2")]
    assert "6 journals from 4 students" in out
    assert all("the name under 2 ids" in text and "id-3 has 2 names" in text for text in (html, err))


def test_an_answer_is_late_if_the_result_was_opened_or_for_an_older_journal_seen(command, tmp_path):
    for name, fields in {"folded": {"opened": False}, "opened": {"opened": True}, "older": {}}.items():
        hand_in(tmp_path, name, name, {"03.q2": entry(2, seen=True, **fields)}, name)
    rows, html, _, _ = report(command, tmp_path)
    assert (rows[0]["students"], rows[0]["after_seeing_result"]) == ("3", "2")
    assert "For 1 answer among those" in html
    assert {row["name"]: row["result_opened"] for row in answer_rows(tmp_path)} == {
        "folded": "no",
        "opened": "yes",
        "older": "",
    }


def test_the_summary_names_the_questions_that_most_got_wrong(command, tmp_path):
    for number in range(4):
        answers = {"03.q1": entry("yes"), "03.q2": entry(2 if number < 2 else 1), "03.q4": entry("slower")}
        hand_in(tmp_path, number, str(number), answers)
    summary = report(command, tmp_path)[1].split("What to teach again")[1].split("Who handed in")[0]
    first, second, _, fourth, _ = (question.prompt[:25] for question in lessons.LRN.questions)
    assert first not in summary
    assert summary.index(fourth) < summary.index(second)
    assert "Lesson 3" in summary


def test_questions_that_this_release_lacks_keep_their_text_and_the_projector_gets_no_name(command, tmp_path):
    write_class(tmp_path / "class.zip")
    timing = lessons.about("Grace's net").id + ".time.q1"
    answers = {
        timing: entry("cpu", "npu", question="Where will Grace's net spend its time?", labels={"cpu": "On the CPU"}),
        "99.q1": entry(3),
    }
    hand_in(tmp_path, "grace", "feedface", answers, "Grace")
    rows, html, _, _ = report(command, tmp_path)
    assert ("Where will Grace's net spend its time?", "On the CPU") in {
        (r["question"], r["first_answer"]) for r in rows
    }
    assert "Question 99.q1 (its text was not recorded)" in html
    assert html.count("<th>Result</th>") == 1
    page = (tmp_path / "class-report-anonymous.html").read_text(encoding="utf-8")
    assert "Where will their model spend its time?" in page
    assert "It has no weights" in page
    for private in ("grace", "lovelace", "zoë", "李雷", "feedface", "c1cb08d", "class.zip"):
        assert private in html.lower() + str(answer_rows(tmp_path))
        assert private not in page.lower()


def test_the_pages_have_the_reason_given_with_a_later_answer(command, tmp_path):
    book = Journal(tmp_path / "class/predictions.json")
    book.lock("03", {"03.q2": 1}, "a hunch")
    book.lock("03", {"03.q2": 2}, "the <pool> cuts it")
    assert command("class-report", tmp_path / "class", "--out", tmp_path)[0] == 0
    for name in ("class-report.html", "class-report-anonymous.html"):
        assert "2: “the &lt;pool&gt; cuts it”" in (tmp_path / name).read_text(encoding="utf-8")
