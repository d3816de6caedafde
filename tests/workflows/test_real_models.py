"""Models as engineers have them: with keywords, already quantized, or in need of 16 bits or another layout."""

import json

import numpy as np
import plain_recipe
import pytest
import torch
from executorch.backends.arm import quantizer as arm
from support import image
from torch import nn
from torchao.quantization.pt2e import move_exported_model_to_eval
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e, prepare_qat_pt2e

import delegation_lab as lab
from delegation_lab import LabError, models, views

U55 = "ethos-u55-128"
OUTLIER = """
from collections import OrderedDict
import torch
from torch import nn

def make():
    layers = OrderedDict((name, nn.Linear(16, 16)) for name in ("first", "planted", "after", "last"))
    with torch.no_grad():  # one channel is huge, and nothing reads it
        layers["planted"].bias[0], layers["after"].weight[:, 0] = 60, 0
    return nn.Sequential(layers), (torch.randn(8, 16),)
"""


class Named(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)

    def forward(self, left, *, right, gain=2):
        return {"sum": self.layer(left) + right * gain, "difference": left - right}


class TakesADict(Named):
    def forward(self, batch):
        return self.layer(batch["left"]) - batch["right"]


def two_convolutions():
    return nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 8, 1)).eval()


@pytest.mark.slow
def test_a_dict_means_keywords_only_if_it_has_forwards_names():
    inputs, network, other = {"right": torch.randn(1, 4), "left": torch.randn(1, 4)}, Named(), TakesADict()
    run = lab.run(models.custom(network, inputs))
    for ours, theirs in zip(run.outputs, network(**inputs).values(), strict=True):
        assert np.allclose(ours, theirs.detach(), atol=0.1)
    assert np.allclose(lab.run(models.custom(other, inputs)).outputs[0], other(inputs).detach(), atol=0.1)


@pytest.mark.thorough
def test_a_hugging_face_transformer():
    from transformers import BertConfig, BertModel

    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 1}
    bert = BertModel(BertConfig(vocab_size=50, max_position_embeddings=8, **sizes)).eval()
    inputs = {"input_ids": torch.randint(0, 50, (1, 8)), "attention_mask": torch.tensor([[1] * 6 + [0] * 2])}
    run = lab.run(models.custom(bert, inputs, calibration=[inputs]), layers=True)
    assert run.report.regions
    assert run.cosine_vs_int8 > 0.999
    assert run.verdict == "pass", run.findings
    assert [y.shape for y in run.outputs] == [(1, 8, 16), (1, 16)]
    assert run.worst_module


@pytest.mark.parametrize("way", ["int8", "int16", "qat"])
@pytest.mark.slow
def test_a_model_that_came_quantized_is_lowered_as_it_is(way, tmp_path):
    inputs, chip = (image(),), plain_recipe.compile_spec()
    config = arm.get_symmetric_quantization_config(is_qat=way == "qat")
    quantizer = arm.EthosUQuantizer(chip).set_global(
        arm.get_symmetric_a16w8_quantization_config() if way == "int16" else config
    )
    graph = torch.export.export(two_convolutions(), inputs).module(check_guards=False)
    observed = (prepare_qat_pt2e if way == "qat" else prepare_pt2e)(graph, quantizer)
    observed(*inputs)
    with pytest.raises(LabError, match="convert_pt2e"):
        lab.build(models.custom(observed, inputs))
    converted = move_exported_model_to_eval(convert_pt2e(observed))
    torch.export.save(torch.export.export(converted, inputs), tmp_path / "net.pt2")
    model = models.from_file(tmp_path / "net.pt2") if way == "int16" else models.custom(converted, inputs)
    run = lab.run(model)
    assert (run.report.delegate_call_sites, run.report.cpu_ops, run.verdict) == (1, (), "pass")
    assert "already quantized" in run.report.name
    assert run.cosine_vs_fp32 is None
    if way == "int8":
        with open(run.report.pte_path, "rb") as file:  # noqa: PTH123
            assert file.read() == plain_recipe.to_pte(converted, inputs, None, chip)
    with pytest.raises(LabError, match="already quantized"):
        lab.build(model, activations="int16")


@pytest.mark.slow
def test_16_bit_activations_are_built_run_and_priced():
    narrow, wide = lab.run(models.small()), lab.run(models.small(), activations="int16")
    assert wide.outcome.vs_fp32.largest_error < narrow.outcome.vs_fp32.largest_error
    assert wide.verdict == "pass"
    assert {crossing.tensor.dtype for crossing in wide.report.boundaries} == {"int16"}
    assert not wide.report.cpu_ops
    assert wide.report.cpu_instructions > 0 == len(wide.report.unpriced_ops)
    assert "INT16" in wide.report.name


def test_an_unknown_module_lists_the_near_ones():
    with pytest.raises(LabError, match="no module `conv_1`.*nearest are: conv1"):
        lab.build(models.small(), int16_module="conv_1")


@pytest.mark.slow
def test_a_planted_outlier_is_found_without_lowering_and_16_bits_cure_it(command, tmp_path, empty_cache):
    (file := tmp_path / "net.py").write_text(OUTLIER)
    stages = []
    study = lab.study_layers(models.from_file(f"{file}:make"), progress=stages.append)
    assert study.worst_module == "planted"
    assert not any("Lowering" in stage for stage in stages)
    assert "Most is lost in <code>planted" in views.layer_errors(study).html
    before = json.loads(command("run", f"{file}:make", "--layers", "--json")[1])
    assert [error["module"] for error in before["layer_errors"]][1:] == ["first", "planted", "after", "last"]
    assert before["worst_module"] == "planted"
    assert before["verdict"] is None
    after = json.loads(command("run", f"{file}:make", "--json", "--activations", "int16")[1])
    assert 1 - after["cosine_vs_fp32"] < (1 - before["cosine_vs_fp32"]) / 5
    assert "layer_errors" not in after
    assert (after["delegate_call_sites"], after["cpu_ops"], after["verdict"]) == (1, [], None)


@pytest.mark.slow
def test_the_calibration_study_takes_a_model_that_is_not_for_images():
    samples = [{"left": 20 * torch.randn(1, 4), "right": 20 * torch.randn(1, 4)} for _ in range(16)]
    study = lab.study_calibration(models.custom(Named(), samples[0], calibration=samples))
    assert study.trials["many"].score > study.trials["noise"].score
    assert "4 held-out samples" in study.measure


@pytest.mark.slow
def test_channels_last_takes_the_transposes_out_and_computes_the_same():
    def transposes(run):
        return sum(layer.op == "Transpose" for layer in run.report.regions[0].layers)

    first, last = lab.run(models.small(), None, U55), lab.run(models.small(), None, U55, channels_last=True)
    assert transposes(last) == 0 < transposes(first)
    assert last.report.inputs[0].dim_order == (0, 2, 3, 1)
    assert np.allclose(first.outputs[0], last.outputs[0], atol=0.02)
    assert last.verdict == "pass"
