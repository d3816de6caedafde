import dataclasses
import json
import re
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import calibrated, image, wired
from torch import nn

import delegation_lab as lab
from delegation_lab import models
from delegation_lab.core import places
from delegation_lab.core.results.program import Kernel
from delegation_lab.workflows import artifacts
from delegation_lab.workflows.bundle import corstone


@pytest.fixture
def bundle():
    return lab.fvp_bundle(lab.run(models.small("instance_norm")))


def test_a_bundle_holds_everything(bundle):
    run, readme = lab.run(models.small("instance_norm")), (bundle.folder / "README.md").read_text()
    assert (bundle.folder / "model.pte").read_bytes() == Path(run.report.pte_path).read_bytes()
    assert np.array_equal(np.fromfile(bundle.folder / "input-0.bin", "<f4"), run.inputs[0].ravel())
    assert np.array_equal(np.fromfile(bundle.folder / "expected-0.bin", "<f4"), run.outputs[0].ravel())
    memory = json.loads((bundle.folder / "bundle.json").read_text())["memory_bytes"]
    assert memory["npu_scratch"] == run.report.sram_needed_kib * 1024
    assert memory["input_files"] == 3 * 16 * 16 * 4
    assert readme.startswith("# Hand-off")
    assert readme.count("(not run)") == 3
    assert "num_macs=256" in readme
    assert "venv" in readme.split("install_executorch.sh --minimal --optional")[0]
    assert re.search(r"--select_ops_list=(\S+)", readme)[1].split(",") == [
        "aten::_native_batch_norm_legit.no_stats_out",
        "cortex_m::dequantize_per_tensor.out",
        "cortex_m::quantize_per_tensor.out",
    ]
    for script in re.findall(r"```sh\n(.*?)```", readme, re.DOTALL):
        assert subprocess.run(["bash", "-n"], input=script, text=True).returncode == 0


def test_the_fvp_options_are_those_that_the_pinned_executorch_uses(bundle):
    reference = places.package_file("executorch", "backends/arm/test/runner_utils.py").read_text()
    options = re.findall(r"-C ([\w.-]+)=", (bundle.folder / "README.md").read_text())
    assert len(options) > 8
    assert all(f"{option}=" in reference for option in options)


def test_a_missing_kernel_comes_first():
    bundle = lab.fvp_bundle(lab.run(models.small("lrn"), allow="missing-kernel"))
    for text in (repr(bundle), (bundle.folder / "README.md").read_text()):
        assert "will not run" in text.splitlines()[0]
        assert "aten.avg_pool3d.out" in text.splitlines()[0]


def test_comparing_raw_output(bundle, command, tmp_path):
    expected, output = np.fromfile(bundle.folder / "expected-0.bin", "<f4"), tmp_path / "out-0.bin"
    for values, status in [
        (expected, 0),
        (expected + 1e-4, 0),
        (expected[::-1], 3),
        (expected * 2, 3),
        (expected * np.nan, 3),
    ]:
        values.tofile(output)
        assert command("compare-output", bundle.folder, output)[0] == status
    expected[:-1].tofile(output)
    status, _, err = command("compare-output", bundle.folder, output)
    assert status == 1
    assert "has 8,188 bytes" in err
    assert "8,192 bytes" in err


@pytest.mark.slow
def test_each_output_is_compared_with_its_own_file(command):
    bundle = lab.fvp_bundle(lab.run(wired(lambda m, x, y: (m.a(x), m.a(y).argmax(1)), image(), image())))
    assert "-i input-0.bin -i input-1.bin" in (bundle.folder / "README.md").read_text()
    assert command("compare-output", bundle.folder, bundle.folder / "expected-1.bin")[0] == 0
    assert command("compare-output", bundle.folder, bundle.folder / "expected-1.bin", "--index", 2)[0] == 1


def test_a_download_has_the_whole_build(split):
    folder = Path(split.pte_path).parent
    with zipfile.ZipFile(artifacts.zip_folder(folder)) as files:
        assert {f"{folder.name}/model.pte", f"{folder.name}/region_2/region.tosa"} <= set(files.namelist())


@pytest.mark.slow
def test_a_channels_last_output_is_compared_as_the_runner_writes_it(command, tmp_path):
    model = wired(lambda m, x: F.mish(m.a(x)).contiguous(memory_format=torch.channels_last))
    run = lab.run(model, fp32=True)
    bundle = lab.fvp_bundle(run)
    assert run.report.outputs[0].dim_order == (0, 2, 3, 1)
    for values, status in ((run.outputs[0].transpose(0, 2, 3, 1), 0), (run.outputs[0], 3)):
        (tmp_path / "out-0.bin").write_bytes(values.tobytes())
        assert command("compare-output", bundle.folder, tmp_path / "out-0.bin")[0] == status


@pytest.mark.slow
def test_comparing_output_names_the_top_classes(command):
    network = nn.Sequential(nn.Conv2d(3, 6, 8), nn.Flatten())
    run = lab.run(calibrated(network, (image(),), labels=[f"class {n}" for n in "abcdef"], name="[a](b) <i>"))
    folder = lab.fvp_bundle(run).folder
    out = command("compare-output", folder, folder / "expected-0.bin")[1]
    assert re.findall("class [a-f]", out) == [label.label for label in run.top5 for _ in ("runner", "expected")]
    assert "\\[a](b) \\<i>" in (folder / "README.md").read_text()


def test_what_the_runner_cannot_be_built_for_is_said_first(baseline):
    def problems(**settings):
        (point,) = lab.sweep(models.mobilenet_v2(weights="seeded"), [lab.Target(**settings)])
        return " ".join(finding.message for finding in corstone.obstacles(point))

    assert "1,510,176 bytes of fast scratch here, and the runner has 393,216" in problems(memory_mode="Dedicated_Sram")
    assert problems(memory_mode="Dedicated_Sram_384KB") == problems() == ""
    wide = baseline.with_source(regions=(dataclasses.replace(baseline.regions[0], scratch_bytes=5 << 20),))
    assert "has 4,194,304" in next(corstone.obstacles(wide)).message
    bundle = lab.fvp_bundle(lab.run(models.small(), None, lab.Target(system_config="Ethos_U85_SYS_Flash_High")))
    for text in (repr(bundle), (bundle.folder / "README.md").read_text()):
        assert "cannot be built" in text.splitlines()[0]
        assert "Note" in text
        assert "FVP_Corstone" not in text
    assert problems(memory_mode="Dedicated_Sram_512KB") == problems(memory_mode="Dedicated_Sram_256KB") == ""
    assert "does not configure" in problems(system_config="Ethos_U85_SYS_DRAM_Low")


def test_the_runner_is_told_of_primitive_operators_too(split):
    report = dataclasses.replace(split, kernels=(Kernel("aten.sym_size.int", "runtime"), Kernel("aten.gone.out", None)))
    assert corstone.runner_settings(report, 0, 0).operators == "aten::sym_size.int"
