import errno
import os
import signal
import sys
from collections import namedtuple

import numpy as np
import pytest
import torch
from support import image, wired, write_model_file
from torch import nn

import delegation_lab as lab
from delegation_lab import LabError, models
from delegation_lab.core import process
from delegation_lab.workflows import cache


@pytest.mark.slow
def test_a_pt2_file_with_a_dynamic_batch(tmp_path):
    network = nn.Sequential(nn.Conv2d(3, 8, 3), nn.LocalResponseNorm(3), nn.Conv2d(8, 4, 1)).eval()
    program = torch.export.export(network, (torch.randn(2, 3, 8, 8),), dynamic_shapes=({0: torch.export.Dim.AUTO},))
    torch.export.save(program, tmp_path / "net.pt2")
    run = lab.run(models.from_file((tmp_path / "net.pt2").rename(tmp_path / "mon réseau.PT2")))
    assert run.report.delegate_call_sites == 2
    assert run.cosine_vs_int8 >= 0.999
    assert run.report.cpu_ops[0].module == "1 (LocalResponseNorm)"


def test_calibration_tensors_in_any_container(tmp_path):
    layer, samples = nn.Conv2d(3, 4, 1), torch.randn(5, 3, 8, 8)
    np.save(tmp_path / "a.npy", samples.double().numpy())
    np.savez(tmp_path / "b.npz", samples.numpy())
    torch.save(samples, tmp_path / "c.pt")
    forms = [samples, [(x[None],) for x in samples], iter(samples), *tmp_path.glob("[abc].*")]
    found = [models.custom(layer, (image(),), calibration=form)._recipe().calibration for form in forms]
    assert len(found) == 6
    assert len({data.identity for data in found}) == 1
    assert found[0].description == "5 samples of your own"


def test_images_calibrate_an_own_model(tmp_path):
    from PIL import Image

    Image.new("RGB", (20, 30), (51, 51, 51)).save(tmp_path / "grey.png")
    data = models.custom(nn.Conv2d(1, 4, 1), torch.randn(2, 1, 8, 6), calibration=tmp_path, mean=0, std=1)
    ((sample,),) = data._recipe().calibration.load()
    assert sample.shape == (2, 1, 8, 6)
    assert np.allclose(sample, 0.2)


def huge():
    with torch.device("meta"):
        return models.custom(nn.Linear(20_000, 20_000), (torch.empty(1, 1, device="cpu").zero_(),))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: wired(lambda m, x: x if x.sum() > 0 else -x), "Export.*failed.*torch.where"),
        (
            lambda: wired(lambda m, x: m.b(x)),
            r"Export failed.*`b` \(Conv2d, test_own_models.py line \d+\) takes 8 channels.*nn.Conv2d\(3, 8, ",
        ),
        (lambda: wired(lambda m, x: sys.exit(2)), "Export.*failed.*SystemExit"),
        (lambda: wired(lambda m, x: x[x > 0]), "size depends on the data"),
        (lambda: wired(lambda m, x: x.repeat(100, 100, 10, 10)), "largest tensor.*over the limit"),
        (lambda: wired(lambda m, x: None), r"forward\(\) of Wired \(support.py line \d+\) returned nothing"),
        (lambda: wired(lambda m, x: namedtuple("P", "a")(x)), "such as a namedtuple"),
        (
            lambda: wired(lambda m, x: x.view(5, -1)),
            r"`forward` \(Wired, test_own_models.py line \d+\) was given 1×3×8×8",
        ),
        (lambda: wired(lambda m, x: tuple(m.a(x).max(1))), r"`max`.* test_own_models.py line \d+. Use `x.amax"),
        (
            lambda: models.custom(nn.Sequential(nn.ReLU(), nn.Flatten(), nn.Linear(392, 10)), (image(),)),
            r"`2` \(Linear\) takes 392 features, but was given 192. Change it to `nn.Linear\(192, 10\)`",
        ),
        (huge, "1,600 MB, over the limit of 300 MB"),
        (lambda: nn.ReLU(), r"models.custom\(module, example_inputs\)"),
        (lambda: models.custom(nn.ReLU, (image(),)), "Call the class"),
        (lambda: models.custom(nn.ReLU(), ()), "hold no tensor"),
        (lambda: wired(lambda m, x: x, calibration=[]), "no samples"),
        (lambda: wired(lambda m, x, k: x * k, image(), 2, calibration=[(image(), 3)]), "3 where export fixed 2"),
        (lambda: wired(lambda m, x: x, calibration=[image(), torch.ones(3)]), "sample 2 is float32 3, but"),
        (lambda: wired(lambda m, x: x, calibration=[image() / 0]), "NaN or infinity"),
        (lambda: wired(lambda m, x: x, torch.ones(1, 5), calibration="."), "Give calibration tensors"),
    ],
)
def test_a_bad_model_names_the_cause_and_leaves_no_trace(model, message, empty_cache):
    streams = sys.stdout, sys.stderr
    with pytest.raises(LabError, match=message):
        lab.build(model())
    assert (sys.stdout, sys.stderr) == streams
    assert not list(empty_cache.glob("entries/*/*.pt[e2]"))


