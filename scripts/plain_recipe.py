"""MobileNetV2 + LRN through ExecuTorch's own calls, with none of this project's code.

It is the benchmark's yardstick, and the tests' independent oracle.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
import torchvision
from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
from executorch.backends.cortex_m.passes.replace_quant_nodes_pass import ReplaceQuantNodesPass
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

Inputs = tuple[Any, ...]


def compile_spec(
    npu: str = "ethos-u85-256", system: str = "Ethos_U85_SYS_DRAM_Mid", mode: str = "Shared_Sram"
) -> EthosUCompileSpec:
    return EthosUCompileSpec(npu, system_config=system, memory_mode=mode)


def to_pte(model: nn.Module, example: Inputs, samples: Iterable[Inputs] | None, chip: EthosUCompileSpec) -> bytes:
    """Without samples the model stays FP32."""
    program = torch.export.export(model, example)
    if samples is not None:
        quantizer = EthosUQuantizer(chip).set_global(get_symmetric_quantization_config())
        observed = prepare_pt2e(program.module(check_guards=False), quantizer)
        with torch.no_grad():
            for sample in samples:
                observed(*sample)
        program = torch.export.export(convert_pt2e(observed), example)
    edge = to_edge_transform_and_lower(
        program,
        partitioner=[EthosUPartitioner(chip)],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    config = ExecutorchBackendConfig(extract_delegate_segments=False)
    return edge.transform([ReplaceQuantNodesPass()]).to_executorch(config).buffer


def main(pte: str) -> None:
    torch.manual_seed(0)
    base = torchvision.models.mobilenet_v2()
    for layer in base.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
    with torch.no_grad():
        base(torch.randn(4, 3, 224, 224))
    model = nn.Sequential(
        base.features, nn.LocalResponseNorm(5), nn.AdaptiveAvgPool2d(1), nn.Flatten(), base.classifier
    )
    samples = ((torch.randn(1, 3, 224, 224),) for _ in range(32))  # as many as a default build uses
    Path(pte).write_bytes(to_pte(model.eval(), (torch.randn(1, 3, 224, 224),), samples, compile_spec()))


if __name__ == "__main__":
    main(sys.argv[1])
