"""Reading and judging a .pte that somebody else built, or that is damaged."""

import json
import random
import struct
from pathlib import Path

import numpy as np
import plain_recipe
import pytest
import torch
from executorch.backends.arm import arm_vela
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge, to_edge_transform_and_lower
from support import DATA, image, python
from torch import nn

import delegation_lab as lab
from delegation_lab import LabError, Report, views
from delegation_lab.pte import payload, program


@pytest.fixture
def pte(split):
    return Path(split.pte_path).read_bytes()


def test_check_tells_what_the_build_told_without_torch(split, tmp_path):
    (copy := tmp_path / "Mon modèle.PTE").write_bytes(Path(split.pte_path).read_bytes())
    script = "import sys; from delegation_lab.cli import main; sys.exit(main() + 10 * ('torch' in sys.modules))"
    done = python("-c", script, "check", copy, "--json")
    found = json.loads(done.stdout)
    assert done.returncode == 3
    assert [(f["id"], f["module"]) for f in found["findings"]] == [("missing-kernel", None)]
    assert (found["target"], found["memory_mode"], found["delegate_call_sites"]) == ("ethos-u85-256", "Shared_Sram", 2)
    assert [r["scratch_bytes"] for r in found["regions"]] == [r.scratch_bytes for r in split.regions]
    assert found["planned_bytes"] == split.planned_bytes
    assert "Without the source" in found["unknown"]
    assert found["inputs"][0]["shape"] == [1, 3, 16, 16]


def test_a_healthy_program_passes(command):
    status, out, _ = command("check", lab.build(lab.models.small()).pte_path)
    assert status == 0
    assert out.startswith("Findings: none")
    assert "ethos-u85-256" in out
    assert "Without the source" in out


@pytest.mark.slow
def test_delegates_in_segments_as_executorch_packs_them_by_default(monkeypatch):
    network, inputs = nn.Conv2d(3, 4, 1), (image(),)
    inline = plain_recipe.to_pte(network, inputs, [inputs], plain_recipe.compile_spec())
    monkeypatch.setattr(plain_recipe, "ExecutorchBackendConfig", lambda **_: None)
    apart = plain_recipe.to_pte(network, inputs, [inputs], plain_recipe.compile_spec())
    assert apart != inline
    assert program.read(apart).calls == program.read(inline).calls


def test_a_program_with_dynamic_shapes_and_two_methods(tmp_path):
    sizes = ({0: torch.export.Dim("batch", max=8)},)
    exported = torch.export.export(nn.Sequential(nn.Flatten(0), nn.Tanh()), (torch.ones(2, 3),), dynamic_shapes=sizes)
    (tmp_path / "a.pte").write_bytes(to_edge({"forward": exported, "other": exported}).to_executorch().buffer)
    found = lab.check(tmp_path / "a.pte")
    assert {(f.id, f.severity) for f in found.findings} == {("no-region", "warning"), ("not-checked", "warning")}


@pytest.mark.slow
def test_files_that_are_not_for_an_ethos_u(pte, tmp_path, command):
    exported = torch.export.export(nn.Conv2d(3, 4, 1), (image(),))
    other = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()]).to_executorch().buffer
    files = {
        b"": "is empty",
        b"some text, at length" * 9: "not an ExecuTorch program",
        pte[: len(pte) // 2]: "damaged or cut short",
        other: "built for Xnnpack",
    }
    files |= {
        pte.replace(b"ET12", b"ET11"): "another version",
        pte.replace(b"cmd_data", b"cmd_dat?"): "region 1 is damaged",
    }
    for data, message in files.items():
        (tmp_path / "a.pte").write_bytes(data)
        status, out, err = command("check", tmp_path / "a.pte")
        assert (status, out) == (1, "")
        assert message in err
    with (tmp_path / "a.pte").open("wb") as file:
        file.truncate(501_000_000)
    assert "over the limit of 500 MB" in command("check", tmp_path / "a.pte")[2]


def mangled(data, rng):
    at = rng.randrange(len(data))
    word = rng.choice([rng.randbytes(rng.randint(1, 4)), b"\xff\xff\xff\x7f", b"\xff" * 4, bytes(4)])
    return rng.choice([data[:at], data[:at] + word + data[at + len(word) :], data[:at] + word + data[at:]])


def test_any_damage_to_a_payload_gives_a_payload_or_a_plain_error(pte):
    whole = next(call.delegate.payload for call in program.read(pte).calls if call.delegate)
    rng, errors = random.Random(6), 0
    for _ in range(3000):
        try:
            found = payload.read(mangled(whole, rng))
            assert all(port.elements >= 0 and port.width >= 0 for port in found.inputs + found.outputs)
        except LabError:
            errors += 1
    assert 1000 < errors < 3000


def test_the_payload_reader_reads_what_executorch_packs():
    rng = np.random.default_rng(7)
    for _ in range(100):
        blocks, wanted = {"vela_bin_stream": b"", "cmd_data": rng.bytes(rng.integers(50))}, {}
        blocks |= {"weight_data": rng.bytes(rng.integers(50)), "scratch_size": struct.pack("<I", 9)}
        for side in ("input", "output"):
            count = rng.integers(5)
            shapes, widths = rng.integers(1, 9, (count, 6)), rng.choice([1, 2, 4], count)
            data = {"shape": shapes, "elem_size": widths, "offset": widths, "region": widths}
            blocks[f"{side}s"] = arm_vela.vela_bin_pack_io(side, {f"{side}_{key}": x for key, x in data.items()})
            wanted[side] = tuple(map(payload.RegionTensor, shapes.prod(1), widths, widths, widths))
        packed = b"".join(
            struct.pack("<16sI12x", name.encode(), len(block)) + block + bytes(-len(block) % 16)
            for name, block in (blocks | {"vela_end_stream": b""}).items()
        )
        contents = blocks["cmd_data"], blocks["weight_data"]
        assert payload.read(packed) == payload.Payload(*contents, 9, wanted["input"], wanted["output"])


def test_any_damage_to_a_program_gives_a_program_or_a_plain_error(pte):
    rng, errors = random.Random(8), 0
    for _ in range(400):
        try:
            found = program.read(mangled(pte, rng))
        except LabError:
            errors += 1
            continue
        arguments = [index for call in found.calls for index in call.args]
        assert all(0 <= index < len(found.values) for index in arguments)
        for index in arguments:
            program.resolved(found.values, index)  # raises if a list points outside the values
    assert 150 < errors < 400


def test_an_older_report_is_not_called_fine(command):
    report = Report.load(DATA / "report-v1.json")
    assert report.findings is None
    assert json.loads(report.to_json())["findings"] is None
    assert all("not checked" in view(report).html for view in (views.summary, views.findings, views.runtime))
