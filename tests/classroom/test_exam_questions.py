"""Each answer in the teaching guide's exam questions, from a real build."""

import re

import pytest
import torch
from support import ROOT
from torch import nn

import delegation_lab as lab
from delegation_lab import models

pytestmark = pytest.mark.slow
U55 = "ethos-u55-128"


def built(network, samples, **options):
    return lab.build(models.custom(network, samples[:1], calibration=samples), U55, **options)


def one_dimensional_pool():
    network = nn.Sequential(nn.Conv1d(4, 8, 3), nn.MaxPool1d(2), nn.Conv1d(8, 8, 3))
    return built(network, torch.randn(4, 4, 32)).delegate_call_sites


def three_that_fall_back():
    conv = [nn.Conv2d(4, 4, 1) for _ in range(2)]
    network = nn.Sequential(conv[0], nn.Softplus(), nn.Softplus(), conv[1], nn.Softplus())
    return built(network, torch.randn(4, 4, 4, 4)).delegate_call_sites


def zero_point():
    return built(nn.Linear(256, 2), torch.linspace(-2, 6, 1024).view(4, 256), int8_io=True).inputs[0].zero_point


def values_of_a_probability():
    class Joined(nn.Module):
        def forward(self, x):
            return torch.cat([x.sigmoid(), 50 + 5 * x], 1)

    samples = torch.linspace(-10, 10, 256).view(1, 256)
    with lab.load(built(Joined(), samples)) as program:
        return len(set(program(samples)[0][0, :256]))


ANSWERS = one_dimensional_pool, three_that_fall_back, zero_point, values_of_a_probability


@pytest.mark.parametrize("number", range(len(ANSWERS)))
def test_an_answer(number):
    guide = (ROOT / "docs/teaching.md").read_text(encoding="utf-8").partition("### Exam questions")[2]
    printed = re.findall(r"\| \*\*(.+?)\*\*", guide.replace("−", "-"))
    assert len(printed) == len(ANSWERS)
    torch.manual_seed(0)
    assert ANSWERS[number]() == int(printed[number])
