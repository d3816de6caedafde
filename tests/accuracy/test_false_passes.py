"""Programs that compute something else do not pass in silence, and each remedy helps when it is followed."""

import re

import numpy as np
import pytest
import torch
from support import Wired, image, said, wired
from torch import nn

import delegation_lab as lab
from delegation_lab import LabError, models, views
from delegation_lab.accuracy import locating
from delegation_lab.core.results.causes import Cause
from delegation_lab.core.words import two_digits
from delegation_lab.toolchain import view_writes
from delegation_lab.views import studies
from delegation_lab.views.timelines import conversions_advice

U55 = "ethos-u55-128"


def scaled_slice(m, x):
    y = m.a(x)
    y[:, :2] *= 3
    return y


def filled_buffer(m, x):
    joined = torch.zeros(1, 8, 8, 8)
    joined[:, :5] = m.a(x)[:, :5]
    joined[:, 5:] = x.sigmoid()
    return m.b(joined)


def stale_view(m, x):
    y = m.a(x)
    part = y[:, 4:]
    y.mul_(3)
    return part + 1


@pytest.mark.slow
@pytest.mark.parametrize("wiring", [scaled_slice, filled_buffer, stale_view])
def test_a_write_through_a_view_is_kept(wiring):
    run = lab.run(wired(wiring), None, U55)
    assert run.verdict == "pass"
    assert run.cosine_vs_fp32 > 0.999
    assert run.commands_match_tosa


@pytest.mark.slow
def test_commands_that_write_among_the_constants_are_an_error_until_the_constant_is_channels_last():
    constant = torch.randn(1, 8, 8, 8)
    run = lab.run(wired(lambda m, x: m.b(m.a(x) + constant)), None, U55)
    assert run.verdict == "fail"
    assert run.commands_match_tosa
    assert "channels-last" in said(lab.check(run.report.pte_path), "writes-constants")
    last = constant.permute(0, 2, 3, 1).contiguous()
    mended = lab.build(wired(lambda m, x: m.b((m.a(x).permute(0, 2, 3, 1) + last).permute(0, 3, 1, 2))), U55)
    assert not said(mended, "writes-constants")


@pytest.mark.parametrize(
    "wiring",
    [lambda m, x: m.a(x).relu_(), lambda m, x: m.a(x).flatten(1).relu_(), lambda m, x: (y := m.a(x)).add_(m.b(y)) * y],
)
def test_an_ordinary_write_in_place_leaves_the_graph_alone(wiring):
    assert not view_writes.has_hidden_write(torch.export.export(Wired(wiring), (image(),)).graph_module)