def test_the_size_limit_follows_a_hubs_memory_cap(monkeypatch):
    monkeypatch.setenv("MEM_LIMIT", "2000000000")
    with pytest.raises(LabError, match="over the limit of 130 MB"):
        lab.build(huge())


def test_bad_model_files(tmp_path):
    (tmp_path / "broken.py").write_text("def make(:")
    (tmp_path / "short.py").write_text("def make(): return 1")
    (tmp_path / "junk.pt2").write_text("junk")
    cases = {
        "broken.py:make": "SyntaxError",
        "short.py:make": r"Return \(module, example_inputs\)",
        "short.py:other": "no function `other`",
        "short.py": "give `short.py:make`",
        "junk.pt2": "Save it again with torch.export.save",
        "gone.py:make": "does not exist",
    }
    for source, message in cases.items():
        with pytest.raises(LabError, match=message):
            models.from_file(tmp_path / source)


def test_a_model_file_is_the_same_model_each_time(tmp_path):
    first, second = (models.from_file(write_model_file(tmp_path))._recipe() for _ in range(2))
    assert (first.identity, first.calibration.identity) == (second.identity, second.calibration.identity)


@pytest.mark.slow
def test_an_interrupt_while_lowering_loses_nothing(empty_cache, monkeypatch):
    from delegation_lab.toolchain import vela

    earlier, streams, real = lab.build(models.small()), (sys.stdout, sys.stderr), vela.compile_region

    def interrupted(*arguments):
        real(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(vela, "compile_region", interrupted)
        lab.build(models.small("lrn"))
    built = [folder.name for folder in cache.sizes() if (folder / "model.pte").exists()]
    assert (sys.stdout, sys.stderr) == streams
    assert built == [earlier.provenance.key]
    assert all((folder / "manifest.json").exists() for folder in cache.sizes())
    assert lab.build(models.small("lrn")).delegate_call_sites == 2


def test_an_interrupt_waits_for_an_import_to_end():
    finished = []
    with pytest.raises(KeyboardInterrupt), process.importing():
        os.kill(os.getpid(), signal.SIGINT)
        finished.append(True)
    assert finished


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_float_types_are_refused_at_once_with_the_conversion(dtype):
    with pytest.raises(LabError, match=rf"weight of the model is {dtype}.*model\.float\(\)"):
        models.custom(nn.Conv2d(3, 4, 1).to(dtype), (image().to(dtype),))
    with pytest.raises(LabError, match=rf"example input is {dtype}.*\.float\(\)"):
        models.custom(nn.Conv2d(3, 4, 1), (image().to(dtype),))


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_torchscript_is_refused_at_once():
    with pytest.raises(LabError, match="Give the nn.Module that was scripted"):
        models.custom(torch.jit.trace(nn.Conv2d(3, 4, 1), image()), (image(),))


@pytest.mark.slow
def test_keywords_are_told_from_an_input_that_is_a_dict():
    assert models.custom(nn.Conv2d(3, 4, 1), {"input": image()}).keywords
    model = wired(lambda net, batch: net.a(batch["image"]), {"image": image()})
    assert lab.run(model).cosine_vs_int8 > 0.999


@pytest.mark.parametrize(
    "where", ["toolchain.converted.torch.export.save", "toolchain.vela.keep_files", "toolchain.vela.compile_region"]
)
@pytest.mark.slow
def test_a_full_disk_is_not_blamed_on_the_model(where, empty_cache, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(f"delegation_lab.{where}", full)
    with pytest.raises(LabError, match="The disk is full.*not at fault") as caught:
        lab.build(models.small())
    assert "layer" not in str(caught.value)


@pytest.mark.slow
def test_an_embedding_is_named_and_no_setting_is_blamed():
    network = nn.Sequential(nn.Embedding(10, 8), nn.Linear(8, 4))
    report = lab.build(models.custom(network, torch.randint(0, 10, (1, 5))), "ethos-u55-128")
    assert {op.module for op in report.cpu_ops} == {"0 (Embedding)"}
    assert "Outside this target" not in lab.views.reasons(report).html


@pytest.mark.slow
def test_a_line_that_moves_is_not_reported_from_the_cache(tmp_path):
    text = "import torch\nclass N(torch.nn.Module):\n def forward(self, x): return x.sort()[0]\n"
    for blank in (0, 2):
        (tmp_path / "m.py").write_text("\n" * blank + text + "def make(): return N(), torch.randn(4)")
        assert lab.build(models.from_file(f"{tmp_path}/m.py:make")).cpu_ops[0].line == f"m.py line {3 + blank}"
