"""A stale answer is the worst fault: whatever affects a result has to change its key."""

import dataclasses
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image
from support import image, python
from torch import nn

import delegation_lab as lab
from delegation_lab import LabError, Target, models
from delegation_lab.core import places, vela_ini
from delegation_lab.core.options import BuildOptions
from delegation_lab.core.progress import silent
from delegation_lab.core.request import Request
from delegation_lab.workflows import cache, keys
from delegation_lab.workflows.job import Job

KEY = "a" * 64


def key(model, target=None, fp32=False):
    return Job(model._recipe(), Request.of({}, fp32), True, silent).provenance("build", target or Target()).key


def define_in_a_cell(body):
    scope = {"nn": nn, "torch": torch}
    exec(f"class Net(nn.Module):\n def forward(self, x): return {body}", scope)
    return scope["Net"]()


@pytest.mark.slow
def test_a_redefined_module_is_rebuilt(empty_cache):
    x = image()
    bodies = ["x.relu()", "x.relu()", "x.relu().sort().values"]
    reports = [lab.build(models.custom(define_in_a_cell(body), (x,))) for body in bodies]
    assert [report.cached for report in reports] == [False, True, False]
    assert [len(report.cpu_ops) for report in reports] == [0, 0, 1]


@pytest.mark.slow
def test_a_weight_changed_in_place_is_rebuilt(empty_cache):
    layer = nn.Conv2d(3, 4, 1)
    model = models.custom(layer, (image(),))
    first = lab.build(model)
    layer.weight.data[0, 0] += 1
    second = lab.build(model)
    assert not second.cached
    assert Path(first.pte_path).read_bytes() != Path(second.pte_path).read_bytes()
    assert layer.training, "building must not change the user's module"


@pytest.mark.slow
def test_another_photo_or_another_target_of_the_family_calibrates_nothing(empty_cache):
    def calibrations(work, *arguments, **options):
        stages = []
        work(models.small(), *arguments, progress=stages.append, **options)
        return sum("Calibrating" in stage for stage in stages)

    assert [calibrations(lab.run, photo) for photo in ("cat", "coffee")] == [1, 0]
    assert [calibrations(lab.build, npu) for npu in ("ethos-u85-128", "ethos-u55-128")] == [0, 1]
    assert calibrations(lab.run, use_cache=False) == 1


def test_a_new_option_or_target_setting_cannot_be_left_out_of_the_key():
    for base in (BuildOptions, Target):
        grown = dataclasses.make_dataclass("Grown", [("new", int, 0)], bases=(base,), frozen=True)
        assert keys.key(grown(new=1)) != keys.key(grown(new=2))


def test_every_part_of_an_own_model_is_in_the_key():
    x, conv = image(), nn.Conv2d(3, 3, 1)
    bodies = ["x * 2", "x * 2.0000001", "x * torch.tensor([2.0])", "x * torch.tensor([3.0])"]
    found = [key(models.custom(define_in_a_cell(body), (x,))) for body in bodies]
    found += [key(models.custom(conv, (given,))) for given in (x, x + 1, x[:, :, :4])]
    found += [key(models.custom(conv, (x,), calibration=data)) for data in ([x, x], [x, -x], [-x, x])]
    found += [key(models.custom(nn.Sequential(conv), (x,)))]
    found += [key(models.mobilenet_v2(insert=define_in_a_cell(body), weights="seeded")) for body in bodies]
    assert len(set(found)) == len(found)


def test_every_part_of_a_recipe_is_in_the_key(tmp_path, monkeypatch):
    def seeded(**options):
        return models.mobilenet_v2(weights="seeded", **options)

    found = [key(seeded()), key(seeded(lrn=True)), key(seeded(num_calib=5)), key(seeded(), fp32=True)]
    found += [key(models.mobilenet_v2(weights="pretrained")), key(models.resnet18(weights="seeded"))]
    found += [key(models.small("elu")), key(models.small("elu", "last"))]
    chips = [Target("ethos-u85-128"), Target(system_config="Ethos_U85_SYS_DRAM_Low"), Target(memory_mode="Sram_Only")]
    found += [key(seeded(), chip) for chip in chips]
    for shade in (0, 1):
        Image.new("L", (8, 8), shade).save(tmp_path / "photo.png")
        (tmp_path / "weights.pth").write_bytes(bytes([shade]))
        found += [key(seeded(calibration=tmp_path)), key(models.mobilenet_v2(weights=tmp_path / "weights.pth"))]
    for tool in keys.TOOLS:
        monkeypatch.setitem(keys.versions(), tool, "99")
        found.append(key(seeded()))
    assert len(set(found)) == len(found)
    assert key(seeded()) == found[-1]


def test_editing_velas_configuration_changes_the_key(tmp_path, monkeypatch):
    before, copy = key(models.small()), Path(shutil.copy(vela_ini.stock_path(), tmp_path))
    monkeypatch.setattr(vela_ini, "stock_path", lambda: copy)
    assert key(models.small()) == before
    copy.write_text(copy.read_text().replace("core_clock=1e9", "core_clock=2e9"))
    assert key(models.small()) != before


