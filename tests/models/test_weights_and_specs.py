import copy
import dataclasses
import functools
import hashlib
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
def server(tmp_path, monkeypatch):
    """A web server on loopback, standing in for torchvision's."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{web.server_port}"
        source = dataclasses.replace(weights.PRETRAINED["mobilenet_v2"], url=f"{url}/weights.pth")
        monkeypatch.setitem(weights.PRETRAINED, "mobilenet_v2", source)
        monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
        yield url
        web.shutdown()


def test_the_pinned_mobilenet_weights_are_torchvisions():
    source = weights.PRETRAINED["mobilenet_v2"]
    assert source.url == torchvision.models.MobileNet_V2_Weights.IMAGENET1K_V1.url
    assert source.url.endswith(f"-{source.sha256}.pth")


def test_a_download_is_verified_and_kept(server, tmp_path):
    (tmp_path / "weights.pth").write_bytes(b"contents")
    with pytest.raises(LabError, match="checksum"):
        weights.PRETRAINED["mobilenet_v2"].fetch()
    source = dataclasses.replace(weights.PRETRAINED["mobilenet_v2"], sha256=hashlib.sha256(b"contents").hexdigest())
    path = source.fetch()
    (tmp_path / "weights.pth").unlink()
    assert source.fetch() == path and path.read_bytes() == b"contents"


def test_a_failed_download_falls_back_only_for_auto(server, baseline):
    report = lab.build(models.mobilenet_v2())
    assert report.provenance.untrained and "could not be downloaded" in report.provenance.notes[0]
    assert report.provenance.key == baseline.provenance.key
    assert "untrained" in lab.views.summary(report).html and "untrained" in lab.save_html(report).read_text()
    with pytest.raises(LabError, match="could not be downloaded.*`seeded`"):
        lab.build(models.mobilenet_v2(weights="pretrained"))


def test_an_absent_hub_model_is_a_plain_error(server, tmp_path):
    env = {**os.environ, "HF_ENDPOINT": server, "HF_HUB_CACHE": str(tmp_path / "hub")}
    done = python("-m", "delegation_lab", "lower", "resnet18", "--weights", "pretrained", "--no-cache", env=env)
    assert done.returncode == 1 and "could not be downloaded" in done.stderr and "Traceback" not in done.stderr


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
    assert status == 0 and result["steps"][-1]["inputs"][0]["tensor"]["shape"] == [1, 6]
    assert {entry["label"] for entry in result["top5"]} < set("abcdef") and len(result["top5"]) == 5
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