@pytest.mark.slow
def test_quantized_integer_arithmetic_is_an_error_until_it_is_left_to_the_application():
    def best(m, x):
        return m.a(x).flatten(1).topk(5)[1]

    report = lab.build(wired(lambda m, x: best(m, x) // 3), U55)
    assert re.search(r"`floordiv`.*test_false_passes.py line \d+", said(report, "integers-quantized"))
    assert not said(lab.build(wired(best), U55), "integers-quantized")


@pytest.mark.slow
def test_scores_with_two_levels_are_collapsed_until_they_have_an_output_of_their_own():
    x = torch.randn(1, 7, 180)
    joined = lab.run(wired(lambda m, x: torch.cat([x[:, :4] * 40, x[:, 4:].sigmoid()], 1), x), None, U55)
    assert "3 indices from 4 to 6" in said(joined, "collapsed-output")
    assert not said(lab.run(wired(lambda m, x: (x[:, :4] * 40, x[:, 4:].sigmoid()), x), None, U55), "collapsed-output")


@pytest.mark.slow
def test_integer_outputs_are_held_against_fp32():
    def masked(size):
        torch.manual_seed(0)
        return wired(lambda m, x: (m.a(x) + torch.tensor([-size] + [0.0] * 7).view(8, 1, 1)).argmax(1))

    assert "of its 64 values differ" in said(lab.run(masked(1e4), None, U55), "poor-quantization")
    assert not said(lab.run(masked(5.0), None, U55), "poor-quantization")


@pytest.mark.slow
def test_16_bits_that_are_coarser_than_8_are_explained():
    layer, x = nn.Conv1d(1, 8, 9, bias=False), torch.randn(1, 1, 160) * 0.002
    quiet = lab.run(models.custom(layer, x), None, U55, activations="int16")
    factor = int(re.search(r"by about ([\d,]+)", said(quiet, "poor-quantization"))[1].replace(",", ""))
    louder = lab.run(models.custom(layer, x * factor), None, U55, activations="int16")
    assert not said(louder, "poor-quantization")
    assert 1 - louder.cosine_vs_fp32 < (1 - quiet.cosine_vs_fp32) / 10


@pytest.mark.slow
def test_an_input_far_outside_its_calibration_is_named(split):
    pixels = np.random.default_rng(0).uniform(0, 255, (1, 3, 16, 16)).astype(np.float32)
    for subject, images in ((models.small("lrn"), {}), (split.pte_path, {"preprocess": "imagenet"})):
        message = said(lab.run(subject, pixels), "outside-calibration")
        assert re.search(r"Input 1 runs from 0\.\d+ to 25\d.*calibrated for -[12]\.\d+ to 2\.\d+", message)
        assert not said(lab.run(subject, "coffee", **images), "outside-calibration")


@pytest.mark.slow
def test_a_state_with_another_scale_at_each_end():
    model = wired(lambda m, x, state: (m.a(x) + m.b(state)).tanh(), image(), torch.randn(1, 8, 8, 8))
    report = lab.build(model, int8_io=True)
    assert (
        "Output 1 has the shape of input 2"
        in said(report, "unlike-scales")
        == said(lab.check(report.pte_path), "unlike-scales")
    )


@pytest.mark.slow
def test_where_the_weights_cost_most_that_is_said():
    layer = nn.Linear(16, 4)
    layer.weight.data[:, 0] = 100  # so the other weights are rounded away
    x = torch.randn(8, 16) * (torch.arange(16) > 0)
    advice = studies.advice(lab.study_layers(models.custom(nn.Sequential(layer), x)))
    assert "The weights cost more" in advice
    assert "--" not in advice


class Shift(nn.Module):
    def forward(self, x):
        return x >> 2  # a U55 rounds this, and PyTorch does not


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.shift = Shift()

    def forward(self, x):
        x = x + x
        x = self.shift(x + 1)
        x = x + x
        return x - 1


@pytest.mark.slow
def test_a_disagreement_names_the_first_module_to_differ():
    run = lab.run(models.custom(Counting(), torch.randint(0, 50, (1, 4, 4, 4), dtype=torch.int32)), None, U55)
    (finding,) = (finding for finding in run.findings if finding.id == "disagrees")
    assert finding.module == "shift (Shift)"
    assert "first module to differ" in finding.message


@pytest.mark.slow
def test_failing_that_it_names_the_first_region(monkeypatch):
    monkeypatch.setattr(locating, "first_module", lambda *_: None)
    model = models.custom(Counting(), torch.randint(0, 50, (1, 4, 4, 5), dtype=torch.int32))
    assert "first region to differ is region 1" in said(lab.run(model, None, U55, use_cache=False), "disagrees")


@pytest.mark.slow
def test_int8_io_is_suggested_with_the_time_that_it_saves():
    report, integers = lab.build(models.small()), lab.build(models.small(), int8_io=True)
    saved = two_digits(report.total_ms - integers.total_ms)
    assert f"saves those {saved} ms" in conversions_advice(report)
    assert not conversions_advice(integers)
    assert "int8-io" in views.timeline(report).html
    assert "int8-io" not in views.summary(report).html


@pytest.mark.slow
def test_a_cameras_bytes_get_advice_that_takes_the_cpu_out():
    pixels = torch.randint(0, 256, (1, 8, 8, 3), dtype=torch.uint8)
    pixels[0, 0, 0] = torch.tensor([0, 255, 0])
    report = lab.build(wired(lambda m, x: m.a(x.permute(0, 3, 1, 2).float() / 255), pixels), U55, int8_io=True)
    assert [advice.rule for advice in report.advice] == ["integer-input"]
    followed = lab.build(wired(lambda m, x: m.a(x.permute(0, 3, 1, 2)), pixels / 255), U55, int8_io=True)
    assert not followed.kernels
    assert followed.inputs[0].zero_point == -128
    assert followed.inputs[0].scale == pytest.approx(1 / 255, rel=0.005)


@pytest.mark.slow
def test_a_model_quantized_for_another_backend():
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    network, x = nn.Sequential(nn.Conv2d(3, 2, 3), nn.ReLU(), nn.Flatten(), nn.Linear(72, 4)).eval(), (image(),)
    quantizer = xnnpack.XNNPACKQuantizer().set_global(xnnpack.get_symmetric_quantization_config())
    observed = prepare_pt2e(torch.export.export(network, x).module(check_guards=False), quantizer)
    observed(*x)
    report = lab.build(models.custom(convert_pt2e(observed), x), U55)
    assert {op.cause for op in report.cpu_ops} == {Cause.OTHER_BACKEND}
    assert "Never quantized" not in views.reasons(report).html
    assert not lab.build(models.custom(network, x), U55).cpu_ops


MISTAKES = {
    "log": (lambda: wired(lambda m, x: m.a(x).log()), "finite values"),
    "numpy": (lambda: wired(lambda m, x: torch.from_numpy(x.numpy())), r"test_false_passes.py line \d+.*NumPy"),
    "flatten": (
        lambda: models.custom(nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Linear(3, 10)), image()),
        r"1×3×1×1\. Flatten it first, with `nn.Flatten\(\)` or `x.flatten\(1\)`\.$",
    ),
    "flatten and resize": (
        lambda: models.custom(nn.Sequential(nn.AdaptiveAvgPool2d(2), nn.Linear(3, 10)), image()),
        r"Flatten it first.*nn.Linear\(12, 10\)",
    ),
}


@pytest.mark.parametrize(("model", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_gets_its_own_words(model, message):
    with pytest.raises(LabError, match=message):
        lab.build(model())
