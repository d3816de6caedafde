"""Finding journals in folders and zips."""

import os
import random
import zipfile

import pytest
from classes import zipped

from delegation_lab import LabError
from delegation_lab.classroom import hand_ins
from delegation_lab.lessons.predictions.records import Contents


def journal(student):
    return Contents(student_id=str(student)).to_json()


def read(folder, data):
    (folder / "all.zip").write_bytes(data)
    found = hand_ins.read(folder)
    return sorted(contents.student_id for _, contents in found.taken), dict(found.skipped)


def test_every_journal_is_found_however_it_is_named_and_nested(tmp_path):
    rng = random.Random(2)
    names = ["predictions.json (1)", "p.JSON", "p.json.txt", "p", "a b/é.json", "a\\p.json.1", "../p.json", "p.dat"]

    def archive(depth):
        files = {"__MACOSX/._p.json": b"\0", ".DS_Store": b"\0", "empty/": b""}
        for name in rng.sample(names, rng.randint(0, 3)):
            made.append(str(len(made)))
            files[name] = journal(made[-1]).decode().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
        for name in rng.sample(["w.zip", "W.ZIP", "w.zip (2)", "upload"], rng.randint(0, 2) if depth > 1 else 0):
            files[name] = archive(depth - 1)
        return zipped(files, rng.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]))

    for _ in range(40):
        made = []
        assert read(tmp_path, archive(hand_ins.MAX_DEPTH)) == (sorted(made), {})
    assert list(tmp_path.iterdir()) == [tmp_path / "all.zip"]


def test_a_damaged_zip_is_named_and_the_rest_is_read(tmp_path):
    rng, whole = random.Random(3), zipped({"a.json": journal("a"), "b.zip": zipped({"b.json": journal("b")})})
    (tmp_path / "good.json").write_bytes(journal("good"))
    named = 0
    for _ in range(500):
        at = rng.randrange(len(whole))
        students, skipped = read(tmp_path, whole[:at] + rng.randbytes(2) + whole[at + rng.choice([2, 2, 30]) :])
        assert "good" in students
        assert set(students) <= {"a", "b", "good"}
        named += bool(skipped)
    assert named > 250


def test_a_zip_that_expands_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(hand_ins, "MAX_EXPANDED_BYTES", 3_000_000)
    students, skipped = read(tmp_path, zipped({"a.json": journal("a"), "zeros": bytes(4_000_000)}))
    assert not students
    assert "expands to 4 MB" in skipped["all.zip"]
    assert "may expand to 3 MB" in skipped["all.zip"]
    inner = {f"{n}.zip": zipped({"p.json": journal(n) + b" " * 2_000_000}) for n in (1, 2)}
    students, skipped = read(tmp_path, zipped({**inner, "3.json": journal(3)}))
    assert students == ["1", "3"]
    assert list(skipped) == ["all.zip/2.zip"]


def test_too_deep_and_too_many_are_refused(tmp_path, monkeypatch):
    data = journal("deep")
    for _ in range(hand_ins.MAX_DEPTH + 1):
        data = zipped({"in.zip": data})
    assert "this one is deeper" in str(read(tmp_path, data)[1])
    monkeypatch.setattr(hand_ins, "MAX_FILES", 5)
    with pytest.raises(LabError, match="more than 5 files"):
        read(tmp_path, zipped({f"{n}.zip": zipped({"a": "", "b": ""}) for n in range(3)}))


def test_what_cannot_be_read_is_named_with_the_reason(tmp_path):
    locked = bytearray(zipped({"p.json": journal("locked")}))
    locked[locked.index(b"PK\1\2") + 8] |= 1
    os.mkfifo(tmp_path / "pipe.json")
    files = {
        "locked.zip": bytes(locked),
        "odd.zip": zipped({"p.json": journal("odd")}, zipfile.ZIP_BZIP2),
        "essay.docx": zipped({"word/document.xml": "<w/>"}),
    }
    students, skipped = read(tmp_path, zipped(files))
    assert not students
    assert {name: why.split(".")[0] for name, why in skipped.items()} == {
        "all.zip/essay.docx": "It is neither a journal nor a zip",
        "all.zip/locked.zip/p.json": "It is locked with a password",
        "all.zip/odd.zip/p.json": "It is compressed in an unusual way",
        "pipe.json": "It is a broken link, or not an ordinary file",
    }
