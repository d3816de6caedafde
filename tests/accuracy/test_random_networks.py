"""Whatever the network, its program is close to FP32 or has an error."""

import numpy as np
import pytest
import torch
from random_networks import RandomNetwork

import delegation_lab as lab
from delegation_lab import models
from delegation_lab.core.results.findings import errors, ids_of

TARGETS = ("ethos-u55-128", "ethos-u65-256", "ethos-u85-256", "ethos-u55-32", "ethos-u65-512", "ethos-u85-128")
CLOSE = 0.15
# Faults of Vela's, which a build finds. Any other error is a kind that has to be understood, and fixed.
KNOWN = {"bad-commands", "interface-mismatch", "writes-constants"}
DRAWS = [pytest.param(seed, marks=pytest.mark.slow if seed < 6 else pytest.mark.thorough) for seed in range(240)]


@pytest.mark.parametrize("seed", DRAWS)
def test_a_random_network_is_close_to_fp32_or_has_an_error(seed):
    network = RandomNetwork(seed).eval()
    x, *samples = (torch.randn(network.shape) for _ in range(17))
    run = lab.run(models.custom(network, x, calibration=samples), None, TARGETS[seed % len(TARGETS)])
    if errors(run.findings):
        assert run.verdict == "fail"
        assert set(ids_of(errors(run.report.findings))) & KNOWN, (run.findings, network)
        return
    assert run.verdict == "pass", (run.findings, network)
    with torch.no_grad():
        for actual, expected in zip(run.outputs, network(x), strict=True):
            assert np.linalg.norm(actual - expected.numpy()) <= CLOSE * expected.norm(), network
