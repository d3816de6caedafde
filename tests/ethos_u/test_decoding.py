"""The decoder, against the listing that Vela prints while it compiles."""

import re

import pytest
from regions import compiled, payloads, tosa_of
from support import python

import delegation_lab as lab
from delegation_lab import models
from delegation_lab.ethos_u import stream
from delegation_lab.ethos_u.operations import Computation

COMMAND = re.compile(r"^0x([0-9a-f]{6}): .*? - NPU_(\w+) +\d+(.*)$")
HEADING = re.compile(r"^// (\w+) .*?size=(\d+),(\d+) stride=(\d+),(\d+).*? OFM Block=\[([\d, ]+)\]")


@pytest.mark.slow
@pytest.mark.parametrize("npu", ["ethos-u55-128", "ethos-u65-512", "ethos-u85-256"])
def test_every_command_reads_as_in_velas_listing(npu, tmp_path):
    target = lab.Target(npu)
    report = lab.build(models.small("softmax"), target)
    (tmp_path / "board.ini").write_text(target.sections)
    flags = [*target.vela_flags(tmp_path / "board.ini"), "--output-format=raw", "--verbose-register-command-stream"]
    lines = python("-m", "ethosu.vela", *flags, tosa_of(report), cwd=tmp_path).stdout.splitlines()
    (region,) = payloads(report)
    chip, commands = stream.read(region.commands, "region 1")
    listed = [match.groups() for match in map(COMMAND.match, lines) if match]
    assert str(chip) == npu
    assert len(listed) > 200
    assert [(int(offset, 16), name) for offset, name, _ in listed] == [(c.offset, c.name) for c in commands]

    compared = 0
    for (*_, text), command in zip(listed, commands, strict=True):
        theirs = {name: int(value, 0) for name, value in re.findall(r"(\w+) = (0x[0-9a-f]+|\d+)\b", text)}
        if command.name == "SET_OP_SCALAR":  # the listing is one off for a negative value, beside the right word
            continue
        if list(command.fields) == ["value"] and len(theirs) == 1:
            theirs = {"value": theirs.popitem()[1]}
        for name in theirs.keys() & command.fields.keys():
            assert command.fields[name] == theirs[name], (command, text)
            compared += 1
    assert compared > 200

    headings = [match.groups() for match in map(HEADING.match, lines) if match]
    operations = [op for op in region.decoded("region 1").operations if isinstance(op, Computation)]
    windows = [(op.window.size, op.window.stride, op.output.block) for op in operations if op.kind == "convolution"]
    assert len(windows) >= 2
    assert windows == [
        ((int(height), int(width)), (int(down), int(across)), tuple(map(int, block.split(",")))[-3:])
        for kind, width, height, across, down, block in headings
        if kind == "Conv2D"
    ]


def test_a_region_compiled_by_vela_alone_is_the_one_in_the_program(split):
    assert compiled(split, lab.Target()) == payloads(split)[0]
