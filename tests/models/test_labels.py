"""Labels, in the forms that people keep them in."""

import json
import random

import pytest

from delegation_lab import LabError
from delegation_lab.models.data import labels


@pytest.mark.parametrize("seed", range(20))
def test_every_form_gives_the_same_names(seed, tmp_path):
    rng = random.Random(seed)
    words = ["red", "tabby cat", "élan", "[UNK]", "30 km/h", "_silence_", "a: b", "李"]
    names = sorted(map(str, range(12))) if seed % 2 else rng.sample(words, rng.randint(2, len(words)))
    pairs = rng.sample(list(enumerate(names)), len(names))
    forms = [
        "\n".join(names) + "\n\n",
        *("\n".join(f"{index}{gap}{name}" for index, name in pairs) for gap in (" ", "\t", ": ", ",")),
        json.dumps(names),
        json.dumps(dict(pairs)),
        json.dumps({index: [f"n{index:08}", name] for index, name in pairs}, indent=1),
        json.dumps({name: index for index, name in pairs}),
    ]
    for text in forms:
        file = tmp_path / rng.choice(["labels.txt", "coco.NAMES", "labels"])
        file.write_text(text, encoding=rng.choice(["utf-8", "utf-8-sig"]), newline=rng.choice(["\n", "\r\n"]))
        assert labels.from_file(file).names == tuple(names), text


@pytest.mark.parametrize(
    ("text", "message"),
    [("1 cat\n2 dog", "not from 0 to 1"), ("cat\n\ndog", "line 2"), ("", "empty"), ("{0: 'cat'}", "not valid JSON")],
)
def test_what_is_ambiguous_is_refused(text, message, tmp_path):
    (tmp_path / "labels.txt").write_text(text)
    with pytest.raises(LabError, match=message):
        labels.from_file(tmp_path / "labels.txt")


def test_names_that_all_start_with_a_number_stay_whole(tmp_path):
    (tmp_path / "signs.txt").write_text("30 km/h\n50 km/h")
    assert labels.from_file(tmp_path / "signs.txt").names == ("30 km/h", "50 km/h")
