"""Stage 3: divide the graph between the NPU and the CPU, and package it as a .pte.

The partitioner asks of each operator whether this NPU supports it, and gathers supported
neighbours into regions. Each region is translated to TOSA, compiled by Vela, and replaced in the
graph by one delegate call. Whatever is left runs on the CPU.
"""

from __future__ import annotations

import itertools
import json
from pathlib import Path

from executorch.backends.arm.ethosu import EthosUPartitioner
from executorch.backends.cortex_m.passes.replace_quant_nodes_pass import ReplaceQuantNodesPass
from executorch.exir import (
    EdgeProgramManager,
    ExecutorchBackendConfig,
    ExecutorchProgramManager,
    to_edge_transform_and_lower,
)
from torch.export import ExportedProgram

from ..core.targets import Target
from . import arm_passes, blame, describe, internals, regions, vela
from .quantize import compile_spec


def lower(program: ExportedProgram, target: Target, work: Path) -> tuple[EdgeProgramManager, dict[bytes, Path]]:
    """The partitioned program, and the folder under `work` with each delegate payload's Vela files."""
    numbers = itertools.count()
    names: dict[str, tuple[str, str]] = {}

    def compile_tosa(tosa: bytes) -> Path:
        folder = vela.compile_region(tosa, target, work / str(next(numbers)))
        (folder / regions.NODES).write_text(json.dumps(names))
        names.clear()
        return folder

    with (
        blame.working_on("Lowering", program.graph_module),
        arm_passes.corrected(),
        internals.recording_reasons(),
        internals.watching_tosa_graphs(lambda graph: names.update(describe.modules_by_node(graph))),
        internals.running_vela_with(compile_tosa) as folders,
    ):
        edge = to_edge_transform_and_lower(
            program,
            partitioner=[EthosUPartitioner(compile_spec(target))],
            compile_config=internals.edge_config(),
        )
    return edge, folders


def package(edge: EdgeProgramManager) -> ExecutorchProgramManager:
    """Swap the q/dq left at the boundaries for Cortex-M kernels, plan the memory, and serialize."""
    with blame.working_on("Packaging", edge.exported_program().graph_module):
        return edge.transform([ReplaceQuantNodesPass()]).to_executorch(
            ExecutorchBackendConfig(extract_delegate_segments=False)
        )
