"""The journal in Python and the journal in the browser, given the same cases."""

import copy
import json
import random
import time

import pytest
from browsing import chromium
from support import DATA

from delegation_lab import LabError
from delegation_lab.classroom.site import building
from delegation_lab.lessons.predictions.journal import Journal
from delegation_lab.lessons.predictions.merging import OtherStudent
from delegation_lab.lessons.predictions.questions import Question
from delegation_lab.lessons.predictions.records import from_data

pytestmark = pytest.mark.browser
SAVED = [json.loads(path.read_bytes()) for path in sorted(DATA.rglob("journal*.json"))]
NAMES = [None, None, "Ada", " ADA ", "Ａda", "Straße Ünal", "STRASSE ünal", "李 明/../x", "😀"]
TIMES = [
    "2026-01-01T10:00:00Z",
    "2026-01-01T11:00:00+01:00",
    "2026-01-01T10:00:00.000001Z",
    "2026-01-01T10:00:00.25Z",
    "2025-12-31T23:59:59-11:00",
]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("script")
    (folder / "site.js").write_text(building.assets()["site.js"], encoding="utf-8")
    (folder / "index.html").write_text('<meta charset="utf-8"><script src="site.js"></script>')
    with chromium() as browser:
        opened = browser.new_page()
        opened.goto((folder / "index.html").as_uri())
        yield opened


def start(page, tmp_path, data):
    page.evaluate("text => { localStorage.clear(); localStorage.setItem(JOURNAL_KEY, text) }", json.dumps(data))
    tmp_path.mkdir(exist_ok=True)
    (tmp_path / "predictions.json").write_text(json.dumps(data))
    return Journal(tmp_path / "predictions.json")


def in_browser(page):
    return from_data(json.loads(page.evaluate("journalText(book.read())")), "the browser's")


def load(page, data, merge):
    script = (
        "([bytes, merge]) => new Link(journalModel()).ask('load', {file: 'f', merge}, [new Uint8Array(bytes).buffer])"
    )
    return page.evaluate(script, [list(data), merge])


def drawn(rng):
    def some(**fields):
        return {name: value for name, value in fields.items() if rng.random() < 0.6}

    def attempt():
        facts = {"answer": rng.choice([0, 2, "yes"]), "at": rng.choice(TIMES), "result_seen": rng.random() < 0.5}
        return facts | some(reason=rng.choice(["", "<b>é"]), result_opened=rng.choice([True, False, None]))

    def entry():
        optional = some(
            result=rng.choice([None, 0, 2]), first_result=rng.choice([0, "no"]), question=rng.choice(["", "Q"])
        )
        return {"first": attempt(), "latest": attempt(), **optional, **some(labels=rng.choice([{}, {"yes": "Yes"}]))}

    ids = rng.sample(["a", "b", "constructor", "__proto__"], rng.randrange(5))
    seen = rng.sample(["x", "y", "toString"], rng.randrange(4))
    return {
        "kind": "delegation-lab-journal",
        "student_id": rng.choice(["one", "two-2"]),
        "name": rng.choice(NAMES),
        "answers": {name: entry() for name in ids},
        "seen": seen,
        **some(opened={quiz: rng.random() < 0.5 for quiz in seen if rng.random() < 0.7}),
    }


def test_both_merge_alike_and_ask_the_same_questions(page, tmp_path):
    rng = random.Random(0)
    for ours, theirs in [(SAVED[0], SAVED[1]), (SAVED[2], SAVED[2]), *((drawn(rng), drawn(rng)) for _ in range(300))]:
        journal, reply = start(page, tmp_path, ours), load(page, json.dumps(theirs).encode(), merge=False)
        try:
            said = journal.merge(from_data(theirs, "f"))
        except OtherStudent as error:
            assert reply == {"question": f"{error.doubt} Are the answers here yours too?"}
            said = journal.merge(from_data(theirs, "f"), confirmed=True)
            reply = load(page, json.dumps(theirs).encode(), merge=True)
        assert in_browser(page) == journal.read(), (ours, theirs)
        assert reply == {"message": f"Loaded. {said.partition(' What was here is kept')[0]}"}, (ours, theirs)
        assert page.evaluate("fileName(book.read())") == journal.read().file_name
        if kept := journal.last_load():
            journal.undo_load(kept.name)
            page.evaluate("book.undoLoad()")
            assert in_browser(page) == journal.read()


