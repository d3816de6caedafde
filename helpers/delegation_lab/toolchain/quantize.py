"""Stage 2: turn a floating-point graph into an INT8 one.

An Ethos-U computes in integers only. The quantizer marks the operators that it knows, observers
record the range of each of their tensors on sample inputs, and conversion then wraps each marked
operator in quantize and dequantize (q/dq) nodes that carry those ranges.
"""

from __future__ import annotations

from collections.abc import Iterable

import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec
from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
from torch.export import ExportedProgram
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from ..models.calibration import Sample
from ..models.exporting import as_inputs
from ..quiet import stage
from ..targets import Target

REMEDY = "Try the FP32 build, then remove layers until you find the one that the quantizer rejects."


def compile_spec(target: Target) -> EthosUCompileSpec:
    return EthosUCompileSpec(target.npu, system_config=target.system_config, memory_mode=target.memory_mode)


def quantize(program: ExportedProgram, samples: Iterable[Sample], target: Target) -> torch.fx.GraphModule:
    """The converted model. It still runs in PyTorch, imitating INT8 arithmetic in floating point."""
    with stage("Quantization", REMEDY):
        quantizer = EthosUQuantizer(compile_spec(target))
        quantizer.set_global(get_symmetric_quantization_config())
        observed = prepare_pt2e(program.module(check_guards=False), quantizer)
    with stage("Calibration", "Check that the model gives finite values on these inputs."), torch.no_grad():
        # A model that keeps state must not start life with what calibration left in it.
        changing = program.graph_signature.buffers
        state = [(buffer, buffer.clone()) for name, buffer in observed.named_buffers() if name in changing]
        for sample in samples:
            observed(*as_inputs(sample))
        for buffer, before in state:
            buffer.copy_(before)
    with stage("Quantization", REMEDY):
        return convert_pt2e(observed)
