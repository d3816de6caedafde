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
from ..models.concerns import training_nodes
from ..models.exporting import as_inputs
from ..settings.targets import Target
from ..support import memory
from ..support.errors import LabError
from . import blame, internals, shortcuts

_NOT_FINITE = "Check that the model gives finite values on these inputs."


def compile_spec(target: Target) -> EthosUCompileSpec:
    spec = EthosUCompileSpec(target.npu, system_config=target.system_config, memory_mode=target.memory_mode)
    internals.settle_pass_pipeline(spec)
    return spec


@shortcuts.taken()
def quantize(program: ExportedProgram, samples: Iterable[Sample], target: Target) -> torch.fx.GraphModule:
    """The converted model. It still runs in PyTorch, imitating INT8 arithmetic in floating point."""
    with blame.working_on("Quantization", program.graph_module), blame.inheriting_sources():
        graph = program.module(check_guards=False)
        _refuse_state(graph, program.example_inputs[0])
        quantizer = EthosUQuantizer(compile_spec(target))
        quantizer.set_global(get_symmetric_quantization_config())
        observed = prepare_pt2e(graph, quantizer)
    with blame.working_on("Calibration", observed, _NOT_FINITE), torch.no_grad():
        for sample in samples:
            observed(*as_inputs(sample))
            memory.release(collect=False)
    with blame.working_on("Quantization", observed):
        converted = convert_pt2e(observed)
    blame.restore_sources(converted)
    internals.forget_quantized_graphs()
    return converted


@shortcuts.taken()
def exported(converted: torch.fx.GraphModule, original: ExportedProgram) -> ExportedProgram:
    with blame.working_on("Export of the quantized model", converted):
        return torch.export.export(converted, original.example_inputs[0], strict=False)


def _refuse_state(graph: torch.fx.GraphModule, example: Sample) -> None:
    if any("batch_norm" in str(node.target) for node in training_nodes(graph)):
        return  # its statistics change, and the training-mode finding says what to do about that
    writes = {name: buffer._version for name, buffer in graph.named_buffers()}  # PyTorch counts in-place writes
    with torch.no_grad():
        graph(*as_inputs(example))
    for name, buffer in graph.named_buffers():
        if buffer._version != writes[name]:
            raise LabError(
                f"The model changes its buffer `{name}` as it runs, and quantization would silently freeze it. "
                "Pass state in as an input and return it as an output, and export in eval() mode."
            )