def timeless(contents):
    data = json.loads(contents.to_json())
    for entry in data["answers"].values():
        del entry["first"]["at"], entry["latest"]["at"]
    return data


def test_both_replace_and_undo_alike_after_more_answers(page, tmp_path):
    rng = random.Random(3)
    for number in range(40):
        journal, other, name = start(page, tmp_path / str(number), drawn(rng)), drawn(rng), rng.choice("ab")
        action = rng.choice(["merge", "replace"])
        journal.replace(from_data(other, "f")) if action == "replace" else journal.merge(from_data(other, "f"), True)
        page.evaluate("([action, text]) => book[action](parsedJournal(text, 'f'))", [action, json.dumps(other)])
        time.sleep(0.005)
        journal.lock("x", {name: 7}, "", [Question(name, "Asked", int, str, "")])
        quiz = {"id": "x", "questions": [{"id": name, "prompt": "Asked", "labels": {}}]}
        page.evaluate("args => book.lock(...args)", [quiz, [7]])
        assert timeless(in_browser(page)) == timeless(journal.read())
        if kept := journal.last_load():
            journal.undo_load(kept.name)
            page.evaluate("book.undoLoad()")
            assert timeless(in_browser(page)) == timeless(journal.read())


def test_both_record_locks_and_looks_alike(page, tmp_path):
    rng = random.Random(1)
    for _ in range(60):
        journal = start(page, tmp_path, drawn(rng))
        for _ in range(5):
            quiz, name, value, reason = rng.choice("xz"), rng.choice("ac"), rng.randrange(3), rng.choice(["", " why "])
            if rng.random() < 0.5:
                journal.lock(quiz, {name: value}, reason, [Question(name, "Asked", int, str, "")])
                data = {"id": quiz, "questions": [{"id": name, "prompt": "Asked", "labels": {}}]}
                page.evaluate("args => book.lock(...args)", [data, [value], reason])
            else:
                journal.mark_seen(quiz, {name: value}, opened=True)
                page.evaluate("args => book.markOpened(...args)", [quiz, {name: value}])
            assert timeless(in_browser(page)) == timeless(journal.read())


def test_both_refuse_the_same_damage(page, tmp_path):
    rng, refused = random.Random(2), 0
    for _ in range(300):
        data = holder = copy.deepcopy(rng.choice(SAVED))
        key = rng.choice(list(holder))
        while isinstance(holder[key], dict) and holder[key] and rng.random() < 0.9:
            holder = holder[key]
            key = rng.choice(list(holder))
        holder[key] = rng.choice([None, True, 2, 1.5, "", "text", "\ud800", [], [1], {}, "2026-01-01T10:00:00"])
        if rng.random() < 0.2:
            del holder[key]
        journal = start(page, tmp_path, {"kind": "delegation-lab-journal", "student_id": "me"})
        reply = load(page, json.dumps(data).encode(), merge=True)
        try:
            journal.merge(from_data(data, "f"), confirmed=True)
        except LabError:
            refused += 1
            assert "That failed" not in reply["error"], (key, holder)
        assert in_browser(page) == journal.read(), (key, holder, reply)
    assert 100 < refused < 300


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_journal_that_windows_has_saved_again(encoding, page, tmp_path):
    start(page, tmp_path, {"kind": "delegation-lab-journal", "student_id": "me"})
    load(page, json.dumps(SAVED[0], ensure_ascii=False, indent=1).replace("\n", "\r\n").encode(encoding), merge=False)
    assert in_browser(page).answers == from_data(SAVED[0], "f").answers


@pytest.mark.parametrize("typed", ["7", " 042 ", "٤٢", "４２", "𝟗𝟿"])
def test_both_read_a_number_alike(typed, page):
    assert page.evaluate("typed => wholeNumber(typed, '')", typed) == Question("q", "", int, str, "").parse(typed)
