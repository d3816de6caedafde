"""Models and files in the forms that people really have."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from support import Wired, image, said, wired
from torch import nn
from torch.nn.utils import parametrizations, prune

import delegation_lab as lab
from delegation_lab import LabError, models, views
from delegation_lab.core.results.program import Port
from delegation_lab.models import exporting
from delegation_lab.models.data import images, labelled_arrays
from delegation_lab.models.data.labelled import Takes

U55 = "ethos-u55-128"
ARMS_FILE = "import torch\nModelUnderTest = torch.nn.Conv2d(1, 4, 3)\nModelInputs = (torch.rand(1, 1, 8, 8),)\n"
CACHED_ARENA = """
[System_Config.Tcm]
core_clock=400e6
axi0_port=Sram
axi1_port=Dram
Sram_clock_scale=1.0
Dram_clock_scale=0.75
[Memory_Mode.Cached]
const_mem_area=Axi1
arena_mem_area=Axi1
cache_mem_area=Axi0
"""


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "wrap",
    [
        nn.utils.weight_norm,
        nn.utils.spectral_norm,
        parametrizations.weight_norm,
        lambda layer: prune.l1_unstructured(layer, "weight", 0.5),
        lambda layer: prune.l1_unstructured(prune.l1_unstructured(layer, "weight", 0.3), "weight", 0.3),
        lambda layer: prune.l1_unstructured(nn.utils.weight_norm(layer), "weight_v", 0.5),
    ],
)
def test_computed_weights_become_plain_ones_in_the_copy_alone(wrap):
    network, x = nn.Sequential(wrap(nn.Conv1d(4, 8, 3))).eval(), torch.randn(1, 4, 9)
    names, expected = list(network.state_dict()), network(x)
    plain = exporting.for_inference(network)
    assert sorted(plain.state_dict()) == ["0.bias", "0.weight"]
    torch.testing.assert_close(plain(x), expected)
    assert list(network.state_dict()) == names
    torch.testing.assert_close(network(x), expected)


@pytest.mark.parametrize("name", ["", ":ModelUnderTest"])
def test_a_file_for_arms_compiler_script(name, tmp_path):
    (tmp_path / "net.py").write_text(ARMS_FILE)
    assert models.from_file(f"{tmp_path}/net.py{name}").inputs[0].shape == (1, 1, 8, 8)
    (tmp_path / "net.py").write_text(ARMS_FILE.replace("ModelInputs", "other"))
    with pytest.raises(LabError, match="no example inputs.*ModelInputs"):
        models.from_file(f"{tmp_path}/net.py{name}")


def test_a_folder_of_samples_calibrates(tmp_path):
    samples = torch.arange(4.0).view(4, 1, 1, 1, 1).expand(4, 1, 3, 8, 8).clone()
    (tmp_path / "deep/er").mkdir(parents=True)
    torch.save(samples[0].clone(), tmp_path / "0.pt")
    torch.save((samples[1].clone(),), tmp_path / "deep/1.PTH")
    np.save(tmp_path / "deep/er/2.npy", samples[2, 0])
    np.savez(tmp_path / "3.npz", x=samples[3])
    (tmp_path / "README.txt").write_text("stray")
    model = wired(lambda m, x: m.a(x), calibration=tmp_path)
    assert sorted(float(x.mean()) for (x,) in model._recipe().calibration.load()) == [0, 1, 2, 3]
    np.save(tmp_path / "labels.npy", np.arange(4))
    with pytest.raises(LabError, match="labels.npy"):
        model._recipe()


@pytest.mark.parametrize(
    ("data", "grey"), [(b"P5 1 1 255 \x80", 128), (b"P5 1 1 1023 \x02\x00", 128), (b"P6 1 1 255 \x40\x40\x40", 64)]
)
def test_a_netpbm_image_is_scaled_by_its_own_white(data, grey, tmp_path):
    (tmp_path / "a.pgm").write_bytes(data)
    assert images.open_image(tmp_path / "a.pgm").getpixel((0, 0)) == (grey,) * 3


def test_a_folder_of_ppm_files_calibrates(tmp_path):
    Image.new("RGB", (8, 8), "red").save(tmp_path / "a.PPM")
    model = wired(lambda m, x: m.a(x), calibration=tmp_path, mean=0, std=1)
    assert model._recipe().calibration.description.startswith("1 images")


def test_labels_may_be_bytes_in_utf_8(tmp_path):
    takes = Takes([Port("float32", (1, 2), ())], ["x"], None)
    np.savez(tmp_path / "set.npz", x=np.zeros((2, 2)), labels=np.array(["café".encode(), "猫".encode()]))
    assert labelled_arrays.from_npz(tmp_path / "set.npz", takes).class_names == ("café", "猫")
    np.savez(tmp_path / "set.npz", x=np.zeros((1, 2)), labels=np.array(["café".encode("latin-1")]))
    with pytest.raises(LabError, match="bytes in UTF-8"):
        labelled_arrays.from_npz(tmp_path / "set.npz", takes)


def test_a_missing_batch_axis_is_not_blamed_on_a_layer():
    network = nn.Sequential(nn.Conv2d(1, 4, 3), nn.Flatten(), nn.Linear(144, 2))
    with pytest.raises(LabError, match="has no batch axis"):
        models.custom(network, torch.rand(1, 8, 8))._recipe()


@pytest.mark.slow
def test_a_u55s_arena_behind_a_cache_counts_as_sram(tmp_path):
    (tmp_path / "board.ini").write_text(CACHED_ARENA)
    run = lab.run(wired(lambda m, x: m.b(m.a(x))), None, "ethos-u55-256", vela_ini=tmp_path / "board.ini")
    report = run.report
    assert run.verdict == "pass"
    assert report.sram_needed_kib == pytest.approx((report.scratch_bytes + report.fast_scratch_bytes) / 1024, abs=0.05)
    readme = (lab.fvp_bundle(run).folder / "README.md").read_text()
    assert "-DNPU_REGIONCFG_1=0" in readme
    assert "A U55 writes only through its first bus" in readme
    (tmp_path / "board.ini").write_text(CACHED_ARENA.replace("Dram", "OffChipFlash"))
    with pytest.raises(LabError, match="read-only flash"):
        lab.Target("ethos-u55-256", vela_ini=tmp_path / "board.ini")


@pytest.mark.slow
def test_a_spectrogram_fails_with_advice_and_is_repaired():
    def spectrogram(m, audio):
        return m.a(torch.stft(audio, 4, 2, center=False, return_complex=True).abs().view(1, 3, 4, 4))

    model = wired(spectrogram, torch.randn(1, 34))
    run = lab.run(model, None, U55)
    assert run.verdict == "fail"
    assert "Cut the model after this transform" in said(run, "missing-kernel")
    assert lab.run(lab.repair(model, U55).model, None, U55).verdict == "pass"


@pytest.mark.slow
def test_a_layer_that_works_in_place_gets_every_line_to_paste():
    report = lab.build(models.custom(nn.Sequential(nn.Conv2d(3, 4, 1), nn.Mish(inplace=True)), image()), U55)
    assert [advice.use.startswith("To use it") for advice in report.advice] == [True, True]


@pytest.mark.slow
def test_a_loss_in_a_function_has_its_name_and_line():
    network = Wired(lambda m, x: F.log_softmax(30 * m.a(x), 1))
    study = lab.study_layers(models.custom(network, image()))
    assert study.worst.function == "log_softmax"
    assert "test_as_people_have_them.py line" in views.layer_errors(study).html


def test_a_labelled_set_serves_for_calibration(tmp_path):
    np.savez(tmp_path / "set.npz", x=np.full((3, 4), 7, np.float32), Labels=np.arange(3))
    model = models.custom(nn.Linear(4, 2), torch.zeros(1, 4), calibration=tmp_path / "set.npz")
    assert [sample[0].tolist() for sample in model._recipe().calibration.load()] == [[[7.0] * 4]] * 3
