"""Listing and running a finished program, and feeding any run from files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support import image, wired

import delegation_lab as lab
from delegation_lab import LabError, models, views
from delegation_lab.views import runs


@pytest.fixture
def program(split, tmp_path):
    return Path(shutil.copy(split.pte_path, tmp_path / "Their Model.PTE"))


def test_commands_name_modules_only_beside_their_report(split, program, command):
    named, bare = (
        json.loads(command("commands", path, "--json")[1]) for path in (Path(split.pte_path).parent, program)
    )
    assert [row | {"module": None} for row in named] == bare
    assert {row["region"] for row in bare} == {1, 2}
    first, second = (row for row in named if row["kind"] == "convolution")
    assert (first["module"], second["module"]) == ("conv1 (Conv2d)", "conv2 (Conv2d)")
    assert (second["output"], second["transposed_to"], second["window"]) == ([16, 16, 8], [8, 16, 16], [3, 3])
    assert second["weights"]["bytes"] > 8 * 8 * 9 / 2
    assert "holds no names" in command("commands", program)[1]
    assert set(views.commands(split, module="conv1").frame["module"]) == {"conv1 (Conv2d)"}
    with pytest.raises(LabError, match="Did you mean `conv1`"):
        views.commands(split, module="cnv1")


def test_a_split_program_runs_from_its_file_as_from_its_model(program, command, tmp_path):
    run = lab.run(models.small("lrn"))
    assert run.commands_match_tosa is True
    assert "ran from Vela's commands" in runs.where_it_ran(run)
    np.save(tmp_path / "x.npy", run.inputs[0])
    status, out, _ = command(
        "run", program, "--input", tmp_path / "x.npy", "--save-outputs", tmp_path / "y.npz", "--json"
    )
    result = json.loads(out)
    assert status == 3
    assert np.array_equal(np.load(tmp_path / "y.npz")["output_0"], run.outputs[0])
    assert [result[key] for key in ("cosine_vs_int8", "cosine_vs_fp32", "commands_match_tosa")] == [None] * 3
    assert result["verdict"] == "fail"  # for its missing kernel
    assert "--preprocess imagenet" in command("run", program, "--image", "coffee")[2]
    photo = ("--image", "coffee", "--preprocess", "imagenet", "--html", tmp_path / "r.html")
    assert "mean 0.485 0.456 0.406" in command("run", program, *photo)[1]
    assert "mean 0.485 0.456 0.406" in (tmp_path / "r.html").read_text()


@pytest.mark.slow
def test_a_sound_program_has_no_verdict_and_lists_its_top_indices(command):
    model = wired(lambda m, x: m.a(x).mean((2, 3)), mean=0.5, std=0.25)
    run = lab.run(model, "cat", int8_io=True)
    bare = lab.run(run.report.pte_path, "cat", mean=0.5, std=0.25)
    assert bare.verdict is None
    assert np.array_equal(bare.outputs[0], run.outputs[0])
    assert bare.top5[0].label == str(run.outputs[0].argmax())
    assert "Top indices" in views.agreement(bare).html
    status, _, error = command("run", run.report.pte_path, "--target", "ethos-u55-32")
    assert status == 1
    assert "--target needs the model's source" in error


@pytest.mark.slow
def test_a_model_takes_its_tensors_from_any_kind_of_file(tmp_path):
    model, x, y = wired(lambda m, x, y: m.a(x) + m.a(y).relu(), image(), image()), image(), image()
    np.savez(tmp_path / "both.npz", x.numpy(), y.double().numpy())
    torch.save([x, y], tmp_path / "both.PT")
    expected = lab.run(model, (x, y)).outputs[0]
    for name in ("both.npz", "both.PT"):
        assert np.array_equal(lab.run(model, tmp_path / name).outputs[0], expected)
    with pytest.raises(LabError, match="would be lost"):
        lab.run(model, tmp_path / "both.npz", save_outputs=tmp_path / "both.npz")


WRONG = {
    "count": [np.zeros((1, 3, 16, 16), np.float32)] * 2,
    "shape": [np.zeros((1, 16, 16, 3), np.float32)],
    "type": [np.zeros((1, 3, 16, 16), np.uint8)],
}


@pytest.mark.parametrize("arrays", WRONG.values(), ids=WRONG)
def test_wrong_tensors_are_told_what_the_program_takes(arrays, program, tmp_path):
    np.savez(tmp_path / "x.npz", *arrays)
    for subject in (program, models.small("lrn")):
        with pytest.raises(LabError, match="the program takes float32 1×3×16×16"):
            lab.run(subject, tmp_path / "x.npz")
