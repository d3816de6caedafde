"""A damaged stream ends in an error of ours, and an unknown operation is never skipped."""

import dataclasses
import random
import struct
from pathlib import Path

import pytest
from regions import compiled, example, payloads

import delegation_lab as lab
from delegation_lab import LabError
from delegation_lab.accuracy import lowered
from delegation_lab.ethos_u import stream, weights
from delegation_lab.ethos_u.errors import DamagedStream, Impossible, UnknownOperation

HEADER_BYTES = 32


@pytest.fixture(scope="module")
def region(split):
    return payloads(split)[0]


@pytest.fixture(scope="module")
def inputs(split):
    return example(split)[0]


def changed(commands, name, layout, at, value):
    """With a field of the first command of that name overwritten."""
    offset = next(command.offset for command in stream.read(commands, "")[1] if command.name == name)
    data = bytearray(commands)
    struct.pack_into(layout, data, HEADER_BYTES + offset + at, value)
    return bytes(data)


def running(region, commands, inputs):
    return dataclasses.replace(region, commands=commands).npu("region 3").run(inputs)


def test_a_cut_stream_is_called_cut(region, inputs):
    for length in range(HEADER_BYTES + 4, len(region.commands) - 4, 36):
        with pytest.raises(DamagedStream, match=r"In region 3, the command at 0x.*cut short"):
            running(region, region.commands[:length], inputs)


def test_an_address_outside_its_memory(region, inputs):
    with pytest.raises(DamagedStream, match=r"In region 3, the command at 0x.*of the scratch, outside its"):
        running(region, changed(region.commands, "SET_IFM_BASE0", "<I", 4, 2**31), inputs)


def test_a_shape_of_gigabytes(region, inputs):
    commands = region.commands
    for axis in ("HEIGHT", "WIDTH", "DEPTH"):
        commands = changed(commands, f"SET_OFM_{axis}_M1", "<H", 2, 0xFFFF)
    with pytest.raises(DamagedStream, match=r"In region 3, the command at 0x.*65536×65536×65536"):
        running(region, commands, inputs)


@pytest.mark.slow
@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u85-256"])
def test_any_changed_bytes_give_a_result_or_an_error_that_names_the_region(npu):
    report = lab.build(lab.models.small("softmax"), npu)
    region, inputs = compiled(report, lab.Target(npu)), example(report)[0]
    draw, refused = random.Random(0), 0
    for _ in range(100):
        part = draw.choice(["commands"] * 4 + ["constants"])
        data = bytearray(getattr(region, part))
        for _ in range(draw.randint(1, 4)):
            data[draw.randrange(len(data))] = draw.choice([0, 1, 0x80, 0xFF, draw.randrange(256)])
        try:
            dataclasses.replace(region, **{part: bytes(data)}).npu("region 3").run(inputs)
        except LabError as error:
            assert "In region 3, " in str(error)
            refused += 1
    assert 20 < refused < 100


def test_velas_weight_decoder_cannot_end_this_process():
    decoder, draw, refused = weights.StandardFormat(), random.Random(0), 0
    for _ in range(6):
        try:
            decoder.decode(draw.randbytes(16))
        except Impossible:
            refused += 1
    decoder.close()
    assert refused


def test_tosa_stands_in_for_an_unknown_operation_and_without_tosa_it_is_an_error(split, region):
    file, fed = Path(split.pte_path), lab.run(lab.models.small("lrn"))
    unknown = changed(region.commands, "OP_CONV", "<H", 0, 0x00F0)
    folder = Path(lab.build(lab.models.small("lrn")).pte_path).parent  # this test's own copy
    (folder / "model.pte").write_bytes(file.read_bytes().replace(region.commands, unknown))
    with lowered.of_build(split, folder) as program:
        assert (program(fed.inputs)[0] == fed.outputs[0]).all()
    (finding,) = program.host.findings
    assert (finding.id, finding.severity) == ("not-checked", "warning")
    assert "the opcode 0x00f0" in finding.message
    assert program.host.from_tosa == (1,)
    assert program.host.commands_match_tosa is None
    with pytest.raises(UnknownOperation, match="In region 1, .* the opcode 0x00f0"):
        lab.run(folder / "model.pte")


def test_commands_that_differ_from_their_tosa_are_reported(region):
    fed = lab.run(lab.models.small("lrn"))
    file = Path(fed.report.pte_path)
    file.write_bytes(
        file.read_bytes().replace(region.commands, changed(region.commands, "SET_OFM_ZERO_POINT", "<H", 2, 9))
    )
    with lowered.of_build(fed.report, file.parent) as program:
        program(fed.inputs)
    assert program.host.commands_match_tosa is False
    assert [finding.id for finding in program.host.findings] == ["commands-differ"]
