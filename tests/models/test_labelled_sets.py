"""Labelled sets as people keep them, and their classes. Nothing is built."""

import tracemalloc

import numpy as np
import pytest
from PIL import Image

from delegation_lab import LabError
from delegation_lab.core.results.evaluation import interval
from delegation_lab.core.results.program import Port
from delegation_lab.models.data import class_folders, classes, labelled_arrays, tensor_files
from delegation_lab.models.data.image_inputs import ImageInput
from delegation_lab.models.data.images import Preprocessing
from delegation_lab.models.data.labelled import LabelledSet, Takes
from delegation_lab.models.data.labels import Labels


def takes(*shape):
    return Takes([Port("float32", shape, ())], ("x",), None)


def scores(count):
    return Port("float32", (1, count), ())


@pytest.mark.parametrize("seed", range(24))
def test_any_npz_gives_its_own_rows_and_labels(seed, tmp_path):
    rng = np.random.default_rng(seed)
    count, shape = int(rng.integers(2, 9)), tuple(map(int, rng.integers(1, 5, rng.integers(1, 4))))
    x = rng.standard_normal((count, *shape)).astype(
        rng.choice(["<f4", ">f4", "<f8", "<f2"]), order=rng.choice(["C", "F"])
    )
    labels = rng.integers(0, 3, count)
    forms = [labels, labels[:, None], labels.astype(np.float32), np.eye(3)[labels], np.eye(3, dtype=bool)[labels]]
    stored = x[:, None] if seed % 3 == 0 else x
    (np.savez, np.savez_compressed)[seed % 2](tmp_path / "set.npz", Labels=forms[seed % 5], anything=stored)
    data = labelled_arrays.from_npz(tmp_path / "set.npz", takes(1, *shape))
    assert classes.as_indices(data)[0].tolist() == labels.tolist()
    assert np.array_equal(np.concatenate([sample.arrays[0] for sample in data.read()]), x.astype(np.float32))


def test_an_npz_is_never_read_whole(tmp_path):
    np.savez_compressed(tmp_path / "set.npz", x=np.zeros((1000, 10_000), np.float32), labels=np.zeros(1000, int))
    tracemalloc.start()
    assert sum(1 for _ in labelled_arrays.from_npz(tmp_path / "set.npz", takes(1, 10_000)).read()) == 1000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4_000_000


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.zeros((3, 4)), "y": np.zeros(3)}, "holds x, y, and needs .* `labels`"),
        ({"x": np.zeros((3, 4)), "labels": np.zeros(2)}, "3 in `x`, 2 in `labels`"),
        ({"x": np.zeros((0, 4)), "labels": np.zeros(0)}, "0 in `x`"),
        ({"x": np.zeros((3, 5)), "labels": np.zeros(3)}, "float64 5, but the program takes float32 1×4"),
        ({"x": np.zeros((3, 4), np.uint8), "labels": np.zeros(3)}, "holds uint8 4"),
        ({"x": np.zeros((3, 4)), "labels": np.array([0, -1, 2])}, "whole numbers from 0"),
        ({"x": np.zeros((3, 4)), "labels": np.array([0, 0.5, np.nan])}, "finite numbers"),
        ({"x": np.zeros((3, 4)), "labels": np.ones((3, 2))}, "one 1 among zeros"),
        ({"x": np.zeros((3, 4)), "labels": np.array([{}, {}, {}])}, "Python objects"),
    ],
)
def test_what_does_not_fit_is_named(arrays, message, tmp_path):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(LabError, match=message):
        classes.as_indices(labelled_arrays.from_npz(tmp_path / "set.npz", takes(1, 4)))


@pytest.mark.parametrize("seed", range(30))
def test_a_damaged_npz_is_a_clear_error(seed, tmp_path):
    rng, file = np.random.default_rng(seed), tmp_path / "set.npz"
    x = rng.standard_normal((5, 4)).astype(np.float32)
    np.savez_compressed(file, x=x, labels=np.arange(5))
    data = bytearray(file.read_bytes())
    data[rng.integers(len(data))] ^= 0xFF
    file.write_bytes(data[: len(data) - seed % 3 * 40])
    try:
        rows = [sample.arrays[0] for sample in labelled_arrays.from_npz(file, takes(1, 4)).read()]
    except LabError as error:
        assert "set.npz" in str(error)
    else:
        assert np.array_equal(np.concatenate(rows), x)


