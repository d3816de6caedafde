"""The private names of ExecuTorch, torchao and torch.fx that lowering needs.

tests/toolchain/test_internals.py fails by name if one moves. Others are used where they are needed: Arm's
passes in arm_passes.py, the .pte's schema and the runtime in `pte`, and those of torch.export and
`torch.utils._pytree` wherever a graph is traced or called.
"""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from executorch.backends.arm import arm_vela
from executorch.backends.arm._passes import ArmPassManager
from executorch.backends.arm.ethosu import EthosUBackend, EthosUCompileSpec
from executorch.backends.arm.tosa import partitioner
from executorch.exir import EdgeCompileConfig
from executorch.exir.backend.utils import is_same_node
from executorch.exir.pass_base import _ExportPassBase
from torch import Tensor
from torch._export import utils as export_utils
from torch._export.serde import serialize as serialize
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.ao.quantization.fx.utils import assert_and_get_unique_device
from torch.fx import GraphModule, Node
from torch.fx._lazy_graph_module import _LazyGraphModule
from torch.fx.graph import CodeGen, _PyTreeCodeGen
from torchao.utils import _assert_and_get_unique_device

REASON = "delegation_lab_reason"
delegate_calls = importlib.import_module("torch._higher_order_ops.executorch_call_delegate")
ExportPassBase = _ExportPassBase
GENERATED = ("forward", "_code", "_lineno_map", "_prologue_start")  # what GraphModule.recompile sets


def edge_config() -> EdgeCompileConfig:
    """Quantized graphs use operators from outside the core set, so that check has to be off."""
    return EdgeCompileConfig(_check_ir_validity=False)


def settle_pass_pipeline(spec: EthosUCompileSpec) -> None:
    """In the plain recipe the quantizer fills this in, and the partitioner then writes it into a U55's .pte.
    Doing it up front gives the same bytes whether or not a quantizer has seen this spec."""
    spec._get_pass_pipeline_config()


@contextmanager
def recording_reasons() -> Iterator[None]:
    """The partitioner only logs why it rejects a node. Keep the reason in the node's metadata,
    which follows it into the packaged program."""

    class Recorder(partitioner.WhyNoPartitionReporter):
        def report_reject(self, node: Node, reason: str) -> None:
            node.meta.setdefault(REASON, reason)
            super().report_reject(node, reason)

    with patch.object(partitioner, "WhyNoPartitionReporter", Recorder):
        yield


@contextmanager
def watching_tosa_graphs(seen: Callable[[GraphModule], None]) -> Iterator[None]:
    """Show each region's graph just before it is written as TOSA, whose tensors take its nodes' names."""
    stock = ArmPassManager.transform_to_backend_pipeline

    def transform(manager: ArmPassManager, *args: Any, **kwargs: Any) -> GraphModule:
        seen(module := stock(manager, *args, **kwargs))
        return module

    with patch.object(ArmPassManager, "transform_to_backend_pipeline", transform):
        yield


@contextmanager
def running_vela_with(compile_tosa: Callable[[bytes], Path]) -> Iterator[dict[bytes, Path]]:
    """Send each region's TOSA to `compile_tosa`, which runs Vela and returns the folder it used.

    Left to itself, ExecuTorch runs Vela inside this process, splits its path on spaces, and lets
    each region overwrite the last one's files. It still packs Vela's output, so the .pte is the same.
    Yields the folder for each delegate payload.
    """
    folders: dict[bytes, Path] = {}

    def compile_region(tosa: bytes, _spec: Any) -> Any:
        folder = compile_tosa(bytes(tosa))
        with patch.object(arm_vela, "vela", SimpleNamespace(main=lambda _already_run: 0)):
            result = arm_vela.vela_compile(tosa, [], intermediate_path=str(folder))
        folders[bytes(result.processed_bytes)] = folder
        return result

    with patch.object(EthosUBackend, "_compile_tosa_flatbuffer", staticmethod(compile_region)):
        yield folders


@contextmanager
def listing_operators_once() -> Iterator[None]:
    """Before it takes operators apart, PyTorch fetches all of them from C++, again for each of their namespaces."""
    with patch.object(export_utils, "_materialize_cpp_cia_ops", functools.cache(export_utils._materialize_cpp_cia_ops)):
        yield


def edits_of(tensor: Tensor) -> int:
    """A count that rises whenever the tensor is changed in place."""
    return tensor._version


def forget_quantized_graphs() -> None:
    """PyTorch and torchao each memoize a helper on the graph, which keeps every model's weights alive."""
    assert_and_get_unique_device.cache_clear()
    _assert_and_get_unique_device.cache_clear()


def forget_delegates() -> None:
    """Two caches are keyed on each delegate or its graph, compiled weights and all."""
    is_same_node.cache_clear()
    FakeTensorMode.cache_clear()


def aten_operator(target: Any) -> Any:
    """The PyTorch operator inside an Edge-dialect one."""
    return getattr(target, "_op", target) if type(target).__name__ == "EdgeOpOverload" else target


def schema_of(target: Any) -> Any:
    """An operator's signature, or None for a plain Python function or control flow."""
    return getattr(aten_operator(target), "_schema", None)


def emitted_by(graph_pass: Any, *call: Any) -> Any:
    """What a pass would put in place of one (operator, args, kwargs, metadata), in the same form."""
    graph_pass._fx = lambda _kind, *emitted: emitted
    try:
        return graph_pass.call_operator(*call)
    finally:
        del graph_pass._fx


def is_plain_fake(value: object) -> bool:
    """Whether it is a tensor with no values, and with sizes that are plain numbers."""
    return isinstance(value, FakeTensor) and all(isinstance(size, int) for size in value.shape)


def record_nesting(module: GraphModule) -> None:
    """The part of GraphModule.recompile that cannot wait: how the module's inputs and outputs nest."""
    if isinstance(generator := module.graph._codegen, _PyTreeCodeGen):
        module._in_spec, module._out_spec = generator.pytree_info.in_spec, generator.pytree_info.out_spec


def has_plain_code(module: GraphModule) -> bool:
    """Whether generating the module's code does nothing else, apart from `record_nesting`."""
    return type(module.graph._codegen) in (CodeGen, _PyTreeCodeGen) and not isinstance(module, _LazyGraphModule)
