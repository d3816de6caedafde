import json
import random
import threading
from pathlib import Path

import pytest
import torch
from IPython.display import DisplayHandle
from support import DATA

import delegation_lab as lab
from delegation_lab import LabError, lessons
from delegation_lab.lessons import catalogue
from delegation_lab.lessons.predictions.guess import Guess
from delegation_lab.lessons.predictions.journal import Journal
from delegation_lab.lessons.predictions.records import from_data
from delegation_lab.views import markup, reveal
from delegation_lab.views.form import PredictionForm
from delegation_lab.views.markup import View

RIGHT, WRONG = ["B", 2, "D", "C", "D"], ["a", " 1 ", "vela", "B", "B"]


@pytest.fixture
def guess():
    return Guess(lessons.LRN, Journal())


def test_scripted_answers_are_graded_against_the_real_result(guess, baseline, variant):
    guess.lock(WRONG, "<b>it is small</b>")
    assert [grade.correct for grade in guess.grade(baseline, variant)] == [False] * 5
    html = reveal.comparison(guess, baseline, variant).html
    assert "0 of your 5" in html
    assert "It reports 100% for every region" in html
    assert "&lt;b&gt;it is small" in html
    guess.lock(RIGHT)
    html = reveal.comparison(guess, baseline, variant).html
    assert "5 of your 5" in html
    assert "About your answer" not in html
    assert "At first: 1" in html
    assert "0 of your 5 predictions matched the result at the first attempt" in html


def test_another_result_is_graded_as_it_is_without_the_lessons_explanation(guess, baseline):
    guess.lock(WRONG)
    grade = guess.grade(baseline, baseline)[1]
    assert grade.correct
    assert not grade.as_written
    assert "3-D pool" not in reveal.comparison(guess, baseline, baseline).html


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
    monkeypatch.setattr(DisplayHandle, "display", lambda _, view, metadata: shown.append(view))
    monkeypatch.setattr(DisplayHandle, "update", lambda _, view, metadata: shown.append(view))
    reveal.reveal(guess, baseline, variant)
    visible, folded = shown[0].html.split("<details>")
    assert "Predict first" in visible
    assert "avg_pool3d" in folded
    assert "avg_pool3d" not in visible + repr(shown[0])
    guess.lock(RIGHT)
    assert "<details>" not in shown[1].html
    assert guess.entries()["03.q1"].first.result_seen


def test_the_form_starts_blank_checks_its_answers_and_comes_back(guess):
    def press(*values):
        names = [question.id for question in guess.quiz.questions]
        return form.answer("lock", values=dict(zip(names, values, strict=False)), folds=[])

    form = PredictionForm(guess)
    assert form.state == {"values": {"reason": ""}, "locked": False}
    assert " checked" not in form.html
    assert "question 1, 2, 3, 4, 5" in press()["error"]
    assert "whole number" in press("yes", "two", "aten", "sram", "same")["error"]
    assert not guess.locked
    assert press("yes", "0", "aten", "sram", "same")["state"]["locked"]
    saved = guess.journal.path.read_bytes()
    assert press("yes", "0", "aten", "sram", "same")["state"]["locked"]
    assert guess.journal.path.read_bytes() == saved
    again = PredictionForm(Guess(lessons.LRN, Journal())).state
    assert (again["values"]["03.q1"], again["values"]["03.q2"], again["locked"]) == ("yes", "0", True)


def test_a_form_reports_a_journal_that_was_damaged_under_it(guess):
    guess.lock(RIGHT)
    form = PredictionForm(guess)
    guess.journal.path.write_text("{")
    form.refresh()
    assert "It is untouched" in form.state["problem"]
    assert not form.state["locked"]


def test_a_result_counts_as_opened_only_once_it_was_unfolded(guess):
    lab.show(View(markup.paragraph("Two regions.")), after=guess)
    guess.note_opened(["another student/03"])
    guess.lock(WRONG)
    guess.lock(RIGHT)
    entry = guess.entries()["03.q2"]
    assert (entry.first.result_seen, entry.first.result_opened, entry.latest.result_opened) == (True, False, True)

    peeker = Guess(lessons.FAMILIES, guess.journal)
    peeker.note_opened([peeker.fold_id])
    peeker.lock(["A" if question.options else 1 for question in peeker.quiz.questions])
    assert {entry.first.result_opened for entry in peeker.entries().values()} == {True}


def test_whether_an_older_release_opened_a_result_stays_unknown(guess):
    guess.journal.path.parent.mkdir()
    guess.journal.path.write_text(json.dumps({"kind": "delegation-lab-journal", "student_id": "a", "seen": ["03"]}))
    guess.mark_seen({})
    guess.lock(RIGHT)
    first = json.loads(guess.journal.path.read_text())["answers"]["03.q1"]["first"]
    assert first["result_seen"]
    assert "result_opened" not in first


def test_the_first_attempt_keeps_its_own_result_and_its_wording(split):
    guess = Guess(lessons.about("My net"), Journal())
    guess.lock([2, "A"])
    guess.grade(split)
    regions, kernels = guess.entries()
    guess.mark_seen({regions: 1})  # the model was repaired, under the same name
    entries = guess.entries()
    assert (entries[regions].earliest_result, entries[regions].result) == (2, 1)
    assert "My net" in entries[regions].question
    assert entries[kernels].labels == {"yes": "Yes", "no": "No"}


@pytest.mark.parametrize("target_exists", [True, False])
def test_a_journal_that_is_a_symbolic_link_stays_one(guess, tmp_path, target_exists):
    target = Journal(tmp_path / "drive" / "mine.json")
    if target_exists:
        target.set_name("Zoë")
    guess.journal.path.parent.mkdir()
    guess.journal.path.symlink_to("../drive/mine.json")
    guess.lock(RIGHT)
    assert guess.journal.path.is_symlink()
    assert len(target.read().answers) == 5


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
    assert guess.journal.path.read_bytes() == before
    assert not list(guess.journal.path.parent.glob(".*.tmp"))


def test_notebooks_can_share_a_journal():
    threads = [threading.Thread(target=Journal().lock, args=(str(n), {f"q{n}": n})) for n in range(12)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(Journal().read().answers) == 12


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


def test_another_network_under_the_same_name_gets_a_fresh_form_and_new_weights_do_not():
    def guess(layer):
        model = lab.models.custom(torch.nn.Sequential(torch.nn.Linear(4, 4), layer), torch.ones(1, 4), name="Mine")
        return Guess(lessons.about(model), Journal())

    guess(torch.nn.ReLU()).lock([1, "A"])
    assert guess(torch.nn.ReLU()).locked
    assert not guess(torch.nn.Mish()).locked
