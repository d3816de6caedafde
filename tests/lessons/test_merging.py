"""Loading one journal into another."""

import copy
import random

import pytest
from classes import entry
from support import DATA

import delegation_lab as lab
from delegation_lab.lessons.predictions.journal import Journal
from delegation_lab.lessons.predictions.merging import absorb
from delegation_lab.lessons.predictions.records import Contents
from delegation_lab.views.journal_panel import Panel


def test_loading_a_download_keeps_both_and_the_earliest_attempt(tmp_path):
    old, new = Journal(tmp_path / "old.json"), Journal()
    old.lock("a", {"q1": 1})
    old.set_name("Zoë")
    new.lock("a", {"q1": 2, "q2": 3})
    said = new.merge(old.read(), confirmed=True)
    merged = new.read()
    assert (merged.student_id, merged.name) == (old.read().student_id, "Zoë")
    assert {name: (e.first.answer, e.latest.answer) for name, e in merged.answers.items()} == {
        "q1": (1, 2),
        "q2": (3, 3),
    }
    assert "no new answers" in said
    assert "For 1 question, the file's first attempt" in said
    assert "now “Zoë”" in said


@pytest.mark.parametrize(
    ("here", "there", "unasked"),
    [
        (("a", None, True), ("a", "Bo"), True),
        (("a", "Zoë Ng", True), ("b", " zoe\u0308  NG"), True),
        (("a", None, False), ("b", "Bo"), True),
        (("a", "Al", False), ("b", "Bo"), False),
        (("a", "Al", True), ("a", "Bo"), False),
        (("a", "Al", True), ("b", "Bo"), False),
        (("a", None, True), ("b", None), False),
        (("a", None, True), ("b", "Bo"), False),
    ],
)
def test_only_your_own_journal_is_merged_unasked_and_a_copy_is_kept(tmp_path, here, there, unasked):
    book, file = Journal(), tmp_path / "download.json"
    answers = {"q1": entry(1, minute=5)} if here[2] else {}
    before = Contents(student_id=here[0], name=here[1], answers=answers).to_json()
    book.path.parent.mkdir()
    book.path.write_bytes(before)
    file.write_bytes(Contents(student_id=there[0], name=there[1], answers={"q1": entry(2)}).to_json())
    if not unasked:
        with pytest.raises(lab.LabError, match="merge=True"):
            lab.journal(load=file, name="Cy")
        assert book.path.read_bytes() == before
    for _ in range(2):  # the cell is run again
        lab.journal(load=file, merge=not unasked)
    assert book.read().answers["q1"].first.answer == 2
    assert [kept.read_bytes() for kept in book.path.parent.glob("*before-load*")] == [before]


def test_a_released_journal_loads_into_an_empty_place_unchanged():
    lab.journal(load=DATA / "journal-v1.json")
    assert Journal().path.read_text() == (DATA / "journal-v1.json").read_text()


def test_a_bad_name_is_refused_before_anything_is_loaded():
    with pytest.raises(lab.LabError, match="Shorten it"):
        lab.journal(load=DATA / "journal-v1.json", name="x" * 5001)
    assert "nothing to download" in Panel(Journal()).answer("download")["error"]
    assert not Journal().path.exists()


def test_merging_loses_no_answer_in_any_order_and_can_be_repeated():
    rng = random.Random(9)
    for _ in range(100):
        minutes, journals = iter(rng.sample(range(1000), 30)), []
        for _ in range(3):
            journal = Contents(student_id="a")
            for name in rng.sample("abcde", rng.randint(0, 5)):
                early, late = sorted([next(minutes), next(minutes)])
                journal.answers[name] = entry(early, rng.randint(1, 2), early)
                journal.answers[name].latest = entry(late, minute=late).latest
                journal.note_result(name, rng.choice([True, False, None]))
            journals.append(journal)
        originals, merged = copy.deepcopy(journals), [Contents(student_id="a"), Contents(student_id="a")]
        for into, order in zip(merged, [journals, rng.sample(journals, 3) * 2], strict=True):
            for journal in order:
                absorb(into, journal)
        assert merged[0] == merged[1]
        assert journals == originals
        assert merged[0].answers.keys() == {name for journal in journals for name in journal.answers}
        for name, joined in merged[0].answers.items():
            parts = [journal.answers[name] for journal in journals if name in journal.answers]
            earliest = min(parts, key=lambda part: part.first.at)
            assert (joined.first, joined.earliest_result) == (earliest.first, earliest.result)
            assert joined.latest.answer == max(part.latest.answer for part in parts)
            states = {journal.was_opened(name) for journal in journals}
            assert merged[0].was_opened(name) == (True if True in states else None if None in states else False)


def test_a_load_is_undone_once_and_what_was_answered_since_stays():
    book = Journal()
    book.lock("a", {"a.q1": 1})
    before = book.read()
    lab.journal(load=DATA / "journal-v1.json", merge=True)
    book.lock("b", {"b.q1": 2})
    merged, panel = book.path.read_bytes(), Panel(book)
    kept = panel.state["undo"]
    assert ["already" in panel.answer("undo", kept=kept)["message"] for _ in range(2)] == [False, True]
    assert (book.read().student_id, list(book.read().answers)) == (before.student_id, ["a.q1", "b.q1"])
    assert not panel.state["undo"]
    assert book.path.with_name("predictions-before-undo-1.json").read_bytes() == merged


def test_undoing_a_load_keeps_an_answer_that_was_changed_since(tmp_path):
    book, other = Journal(), Journal(tmp_path / "other.json")
    other.lock("a", {"mine": 1, "theirs": 1})
    book.lock("a", {"mine": 2})
    book.merge(other.read(), confirmed=True)
    book.lock("a", {"mine": 3, "theirs": 4})
    book.undo_load(book.last_load().name)
    answers = {name: (entry.first.answer, entry.latest.answer) for name, entry in book.read().answers.items()}
    assert answers == {"mine": (2, 3), "theirs": (4, 4)}


def test_a_replaced_journal_gives_nothing_to_the_next_student_and_gets_nothing_back(tmp_path):
    book, own = Journal(), Journal(tmp_path / "own.json")
    book.lock("a", {"q1": 1, "q2": 1})
    book.mark_seen("b", {}, opened=True)
    own.lock("a", {"q1": 2})
    previous = book.read()
    lab.journal(load=own.path, replace=True)
    assert book.read() == own.read()
    book.lock("c", {"q3": 3})
    lab.journal(load=own.path, replace=True)  # the cell is run again
    assert list(book.read().answers) == ["q1", "q3"]
    book.undo_load(book.last_load().name)
    assert book.read() == previous


def test_a_new_journal_has_a_new_id_and_asking_twice_starts_one():
    book = Journal()
    book.lock("a", {"q1": 1})
    previous, panel = book.path.read_bytes(), Panel(book)
    student = panel.state["student"]
    for _ in range(2):
        panel.answer("start", student=student)
    assert (book.read().answers, book.read().student_id == student) == ({}, False)
    assert [kept.read_bytes() for kept in book.path.parent.glob("*before-load*")] == [previous]


@pytest.mark.parametrize(
    ("name", "part"),
    [("Zoë O'Neil", "Zoë-O-Neil-"), ("../..\\<x>:\u202e\0", "x-"), ("李 雷", "李-雷-"), ("?", ""), (None, "")],
)
def test_a_download_bears_the_students_name_safely(name, part):
    assert Contents(student_id="12/345678-9", name=name).file_name == f"predictions-{part}12345678.json"
