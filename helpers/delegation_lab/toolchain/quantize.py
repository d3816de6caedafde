"""Stage 2: turn a floating-point graph into an INT8 one.

An Ethos-U computes in integers only. The quantizer marks the operators that it knows, observers
record the range of each of their tensors on sample inputs, and conversion then wraps each marked
operator in quantize and dequantize (q/dq) nodes that carry those ranges.
"""

from __future__ import annotations

import copy
import dataclasses
import difflib
import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec
from executorch.backends.arm.quantizer import (
    EthosUQuantizer,
    get_symmetric_a16w8_quantization_config,
    get_symmetric_quantization_config,
)
from torch.export import ExportedProgram
from torchao.quantization.pt2e import MinMaxObserver, MovingAverageMinMaxObserver
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from ..core.errors import LabError
from ..core.options import BuildOptions
from ..core.process import release_memory
from ..core.results.findings import Finding
from ..core.state import Links
from ..core.targets import Target
from ..models import exporting
from ..models.data.calibration import Sample
from . import (
    added_roundings,
    blame,
    equalizing,
    internals,
    model_changes,
    norm_folds,
    quantization_faults,
    shortcuts,
    state_scales,
    view_writes,
)

_NOT_FINITE = "Check that the model gives finite values on these inputs."
# The usual observer keeps a histogram, and cuts off rare values where that helps. These take the least and the greatest
# value of all; or a running average of each sample's.
_OBSERVERS = {"minmax": MinMaxObserver, "average": MovingAverageMinMaxObserver.with_args(averaging_constant=0.1)}


class Quantized(NamedTuple):
    module: torch.fx.GraphModule  # it still runs in PyTorch, imitating INT8 arithmetic in floating point
    findings: list[Finding]


def compile_spec(target: Target) -> EthosUCompileSpec:
    spec = EthosUCompileSpec(
        target.npu,
        system_config=target.vela_system,
        memory_mode=target.memory_mode,
        extra_flags=target.extra_flags(),
        config_ini=target.ini_name,
    )
    internals.settle_pass_pipeline(spec)
    return spec


@shortcuts.taken()
def quantize(
    program: ExportedProgram, samples: Iterable[Sample], target: Target, options: BuildOptions, links: Links = ()
) -> Quantized:
    samples = iter(samples)
    first = list(itertools.islice(samples, model_changes.SAMPLES))
    with blame.working_on("Quantization", program.graph_module), blame.inheriting_sources():
        graph = view_writes.quantizable(program)
        if options.equalize or any(str(node.target).startswith("aten.mul") for node in graph.graph.nodes):
            graph = copy.deepcopy(graph)  # the quantizer folds a constant factor into the weights, in place
        norm_folds.make_safe(graph)
        quantizer = _quantizer(graph, target, options)
        if options.equalize:
            more = list(itertools.islice(samples, equalizing.SAMPLES))
            equalizing.equalize(graph, first + more)
            samples = itertools.chain(more, samples)
    with blame.working_on("Calibration", program.graph_module, _NOT_FINITE):
        reference = model_changes.Reference(program, first)
    with blame.working_on("Quantization", program.graph_module), blame.inheriting_sources():
        observed = prepare_pt2e(graph, quantizer)
    with blame.working_on("Calibration", observed, _NOT_FINITE), torch.no_grad():
        results = [model_changes.as_arrays(exporting.call(observed, sample)) for sample in first]
        for sample in samples:
            exporting.call(observed, sample)
            release_memory(collect=False)
    with blame.working_on("Quantization", observed):
        findings = [*quantization_faults.coarse_at_16_bits(observed), *reference.findings(observed, results)]
        state_scales.unify(observed, links)
        converted = convert_pt2e(observed)
        added_roundings.add(converted)
    blame.restore_sources(converted)
    internals.forget_quantized_graphs()
    return Quantized(converted, [*quantization_faults.quantized_integers(program.graph_module, converted), *findings])


@shortcuts.taken()
def exported(converted: torch.fx.GraphModule, original: ExportedProgram) -> ExportedProgram:
    with blame.working_on("Export of the quantized model", converted):
        return torch.export.export(converted, *original.example_inputs, strict=False)


def with_added_roundings(program: ExportedProgram) -> ExportedProgram:
    """For a model that came quantized."""
    if not added_roundings.are_needed(program.graph_module):
        return program
    converted = program.module(check_guards=False)
    added_roundings.add(converted)
    return exported(converted, program)


def _quantizer(graph: torch.fx.GraphModule, target: Target, options: BuildOptions) -> EthosUQuantizer:
    narrow = _with_ranges(get_symmetric_quantization_config(), options.ranges)
    wide = _with_ranges(get_symmetric_a16w8_quantization_config(), options.ranges)
    quantizer = EthosUQuantizer(compile_spec(target))
    quantizer.set_global(wide if options.activations == "int16" else narrow)
    stacks = (node.meta.get("nn_module_stack", {}).values() for node in graph.graph.nodes)
    known = list(dict.fromkeys(path for stack in stacks for path, _ in stack if path))
    for name in (*options.int16_modules, *options.cpu_modules):
        if name not in known:
            near = difflib.get_close_matches(name, known, 6, 0.3) or known[:6]
            choices = f"The nearest are: {', '.join(near)}." if near else "It has none: use --activations int16."
            raise LabError(f"The model has no module `{name}`. {choices}")
        quantizer.set_module_name(name, wide if name in options.int16_modules else None)
    return quantizer


def _with_ranges(config: Any, ranges: str) -> Any:
    if ranges not in _OBSERVERS:
        return config
    smallest_scale = float(config.input_activation.observer_or_fake_quant_ctr().eps)
    observer = _OBSERVERS[ranges].with_args(eps=smallest_scale)
    spec = dataclasses.replace(config.input_activation, observer_or_fake_quant_ctr=observer)
    return dataclasses.replace(config, input_activation=spec, output_activation=spec)