def test_a_folder_with_strays_and_a_damaged_image(tmp_path):
    for name in ("dog/1.PNG", "dog/more/2.jpg", "cat/1.png", ".ipynb_checkpoints/1.png", "cat/.hidden/2.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (9, 9)).save(tmp_path / name)
    (tmp_path / "notes").mkdir()
    for name in ("README.txt", "cat/Thumbs.db", "cat/._1.png", "cat/cut.jpg"):
        (tmp_path / name).write_text("no image")
    images = Takes([], (), ImageInput.of(Preprocessing((1, 3, 8, 8))))
    data = class_folders.read(tmp_path, images)
    assert data.class_names == ("cat", "dog")
    assert data.labels.tolist() == [0, 1, 0, 1]
    assert [sample.name for sample in data.read() if sample.damage] == ["cat/cut.jpg"]
    assert "2 files" in data.notes[0]
    assert "notes" in data.notes[1]
    with pytest.raises(LabError, match="not one image"):
        class_folders.read(tmp_path, takes(1, 4))
    assert not class_folders.read(tmp_path / "cat", images).has_labels


def test_linked_subfolders_are_followed_once(tmp_path):
    for name in ("set/a/1.npy", "set/b/1.npy", "elsewhere/2.npy"):
        (tmp_path / name).parent.mkdir(parents=True)
        np.save(tmp_path / name, np.zeros(4, np.float32))
    (tmp_path / "set/b/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/a/back").symlink_to(tmp_path / "set")
    names = [sample.name for sample in class_folders.read(tmp_path / "set", takes(1, 4)).read()]
    assert names == ["a/1.npy", "b/1.npy", "b/more/2.npy"]


def test_a_compressed_npz_is_measured_before_it_is_read(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "big.npz", x=np.zeros((1, 5_000_000), np.float32), labels=[0])
    monkeypatch.setenv("DELEGATION_LAB_MAX_MODEL_MB", "5")
    tracemalloc.start()
    with pytest.raises(LabError, match="20 MB, over the limit"):
        tensor_files.load(tmp_path / "big.npz", "input file")
    with pytest.raises(LabError, match="20 MB, over the limit"):
        labelled_arrays.from_npz(tmp_path / "big.npz", takes(1, 4))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000


def named(*names):
    return LabelledSet("set/", np.arange(len(names)), names, list)


@pytest.mark.parametrize(
    ("folders", "labels", "count", "indices", "note"),
    [
        (("Tabby_Cat", "dog"), Labels(("bird", "dog", "tabby cat")), 3, [2, 1], ""),
        (("a", "b"), None, 2, [0, 1], "ImageFolder does: `a` is 0, `b` is 1"),
        (("n01", "n02"), Labels(("crane", "crane"), ("n02", "n01")), 2, [1, 0], ""),
        (("10", "2"), Labels(tuple(sorted(map(str, range(11))))), 11, [2, 3], ""),
        (("3", "7"), None, 10, [3, 7], "own indices"),
        (("1", "2", "3"), None, 3, [0, 1, 2], "sorted order"),
        (("1", "2"), None, 2, [0, 1], "sorted order"),
    ],
)
def test_classes_go_by_name_or_else_by_order_with_a_note(folders, labels, count, indices, note):
    found = classes.match(named(*folders), [scores(count)], labels)
    assert found.labels.tolist() == indices
    assert bool(found.notes) == bool(note)
    assert note in "".join(found.notes)


@pytest.mark.parametrize(
    ("data", "output", "labels", "message"),
    [
        (named("a", "b"), scores(3), None, "has 2 classes, and the model has 3"),
        (named("cat", "dogs"), scores(2), Labels(("cat", "dog")), "no single name for `dogs`"),
        (named("0", "1"), scores(2), Labels(("cat", "dog")), "do not match"),
        (named("a", "b"), scores(2), Labels(("a", "b", "c")), "3 labels for 2 classes"),
        (named(*sorted(map(str, range(12)))), scores(12), None, "--labels FILE"),
        (named("2", "3"), scores(12), None, "--labels FILE"),
        (LabelledSet("set", np.array([1, 3]), (), list), scores(3), None, "go up to 3, but the model has 3"),
        (LabelledSet("set", np.array([[0, 1]]), (), list), scores(3), None, "rows of 2"),
        (named("a", "b"), Port("float32", (1, 2, 8, 8), ()), None, "give --metric mae"),
    ],
)
def test_classes_that_do_not_fit(data, output, labels, message):
    with pytest.raises(LabError, match=message):
        classes.match(data, [output], labels)


def test_the_scores_are_found_among_several_outputs():
    found = classes.match(named("a", "b"), [scores(64), scores(2), scores(5)], None)
    assert found.chosen([np.zeros(64), np.array([[0.0, 1.0]]), np.zeros(5)]) == 1
    assert "Output 2 of 3" in found.notes[0]
    index = classes.match(named("a", "b"), [Port("int64", (1,), ())], None)
    assert index.chosen([np.array([1])]) == 1


@pytest.mark.parametrize(
    ("right", "samples", "expected"), [(0, 10, (0, 0.2775)), (7, 7, (0.6457, 1)), (1, 2, (0.0945, 0.9055))]
)
def test_the_interval_is_wilsons(right, samples, expected):
    assert interval(right, samples) == pytest.approx(expected, abs=1e-4)
