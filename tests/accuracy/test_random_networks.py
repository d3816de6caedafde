"""Whatever the network, its program is close to FP32 or has an error."""

import numpy as np
import pytest
import torch
from random_networks import RandomNetwork

import delegation_lab as lab
from delegation_lab import models
from delegation_lab.core.results.findings import errors, ids_of

TARGETS = ("ethos-u55-128", "ethos-u65-256", "ethos-u85-256", "ethos-u55-32", "ethos-u65-512", "ethos-u85-128")
CLOSE = 0.2
# Faults of Vela's, which a build finds. Any other error is a kind that has to be understood, and fixed.
KNOWN = {"bad-commands", "interface-mismatch", "writes-constants"}
DRAWS = [pytest.param(seed, marks=pytest.mark.slow if seed < 6 else pytest.mark.thorough) for seed in range(240)]


def relative_error(actual, expected):
    return np.linalg.norm(actual - expected) / (np.linalg.norm(expected) or 1)


@pytest.mark.parametrize("seed", DRAWS)
def test_a_random_network_is_close_to_fp32_or_has_an_error(seed):
    network = RandomNetwork(seed).eval()
    x, *samples = (torch.randn(network.shape) for _ in range(17))
    run = lab.run(models.custom(network, x, calibration=samples), None, TARGETS[seed % len(TARGETS)])
    with torch.no_grad():
        pairs = list(zip(run.outputs, [y.numpy() for y in network(x)], strict=False))
    if ids_of(errors(run.findings)) == ["collapsed-output"]:  # some channels are far quieter than the rest
        assert max(relative_error(*channel) for y, fp32 in pairs for channel in zip(y[0], fp32[0], strict=True)) > 1 / 3
    elif errors(run.findings):
        assert run.verdict == "fail"
        assert set(ids_of(errors(run.report.findings))) & KNOWN, (run.findings, network)
        return
    else:
        assert run.verdict == "pass", (run.findings, network)
    assert max(relative_error(*pair) for pair in pairs) <= CLOSE, network
