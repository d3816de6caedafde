"""Commands that cannot be right are an error in a build, at a sweep's point and in `check`; and no others are."""

import dataclasses
import random
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from regions import payloads, tosa_of
from support import python, wired
from torch import nn

import delegation_lab as lab
from delegation_lab import models
from delegation_lab.core.errors import MachineError
from delegation_lab.core.results.findings import errors
from delegation_lab.ethos_u import stream
from delegation_lab.pte import command_findings
from delegation_lab.toolchain import vela

HEADER_BYTES = 32
SMALL_U55, U85 = "ethos-u55-64", "ethos-u85-256"


class Gate(nn.Module):
    def __init__(self, channels, activation):
        super().__init__()
        self.conv, self.activation = nn.Conv2d(3, channels, 1), activation

    def forward(self, x):
        return torch.cat([self.activation(self.conv(x)), x], 1)


def gate(channels=24, width=8, activation=torch.sigmoid):
    return models.custom(Gate(channels, activation), torch.randn(1, 3, 8, width))


def dense_block():
    return gate(activation=torch.relu)


def last_sigmoid():
    return models.custom(nn.Sequential(nn.Conv2d(3, 4, 1), nn.Sigmoid()), torch.randn(1, 3, 4, 4))


def kinds(findings):
    return [(finding.id, finding.severity) for finding in findings]


def overwritten(region, name, layout, at, value):
    """With a field of the first command of that name changed."""
    offset = next(command.offset for command in stream.read(region.commands, "")[1] if command.name == name)
    data = bytearray(region.commands)
    struct.pack_into(layout, data, HEADER_BYTES + offset + at, value)
    return dataclasses.replace(region, commands=bytes(data))


def judged(region, figures=None):
    return command_findings.of_payloads([region], "Shared_Sram", figures and [figures])


@pytest.fixture(scope="module")
def region(split):
    return payloads(split)[0]


CHANGES = {
    "of the scratch, outside its": ("SET_IFM_BASE0", "<I", 4, 2**31),
    "it writes bytes": ("SET_OFM_BASE0", "<I", 4, 2**31),
    "of the constants, outside its": ("SET_DMA0_SRC", "<I", 4, 2**31),
    "scales for fewer": ("SET_SCALE_LENGTH", "<I", 4, 16),
    "its weights are not those": ("OP_CONV", "<H", 0, 3),  # now it is depthwise
    "no command to stop": ("OP_STOP", "<H", 0, 1),  # now it is an interrupt
}


@pytest.mark.parametrize(("words", "change"), CHANGES.items())
def test_each_kind_of_fault_is_an_error(region, words, change):
    (finding,) = judged(overwritten(region, *change))
    assert kinds([finding]) == [("bad-commands", "error")]
    assert words in finding.message


def test_an_output_outside_the_scratch_is_an_error(region):
    moved = dataclasses.replace(region.outputs[0], address=region.scratch_bytes)
    assert kinds(judged(dataclasses.replace(region, outputs=(moved,)))) == [("bad-commands", "error")]


def test_an_unknown_operation_is_only_not_checked(region):
    """With its DMA unknown, the convolution's weights never arrive. That must not be blamed on the commands."""
    assert kinds(judged(overwritten(region, "OP_DMA_START", "<H", 0, 0x00F0))) == [("not-checked", "warning")]


def test_an_error_in_velas_log_is_enough(split, region):
    (finding,) = judged(region, dataclasses.replace(split.regions[0], vela_errors=("Error: no room",)))
    assert kinds([finding]) == [("bad-commands", "error")]
    assert "“Error: no room”" in finding.message


