"""Programs as other people build and keep them."""

import dataclasses
import random
from pathlib import Path

import pytest
import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from regions import payloads
from torch import nn

import delegation_lab as lab
from delegation_lab import LabError, models
from delegation_lab.core.options import BuildOptions
from delegation_lab.pte import containers, interfaces
from delegation_lab.pte.program import Slot
from delegation_lab.toolchain import internals, quantize


def plain(path, sizes=(8,), flags=(), system="Ethos_U85_SYS_DRAM_Mid", mode="Shared_Sram", **config):
    """Built with ExecuTorch's own calls, with a method for each size."""
    methods = {}
    for size in sizes:
        x = (torch.randn(1, 3, size, size),)
        program = torch.export.export(nn.Sequential(nn.Conv2d(3, 8, 3), nn.Conv2d(8, 3, 1)), x)
        methods[f"of_{size}"] = quantize.exported(
            quantize.quantize(program, [x], lab.Target(), BuildOptions()).module, program
        )
    spec = EthosUCompileSpec("ethos-u85-256", system_config=system, memory_mode=mode, extra_flags=list(flags))
    edge = to_edge_transform_and_lower(
        methods, partitioner=[EthosUPartitioner(spec)], compile_config=internals.edge_config()
    )
    path.write_bytes(edge.to_executorch(ExecutorchBackendConfig(**config)).buffer)
    return path


def ids(result):
    return [finding.id for finding in result.findings]


@pytest.mark.slow
def test_every_method_is_checked_and_memory_is_the_largest(tmp_path):
    found = lab.check(plain(tmp_path / "two.pte", sizes=(8, 40)))
    assert found.findings == ()
    assert {region.method for region in found.regions} == {"of_8", "of_40"}
    assert (
        found.scratch_bytes == max(region.scratch_bytes for region in found.regions) > 3 * 40 * 40 < found.planned_bytes
    )


BUILDS = {
    "device-refuses": {"flags": ["--separate-io-regions", "--cop-format=COP2"]},
    "fast-scratch": {"mode": "Dedicated_Sram_384KB"},
    "bus-width": {"system": "Ethos_U55_High_End_Embedded"},
}


@pytest.mark.slow
@pytest.mark.parametrize(("finding", "options"), BUILDS.items())
def test_what_a_device_would_refuse_or_was_not_planned_for(finding, options, tmp_path):
    found = lab.check(plain(tmp_path / "a.pte", **options))
    assert ids(found) == [finding]
    assert bool(found.fast_scratch_bytes) == (finding == "fast-scratch")


@pytest.mark.slow
def test_a_payload_is_refused_exactly_when_it_is_off_its_boundary(tmp_path):
    for file in (plain(tmp_path / "a.pte"), plain(tmp_path / "b.pte", sizes=(8, 10), segment_alignment=4)):
        is_off = bool(file.read_bytes().index(b"vela_bin_stream") % 16)
        assert ("device-refuses" in ids(lab.check(file))) == is_off == (file.name == "b.pte")


def test_a_float_on_a_port_of_four_bytes(split):
    region = payloads(split)[1]
    (port,) = region.outputs
    region = dataclasses.replace(region, inputs=(), outputs=(dataclasses.replace(port, width=4),))
    for dtype, refused in (("int32", 0), ("float32", 1)):
        assert len(list(interfaces.mismatches(1, [Slot(dtype, (port.elements,), (0,))], region, None))) == refused


@pytest.mark.slow
def test_external_constants_need_their_file(tmp_path):
    edge = to_edge_transform_and_lower(torch.export.export(nn.Linear(4, 4), (torch.randn(1, 4),)))
    (file := tmp_path / "a.pte").write_bytes(
        edge.to_executorch(ExecutorchBackendConfig(external_constants=True)).buffer
    )
    assert "needs its .ptd" in str(lab.check(file).findings)
    with pytest.raises(LabError, match="needs its .ptd"):
        lab.run(file)


def test_a_bundled_program(split, tmp_path):
    from executorch.devtools.bundled_program import schema, serialize

    bundled = schema.BundledProgram(version=2, method_test_suites=[], program=Path(split.pte_path).read_bytes())
    data = serialize.convert_to_flatbuffer(serialize.serialize_from_bundled_program_to_json(bundled))
    (file := tmp_path / "a.bpte").write_bytes(data)
    assert lab.check(file).regions == lab.check(split.pte_path).regions
    file.write_bytes(data[: len(data) // 2])
    with pytest.raises(LabError, match="cut short"):
        lab.check(file)


@pytest.mark.parametrize("seed", range(6))
def test_a_program_in_a_c_array_however_it_is_written(seed, split, tmp_path, command):
    draw, data = random.Random(seed), Path(split.pte_path).read_bytes()
    spell = draw.choice(["{:#04x}".format, "0X{:02X}u".format, str, lambda byte: str(byte - 256 * (byte > 127))])
    gaps = [", ", ",", ",\n", ", /* {1, 2} */ ", ", // }\n"]
    body = "".join(spell(byte) + draw.choice(gaps) for byte in data)
    text = f"#include <stdint.h>\nint shape[] = {{1, 3}};\n__attribute__((aligned(16))) char pte[] = {{\n{body}}};\n"
    file = tmp_path / f"model_pte{draw.choice(['.h', '.C', '.cpp'])}"
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert containers.program_in(file) == data
    assert command("commands", file)[0] == 0


def test_a_pointer_and_a_cut_file_are_called_what_they_are(tmp_path):
    (file := tmp_path / "a.pte").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n")
    with pytest.raises(LabError, match="Git LFS pointer.*git lfs pull"):
        lab.check(file)
    data = Path(lab.build(models.small(), fp32=True).pte_path).read_bytes()
    for length in (0, 5, 20, len(data) // 2, len(data) - 1):
        file.write_bytes(data[:length])
        with pytest.raises(LabError, match="cut short"):
            lab.check(file)
