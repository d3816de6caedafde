"""Vela's commands give what its TOSA gives, bit for bit; and the comparison can fail."""

import dataclasses
import random

import pytest
import torch
import torch.nn.functional as F
from regions import compiled, example, payloads
from support import image, wired
from torch import nn

import delegation_lab as lab
from delegation_lab import LabError, models
from delegation_lab.core.targets import NPUS, OPTIMISE
from delegation_lab.ethos_u import weights
from delegation_lab.ethos_u.copies import is_plain_copy
from delegation_lab.ethos_u.operations import CONSTANTS, Convolution, Scaling

FAMILIES = ("u55", "u65", "u85")
MODES = ("Shared_Sram", "Sram_Only", "Dedicated_Sram_384KB", "Dedicated_Sram_256KB", "Dedicated_Sram_512KB")


class Added(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def drawn(seed):
    """A small network of layers that every family takes."""
    draw, channels, layers = random.Random(seed), 5, []
    torch.manual_seed(seed)
    for _ in range(3):
        width, size = draw.choice([3, 8, 17, 40, 70]), (draw.randint(1, 5), draw.randint(1, 9))
        spacing = draw.choice([{}, {"stride": (draw.randint(1, 2), draw.randint(1, 3))}, {"dilation": 2}])
        layers.append(nn.Conv2d(channels, width, size, padding=(size[0] - 1, size[1] - 1), **spacing))
        depthwise = Added(nn.Conv2d(width, width, 3, padding=1, groups=width))
        layers.append(draw.choice([depthwise, depthwise, nn.MaxPool2d(3, 1, 1), nn.AvgPool2d(2, 1)]))
        layers.append(draw.choice([nn.ReLU, nn.Sigmoid, nn.Tanh, nn.Identity])())
        channels = width
    return models.custom(nn.Sequential(*layers), torch.randn(1, 5, draw.randint(12, 24), draw.randint(12, 24)))


def targets(family, seed):
    """Each size, with the memory modes and the aims dealt out among them."""
    modes = MODES[:2] if family == "u55" else (*MODES, "Dedicated_Sram")
    npus = [npu for npu in NPUS if family in npu]
    return [
        lab.Target(
            npus[n % len(npus)], memory_mode=modes[(n + seed) % len(modes)], optimise=OPTIMISE[(n + seed) // 2 % 2]
        )
        for n in range(max(len(npus), len(modes)))
    ]


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("seed", "activations"), [(0, "int8"), (1, "int8"), (3, "int16")])
def test_a_drawn_network_on_every_target(family, seed, activations):
    # Vela refuses most drawn networks at 16 bits, except for a U85.
    model = models.small("sigmoid") if activations == "int16" and family != "u85" else drawn(seed)
    report = lab.build(model, f"ethos-{family}-256", activations=activations)
    inputs, expected = example(report, seed)
    assert len(report.regions) == 1
    assert len(set(expected[0])) > 8
    for target in targets(family, seed):
        assert compiled(report, target).npu("region 1").run(inputs) == expected, target


@pytest.mark.large
def test_mobilenet_on_every_u85_and_on_a_u55(baseline):
    model = models.mobilenet_v2(weights="seeded")
    for family, report in (("u85", baseline), ("u55", lab.build(model, "ethos-u55-256"))):
        inputs, expected = example(report)
        for target in targets(family, 0):
            assert compiled(report, target).npu("region 1").run(inputs) == expected, target


INDICES = torch.randint(0, 8, (1, 3, 8, 8), generator=torch.Generator().manual_seed(0), dtype=torch.int32)
RARER = {
    "gather": (lambda m, x: m.a(x)[0].flatten(1).T.index_select(0, INDICES.flatten()), "ethos-u85-256", "gather"),
    "resize": (lambda m, x: F.interpolate(m.a(x), scale_factor=2, mode="bilinear"), "ethos-u85-256", "resize"),
    "matrix product": (lambda m, x: (y := m.a(x)) @ y.transpose(2, 3), "ethos-u85-256", "matrix product"),
    "softmax on a U55": (lambda m, x: m.a(x).softmax(1), "ethos-u55-128", "max pool"),
}


@pytest.mark.slow
@pytest.mark.parametrize(("wiring", "npu", "kind"), RARER.values(), ids=RARER)
def test_a_rarer_operation(wiring, npu, kind):
    run = lab.run(wired(wiring), image(), npu)
    assert any(kind in listed for listed in lab.views.commands(run.report).frame["kind"])
    assert run.commands_match_tosa is True


@pytest.mark.slow
@pytest.mark.parametrize("axis", [1, 3])
def test_argmax(axis):
    scores = torch.randint(-9, 9, (1, 5, 6, 40), dtype=torch.int8)
    run = lab.run(wired(lambda m, x: x.argmax(axis).int(), scores))
    assert any("argmax" in listed for listed in lab.views.commands(run.report).frame["kind"])
    assert run.commands_match_tosa is True
    assert run.outcome.vs_fp32.integer_mismatches == 0


@pytest.mark.slow
def test_a_pool_is_taken_for_a_copy_only_if_it_changes_no_value():
    report = lab.build(wired(lambda m, x: m.a(x)), "ethos-u55-128")
    (region,), (inputs, expected) = payloads(report), example(report)
    copy = next(filter(is_plain_copy, region.decoded("region 1").operations))
    assert region.npu("region 1").run(inputs) == expected
    for change in ({"clamp": (0, 100)}, {"scaling": Scaling(3, 2)}, {"axes": (1, 0, 2)}):
        assert not is_plain_copy(dataclasses.replace(copy, output=dataclasses.replace(copy.output, **change)))


def with_byte_changed(region, address):
    constants = bytearray(region.constants)
    constants[address] ^= 0x10
    return dataclasses.replace(region, constants=bytes(constants))


@pytest.fixture(scope="module")
def in_sram(split):
    """Here no weight is copied first, so a command's addresses are places in the constants."""
    region = compiled(split, lab.Target(memory_mode="Sram_Only"))
    convolution = next(op for op in region.decoded("region 1").operations if isinstance(op, Convolution))
    assert convolution.weights.streams[0].memory == CONSTANTS
    return region, convolution, *example(split)


def test_a_changed_scale_is_caught(in_sram):
    region, convolution, inputs, expected = in_sram
    highest_byte = convolution.output.channels.spans[0].address + 7
    assert region.npu("region 1").run(inputs) == expected
    assert with_byte_changed(region, highest_byte).npu("region 1").run(inputs) != expected


@pytest.mark.parametrize("fraction", [0.3, 0.5, 0.7])
def test_a_changed_weight_is_caught(in_sram, fraction):
    region, convolution, inputs, expected = in_sram
    (span,) = convolution.weights.streams
    try:
        assert with_byte_changed(region, span.address + int(fraction * span.length)).npu("r").run(inputs) != expected
    except LabError as error:
        assert "weights" in str(error)


def test_the_weights_are_decoded_once(split, monkeypatch):
    calls, unpacked = [], weights.unpacked
    monkeypatch.setattr(weights, "unpacked", lambda *given: calls.append(given) or unpacked(*given))
    npu = payloads(split)[0].npu("region 1")
    for seed in range(2):
        inputs, expected = example(split, seed)
        assert npu.run(inputs) == expected
        assert len(calls) == 1
