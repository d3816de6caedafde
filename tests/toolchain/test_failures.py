"""When the toolchain fails without naming a layer, the error names it, and its remedy works."""

import pytest
import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec
from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
from support import image, wired
from torch import nn
from torchao.quantization.pt2e import move_exported_model_to_eval
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_qat_pt2e

import delegation_lab as lab
from delegation_lab import LabError, models

pytestmark = pytest.mark.slow
U55 = "ethos-u55-128"


def after_qat(network, x):
    quantizer = EthosUQuantizer(EthosUCompileSpec(U55)).set_global(get_symmetric_quantization_config(is_qat=True))
    prepared = prepare_qat_pt2e(torch.export.export(network.train(), (x,)).module(check_guards=False), quantizer)
    prepared(x)
    return models.custom(move_exported_model_to_eval(convert_pt2e(prepared)), x)


def test_a_layer_that_vela_refuses_is_found_by_halving():
    network = nn.Sequential(nn.Conv2d(4, 4, 1), nn.ReLU(), nn.ConvTranspose2d(4, 4, 2, 2, 1), nn.Conv2d(4, 4, 1))
    model = models.custom(network, torch.randn(1, 4, 8, 8))
    with pytest.raises(LabError, match=r"fails at `2 \(ConvTranspose2d\)`.*Keep it at 8 bits"):
        lab.build(model, "ethos-u65-512", activations="int16")
    assert not lab.build(model, "ethos-u65-512", int16_module=["0", "1", "3"]).cpu_ops


@pytest.mark.thorough
def test_a_norm_that_qat_leaves_after_a_linear_layer_is_named():
    linear, norm, rest = nn.Linear(16, 16), nn.BatchNorm1d(16), (nn.ReLU(), nn.Linear(16, 4))
    x = torch.randn(4, 16)
    with pytest.raises(LabError, match=r"`1 \(BatchNorm1d\)` was not folded into `0 \(Linear\)`.*before QAT"):
        lab.build(after_qat(nn.Sequential(linear, norm, *rest), x), U55)
    folded = torch.nn.utils.fuse_linear_bn_eval(linear.eval(), norm.eval())
    assert not lab.build(after_qat(nn.Sequential(folded, *rest), x), U55).cpu_ops


def test_a_hardtanh_that_the_partitioner_fails_on_builds_as_a_clamp():
    x = image()
    with pytest.raises(LabError, match=r"working on `hardtanh`.*x\.clamp"):
        lab.build(wired(lambda m, x: nn.functional.hardtanh(m.a(x), 0, 1), x), U55)
    assert not lab.build(wired(lambda m, x: m.a(x).clamp(0, 1), x), U55).cpu_ops