def test_a_decoder_that_cannot_start_says_nothing_of_the_commands(region, monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    with pytest.raises(MachineError, match="did not start"):
        judged(region)


@pytest.mark.slow
def test_any_changed_bytes_give_findings_and_never_raise(region):
    draw, refused = random.Random(0), 0
    for _ in range(40):
        data = bytearray(region.commands)
        for _ in range(draw.randint(1, 4)):
            data[draw.randrange(len(data))] = draw.choice([0, 1, 0x80, 0xFF, draw.randrange(256)])
        refused += bool(errors(judged(dataclasses.replace(region, commands=bytes(data)))))
    assert 5 < refused < 40


def test_a_region_is_read_even_if_its_commands_cannot_be_decoded(split, tmp_path):
    folder = vela.compile_region(tosa_of(split).read_bytes(), lab.Target(), tmp_path / "region")
    arrays = vela.read_output(folder)
    arrays["cmd_data"] = np.frombuffer(arrays["cmd_data"].tobytes()[:100], np.uint8)
    np.savez(folder / "output" / "out_vela.npz", **arrays)
    figures = vela.read_region(folder)
    assert figures.cycles == split.regions[0].cycles
    assert figures.constant_bytes_read is None


def test_check_reports_commands_that_cannot_be_decoded_and_needs_no_torch(split, region, tmp_path):
    endless = overwritten(region, *CHANGES["no command to stop"])
    (file := tmp_path / "a.pte").write_bytes(
        Path(split.pte_path).read_bytes().replace(region.commands, endless.commands)
    )
    code = f"import sys, delegation_lab as lab; print(*lab.check({str(file)!r}).findings, 'torch' in sys.modules)"
    printed = python("-c", code).stdout
    assert "Error (bad-commands): In region 1" in printed
    assert "damaged" not in printed
    assert printed.split()[-1] == "False"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "npu", "module", "words"),
    [
        (gate, U85, "conv (Conv2d)", "its weights are not those of a 24×1×1×3 layer"),
        (lambda: gate(16, 14), U85, "conv (Conv2d)", "it has 16 channels, and scales for fewer"),
        (dense_block, U85, "conv (Conv2d)", "its weights are not those of a 24×1×1×3 layer"),
        (last_sigmoid, SMALL_U55, "0 (Conv2d)", "of the tables, outside its 2,048 bytes"),
    ],
    ids=["weights", "scales", "relu", "table"],
)
def test_a_known_fault_of_velas_is_found_in_the_build_and_in_its_pte(make, npu, module, words):
    report = lab.build(make(), npu)
    (built,), (checked,) = errors(report.findings), errors(lab.check(report.pte_path).findings)
    assert (built.id, built.module) == ("bad-commands", module)
    assert checked.id == "bad-commands"
    for finding in (built, checked):
        assert words in finding.message
        assert "known fault in Vela" in finding.message
        assert ("unless the file has changed" in finding.message) == (finding is checked)


@pytest.mark.slow
def test_a_channel_of_zeros_is_not_taken_for_a_missing_one():
    pruned = nn.Conv2d(3, 8, 1)
    with torch.no_grad():
        pruned.weight[-1], pruned.bias[-1] = 0, 0
    assert not errors(lab.build(models.custom(pruned, torch.randn(1, 3, 4, 4))).findings)


@pytest.mark.slow
def test_each_point_of_a_sweep_is_judged_on_its_own_commands():
    small, large = lab.sweep(last_sigmoid(), [SMALL_U55, "ethos-u55-128"])
    assert kinds(errors(small.findings)) == [("bad-commands", "error")]
    assert "out of bounds" in small.regions[0].vela_errors[0]
    assert not errors(large.findings)


@pytest.mark.slow
def test_a_write_among_the_constants_is_as_grave_at_a_sweeps_point_as_in_a_build():
    constant = torch.randn(1, 8, 8, 8)
    model = wired(lambda m, x: m.b(m.a(x) + constant))
    targets = [lab.Target("ethos-u55-256", memory_mode=mode) for mode in ("Shared_Sram", "Sram_Only")]
    for target, point, severity in zip(targets, lab.sweep(model, targets), ("error", "warning"), strict=True):
        assert ("writes-constants", severity) in kinds(point.findings)
        assert point.findings == lab.build(model, target).findings


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "npu", "rule"),
    [(gate, U85, "table-input"), (dense_block, U85, "joined-clamp"), (last_sigmoid, SMALL_U55, "table-input")],
)
def test_repair_gets_round_a_known_fault(make, npu, rule):
    repaired = lab.repair(make(), npu)
    assert [rewrite.rule for rewrite in repaired.rewrites if rewrite.applied] == [rule]
    assert not errors(repaired.after.findings)
    assert lab.run(repaired.model, None, npu).commands_match_tosa is True
