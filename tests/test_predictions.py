import json
import random
import threading
from pathlib import Path

import pytest
from support import DATA

from delegation_lab import LabError, lessons
from delegation_lab.lessons import catalogue
from delegation_lab.predictions.guess import Guess
from delegation_lab.predictions.journal import Journal, from_data
from delegation_lab.views import reveal
from delegation_lab.views.form import Form

RIGHT, WRONG = ["B", 2, "D", "C", "D"], ["a", " 1 ", "vela", "B", "B"]


@pytest.fixture
def guess():
    return Guess(lessons.LRN, Journal())


def test_scripted_answers_are_graded_against_the_real_result(guess, baseline, variant):
    guess.lock(WRONG, "<b>it is small</b>")
    assert [grade.correct for grade in guess.grade(baseline, variant)] == [False] * 5
    html = reveal.comparison(guess, baseline, variant)
    assert "0 of your 5" in html and "It reports 100% for every region" in html and "&lt;b&gt;it is small" in html
    guess.lock(RIGHT)
    html = reveal.comparison(guess, baseline, variant)
    assert "5 of your 5" in html and "About your answer" not in html and "At first: 1" in html


def test_another_result_is_graded_as_it_is_without_the_lessons_explanation(guess, baseline):
    guess.lock(WRONG)
    grade = guess.grade(baseline, baseline)[1]
    assert grade.correct and not grade.as_written
    assert "3-D pool" not in reveal.comparison(guess, baseline, baseline)


def test_the_first_attempt_and_whether_the_result_was_seen(guess, baseline, variant):
    guess.lock(WRONG)
    guess.grade(baseline, variant)
    guess.lock(WRONG)  # running the same cell again is no new attempt
    assert not guess.entries()["03.q2"].latest.result_seen
    guess.lock(RIGHT)
    entry = Guess(lessons.LRN, Journal()).entries()["03.q2"]
    assert (entry.first.answer, entry.first.result_seen, entry.latest.answer, entry.latest.result_seen) == (
        1,
        False,
        2,
        True,
    )


def test_results_stay_folded_until_a_prediction_is_locked(guess, baseline, variant, monkeypatch):
    shown = []
    monkeypatch.setattr(reveal.DisplayHandle, "display", lambda _, view: shown.append(view))
    monkeypatch.setattr(reveal.DisplayHandle, "update", lambda _, view: shown.append(view))
    reveal.reveal(guess, baseline, variant)
    visible, folded = shown[0].html.split("<details>")
    assert "Predict first" in visible and "avg_pool3d" in folded and "avg_pool3d" not in visible + repr(shown[0])
    guess.lock(RIGHT)
    assert "<details>" not in shown[1].html and guess.entries()["03.q1"].first.result_seen


def test_the_form_starts_blank_checks_its_answers_and_comes_back(guess):
    form = Form(guess)
    assert [field.value for field in form.fields] == [None, "", None, None, None]
    form.button.click()
    assert "question 1, 2, 3, 4, 5" in form.message.value
    for field, value in zip(form.fields, ["yes", "two", "aten", "sram", "same"], strict=True):
        field.value = value
    form.button.click()
    assert "whole number" in form.message.value and not guess.locked
    form.fields[1].value = "0"
    form.button.click()
    again = Form(Guess(lessons.LRN, Journal()))
    assert [(field.value, field.disabled) for field in again.fields[:2]] == [("yes", True), ("0", True)]


@pytest.mark.parametrize(
    "answers", [["B"], ["Z", 2, "A", "A", "A"], ["A", -1, "A", "A", "A"], ["A", 1.5, "A", "A", "A"], "B"]
)
def test_bad_answers_are_refused_whole(guess, answers):
    with pytest.raises(LabError):
        guess.lock(answers)
    assert not guess.journal.path.exists()


@pytest.mark.parametrize("text", ["{", "[]", '{"kind": "delegation-lab-journal", "format": 2}'])
def test_an_unreadable_journal_is_never_overwritten(guess, text):
    guess.journal.path.parent.mkdir()
    guess.journal.path.write_text(text)
    with pytest.raises(LabError, match="It is untouched"):
        guess.lock(RIGHT)
    assert guess.journal.path.read_text() == text


def test_an_interrupted_write_keeps_the_old_journal(guess, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    guess.lock(WRONG)
    before = guess.journal.path.read_bytes()
    monkeypatch.setattr(Path, "replace", interrupt)
    with pytest.raises(KeyboardInterrupt):
        guess.lock(RIGHT)
    assert guess.journal.path.read_bytes() == before and not list(guess.journal.path.parent.glob(".*.tmp"))


def test_notebooks_can_share_a_journal():
    threads = [threading.Thread(target=Journal().lock, args=(str(n), {f"q{n}": n})) for n in range(12)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(Journal().read().answers) == 12


def test_loading_a_download_keeps_both_and_the_earliest_attempt(tmp_path):
    old, new = Journal(tmp_path / "old.json"), Journal()
    old.lock("a", {"q1": 1})
    old.set_name("Zoë")
    new.lock("a", {"q1": 2, "q2": 3})
    new.merge(old.read())
    merged = new.read()
    assert (merged.student_id, merged.name) == (old.read().student_id, "Zoë")
    assert {name: (e.first.answer, e.latest.answer) for name, e in merged.answers.items()} == {
        "q1": (1, 2),
        "q2": (3, 3),
    }


def test_a_format_1_journal_opens_whole():
    saved = json.loads((DATA / "journal-v1.json").read_text())
    assert json.loads(from_data(saved, "v1").to_json()) == saved
    for name, entry in saved["answers"].items():
        assert catalogue.QUESTIONS[name].parse(entry["first"]["answer"]) == entry["first"]["answer"]


def test_any_text_survives_the_journal_and_any_damage_is_a_plain_error():
    rng, journal = random.Random(4), Journal()
    for number in range(20):
        reason = "x" + "".join(rng.choices("\"\\\n\r\t<>&'é漢🙂\0{} ", k=30)) + "x"
        journal.lock("quiz", {f"q{number}": number}, reason)
        assert journal.read().answers[f"q{number}"].first.reason == reason
    whole, errors = journal.path.read_bytes(), 0
    for _ in range(300):
        at = rng.randrange(len(whole))
        journal.path.write_bytes(whole[:at] + rng.randbytes(rng.randint(0, 2)) + whole[at + rng.randint(1, 40) :])
        try:
            assert journal.read().student_id
        except LabError:
            errors += 1
    assert errors > 150
