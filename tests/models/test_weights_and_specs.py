import copy
import dataclasses
import functools
import http.server
import json
import os
import random
import threading
from pathlib import Path

import pytest
import safetensors.torch
import torch
import torchvision
from support import python

import delegation_lab as lab
from delegation_lab import LabError, models
from delegation_lab.models.builtin import networks, weights

SPEC = {
    "name": "mobilenetv2",
    "weights": "poids é/weights.PTH",
    "labels": "labels.json",
    "task": "ignored",
    "input": {
        "shape": [1, 3, 64, 64],
        "preprocessing": {"resize": 72, "center_crop": 64, "mean": [0.5, 0.5, 0.5], "std": [0.2, 0.2, 0.2]},
    },
}


@pytest.fixture(scope="module")
def state():
    with networks.seeded():
        return torchvision.models.mobilenet_v2(num_classes=6).state_dict()


@pytest.fixture
def spec(tmp_path, state):
    (tmp_path / "poids é").mkdir()
    torch.save(state, tmp_path / SPEC["weights"])
    (tmp_path / "labels.json").write_text(json.dumps(list("abcdef")))
    (tmp_path / "model_spec.json").write_text(json.dumps(SPEC))
    return tmp_path / "model_spec.json"


@pytest.fixture
def no_hub(tmp_path):
    """An environment whose hub is an empty web server on loopback."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        yield {
            **os.environ,
            "HF_ENDPOINT": f"http://127.0.0.1:{web.server_port}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
        }
        web.shutdown()


def test_a_failed_download_is_an_error_that_names_the_way_on(no_hub):
    done = python("-m", "delegation_lab", "lower", "--no-cache", env=no_hub)
    assert (done.returncode, done.stdout) == (1, "")
    assert "could not be downloaded" in done.stderr
    assert "--weights seeded" in done.stderr


@pytest.mark.slow
def test_a_download_with_another_checksum_is_refused():
    with pytest.raises(LabError, match="checksum"):
        dataclasses.replace(weights.PRETRAINED["mobilenet_v2"], sha256="0" * 64).fetch()


@pytest.mark.large
def test_the_trained_mobilenet_knows_a_cat_and_a_coffee():
    for photo, label, probability in (("cat", "Egyptian cat", 0.40), ("coffee", "espresso", 0.92)):  # as timm
        run = lab.run(models.mobilenet_v2(), photo)
        fp32 = run.outcome.top5["fp32"][0]
        assert (fp32.label, round(fp32.probability, 2)) == (label, probability)
        assert (run.top5[0].label, run.verdict) == (label, "pass")


def test_weights_as_people_save_them(tmp_path, state):
    torch.save({"epoch": 3, "state_dict": {f"module.{k}": v for k, v in state.items()}}, tmp_path / "a.ckpt")
    safetensors.torch.save_file(state, tmp_path / "b.SAFETENSORS")
    torch.save({f"_orig_mod.{k}": v for k, v in state.items()}, tmp_path / "compiled.pt")
    torch.save({"state_dict": {f"model._orig_mod.{k}": v for k, v in state.items()}}, tmp_path / "lightning.ckpt")
    for name in ("a.ckpt", "b.SAFETENSORS", "compiled.pt", "lightning.ckpt"):
        read = networks.read_state_dict((tmp_path / name).read_bytes(), tmp_path / name)
        loaded = networks.classifier("mobilenet_v2", read, torch.nn.Identity())
        assert torch.equal(loaded.classifier[1].weight, state["classifier.1.weight"])
    with pytest.raises(LabError, match="does not hold weights for torchvision's resnet18"):
        lab.build(models.resnet18(weights=tmp_path / "a.ckpt"))


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_weights_file_cannot_run_code(tmp_path):
    torch.save({"w": Touch(tmp_path / "ran")}, tmp_path / "code.pth")
    (tmp_path / "junk.pth").write_bytes(b"not weights")
    for name in ("code.pth", "junk.pth"):
        with pytest.raises(LabError, match="damaged, or holds more than tensors"):
            lab.build(models.mobilenet_v2(weights=tmp_path / name))
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
def test_a_spec_builds_and_runs_with_its_own_labels(spec, command):
    status, out, _ = command("run", "--spec", spec, "--insert-lrn", "--fp32", "--json")
    result = json.loads(out)
    assert status == 3
    assert result["steps"][-1]["inputs"][0]["tensor"]["shape"] == [1, 6]
    assert {entry["label"] for entry in result["top5"]} < set("abcdef")
    assert len(result["top5"]) == 5
    assert "lrn (LocalResponseNorm)" in {op["module"] for op in result["cpu_ops"]}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spec_saved_on_windows_reads_the_same(spec, encoding):
    clean = models.from_spec(spec)
    windows = {**SPEC, "name": "MobileNet_V2", "weights": SPEC["weights"].replace("/", "\\")}
    spec.write_text(json.dumps(windows, indent=2, ensure_ascii=False), encoding=encoding, newline="\r\n")
    assert models.from_spec(spec) == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"mobilenetv2"', '"vgg"', "Unknown model name.*mobilenetv2"),
        ('"resize": 72, ', "", "missing required field `resize`"),
        ('"resize": 72', '"resize": 32', "smaller than `center_crop`"),
        ("[1, 3, 64, 64]", "[1, 64, 64, 3]", "`input.shape` is"),
        ("[0.2, 0.2, 0.2]", "[0.2, 0, 0.2]", "`std` above zero"),
        ("weights.PTH", "gone.pth", "gone.pth` does not exist"),
        ('"task"', "task", "not valid JSON.*line 1"),
    ],
)
def test_a_bad_spec_names_the_cause(spec, old, new, message):
    spec.write_text(json.dumps(SPEC).replace(old, new))
    with pytest.raises(LabError, match=message):
        models.from_spec(spec)


def test_labels_must_match_the_weights(spec):
    spec.with_name("labels.json").write_text('["only one"]')
    with pytest.raises(LabError, match="1 labels, but the weights have 6 classes"):
        lab.run(models.from_spec(spec), fp32=True)


def test_any_mangled_spec_is_a_model_or_a_plain_error(spec):
    rng, errors = random.Random(3), 0
    for _ in range(300):
        data = copy.deepcopy(SPEC)
        parent = rng.choice([data, data["input"], data["input"]["preprocessing"]])
        parent[rng.choice(list(parent))] = rng.choice(
            [None, "", "\0", -1, 1e99, True, [], [0], {}, ["x"] * 3, "x" * 999]
        )
        spec.write_text(json.dumps(data))
        try:
            assert models.from_spec(spec).preprocessing.shape == (1, 3, 64, 64)
        except LabError:
            errors += 1
    assert errors > 200