@pytest.mark.parametrize(
    "file", ["models/builtin/networks.py", "toolchain/lower.py", "workflows/job.py", "pte/costs/fitted.json"]
)
def test_editing_the_helpers_changes_the_key_and_asks_for_a_restart(tmp_path, file):
    shutil.copytree(places.PACKAGE, tmp_path / "delegation_lab")
    show = "from delegation_lab.workflows import keys; print(keys.key())"
    edit = f"; open('delegation_lab/{file}', 'a').write('#'); keys.key()"
    before = python("-c", show + edit, cwd=tmp_path)
    assert "Restart the kernel" in before.stderr
    assert len({before.stdout, python("-c", show, cwd=tmp_path).stdout, ""}) == 3


def test_the_key_covers_new_code_at_any_depth_but_not_wording_or_an_editors_copies(tmp_path, monkeypatch):
    monkeypatch.setattr(keys, "PACKAGE", tmp_path)
    counted = ["top.py", "toolchain/a/b/deep.py", "new_package/module.py"]
    for name in [*counted, "lessons/lrn.py", "views/a/b.py", "toolchain/.ipynb_checkpoints/lower-checkpoint.py"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert set(keys._source_digests()) == set(counted)


def test_a_hit_and_its_views_need_no_torch(variant):
    script = (
        "import sys, delegation_lab as lab\n"
        "report = lab.build(lab.models.mobilenet_v2(lrn=True, weights='seeded'))\n"
        "lab.save_html(report); lab.reveal(lab.predict(lab.lessons.LRN), report, report)\n"
        "assert report.cached and not {'torch', 'executorch.exir'} & set(sys.modules)"
    )
    done = python("-c", script)
    assert done.returncode == 0, done.stderr
    assert "from the cache" in done.stderr, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["model.pte", "parts.json", "manifest.json", "region_1/region.tosa"])
def test_a_damaged_entry_is_rebuilt(empty_cache, victim):
    first = lab.build(models.small())
    file = empty_cache / "entries" / first.provenance.key / victim
    file.write_bytes(file.read_bytes()[:-9])
    second = lab.build(models.small())
    assert not second.cached
    assert second.regions == first.regions


@pytest.mark.slow
def test_edited_artifacts_do_not_reach_the_cache(split):
    pte = Path(lab.build(models.small("lrn")).pte_path)
    pte.write_bytes(b"oops")
    (notes := pte.with_name("notes.txt")).write_text("mine")
    again = lab.build(models.small("lrn"))
    assert again.cached
    assert Path(again.pte_path).read_bytes() == Path(split.pte_path).read_bytes()
    assert (pte.read_bytes(), notes.read_text()) == (b"oops", "mine")


@pytest.mark.slow
def test_two_processes_build_one_entry_once(empty_cache):
    script = "import delegation_lab as lab; print(lab.build(lab.models.small()).to_json())"
    both = [subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (json.loads(process.communicate(timeout=600)[0]) for process in both)
    assert {first["cached"], second["cached"]} == {True, False}
    assert first["regions"] == second["regions"]


@pytest.mark.slow
def test_no_cache_neither_reads_nor_writes(empty_cache):
    assert not lab.build(models.small(), use_cache=False).cached
    assert not empty_cache.exists()
    lab.build(models.small())
    assert not lab.build(models.small(), use_cache=False).cached


def store(name, size=400_000):
    with cache.entry(name * 64, lambda folder: (folder / "data").write_bytes(bytes(size)), silent) as (_, hit):
        return hit


def test_the_least_recently_used_entry_goes_first(empty_cache, monkeypatch, command):
    monkeypatch.setenv("DELEGATION_LAB_CACHE_MB", "1")
    for age, name in enumerate("ab"):
        store(name)
        os.utime(empty_cache / "entries" / (name * 64), (age, age))
    assert store("a")
    assert not store("c")
    assert {folder.name[0] for folder in cache.sizes()} == {"a", "c"}
    (mine := empty_cache / "entries" / "mine.txt").write_text("not an entry")
    assert command("cache", "clear")[0] == 0
    assert not cache.sizes()
    assert mine.exists()


def test_an_entry_larger_than_the_limit_is_still_returned(empty_cache, monkeypatch):
    monkeypatch.setenv("DELEGATION_LAB_CACHE_MB", "1")
    assert [store("a", 2_000_000), store("b", 2_000_000), store("b")] == [False, False, True]
    assert [folder.name[0] for folder in cache.sizes()] == ["b"]


def test_an_entry_in_use_survives_clearing(empty_cache):
    with cache.entry(KEY, lambda folder: (folder / "data").write_text("x"), silent) as (folder, _):
        assert "in use" in python("-m", "delegation_lab", "cache", "clear").stdout
        assert (folder / "data").exists()


def test_a_shared_cache_is_read_but_never_written(empty_cache, tmp_path, monkeypatch):
    store("a"), store("b")
    (empty_cache / "entries" / ("b" * 64) / "data").write_text("damaged")
    before = {path: path.stat().st_mtime_ns for path in empty_cache.rglob("*")}
    monkeypatch.setenv("DELEGATION_LAB_SHARED_CACHE", str(empty_cache))
    monkeypatch.setenv("DELEGATION_LAB_CACHE", str(tmp_path / "own"))
    assert [store("a"), store("b"), store("c"), store("c")] == [True, False, False, True]
    assert {folder.name[0] for folder in cache.sizes()} == {"b", "c"}
    cache.shrink(0)
    assert before == {path: path.stat().st_mtime_ns for path in empty_cache.rglob("*")}


def test_an_unusable_cache_names_the_setting(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("DELEGATION_LAB_CACHE", str(tmp_path / "file"))
    with pytest.raises(LabError, match="Set DELEGATION_LAB_CACHE"):
        store("a")
