"""Work that ExecuTorch and PyTorch do during a build, and that cannot change its bytes.

Together these roughly halve a build. They are in force only inside `taken()`, and only on the versions
that versions.py lists. Nothing here asks which model it is.
"""

from __future__ import annotations

import gc
import operator
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from executorch.exir.pass_base import NodeMetadata, ProxyValue
from torch.export import ExportedProgram
from torch.fx import Graph, GraphModule, Interpreter, Node
from torch.fx.node import map_arg
from torch.fx.passes.infra.pass_base import PassResult
from torch.fx.traceback import NodeSource
from torchao.quantization.pt2e.observer import PerChannelMinMaxObserver

from ..core.process import TURN
from . import internals, nodes, versions

# Passes that copy the whole graph even when no node needs them. Each decides node by node and keeps no
# state, so asking it twice is harmless.
OFTEN_IDLE = frozenset(
    {
        "DecomposeGroupedConvPass",
        "InsertDataLayoutCastsPass",
        "InsertDynamicPaddingPass",
        "MemoryFormatOpsPass",
        "RemoveMixedTypeOperators",
        "RemoveNoopPass",
        "ReplaceBrokenOpsWithFunctionalOpsPass",
        "RewriteHighRankSingletonPermutePass",
        "ScalarToTensorPass",
        "SymToTensorPass",
        "SymbolicToTosaShapesPass",
    }
)
_BINS = 2048  # of calibration's histograms
_STOCK_PASS = internals.ExportPassBase.call
_STOCK_ARGUMENT = internals.ExportPassBase.ExportTracer.create_arg
_STOCK_DELEGATE = internals.delegate_calls.call_delegate_cpu
_STOCK_HISTOGRAM = torch.histc
_STOCK_OBSERVE = PerChannelMinMaxObserver.forward
_STOCK_RECOMPILE = GraphModule.recompile
_STOCK_DECOMPOSE = ExportedProgram.run_decompositions


@contextmanager
def taken() -> Iterator[None]:
    with TURN, ExitStack() as patches:
        if not versions.untested():
            patches.enter_context(_rare_collections())
            patches.enter_context(patch.object(GraphModule, "recompile", _recompile_on_first_use))
            patches.enter_context(patch.object(internals.ExportPassBase, "call", _run_unless_idle))
            patches.enter_context(patch.object(internals.ExportPassBase.ExportTracer, "create_arg", _argument))
            patches.enter_context(patch.object(ExportedProgram, "run_decompositions", _decompose_unless_idle))
            patches.enter_context(patch.object(internals.delegate_calls, "call_delegate_cpu", _traced_once))
            patches.enter_context(patch.object(internals.ExportPassBase.ExportInterpreter, "run_node", _run_node))
            patches.enter_context(patch.object(torch, "histc", histogram))
            patches.enter_context(patch.object(PerChannelMinMaxObserver, "forward", _observe_weights_once))
            patches.enter_context(internals.listing_operators_once())
            # Saving a graph puts a copy of it in canonical form, as a self-test, and throws that away.
            patches.enter_context(patch.object(internals.serialize, "canonicalize", lambda *_: None))
            # A node's history, for debugging. Each pass would copy all of it, though none changes it.
            patches.enter_context(patch.object(NodeSource, "__deepcopy__", lambda self, _: self, create=True))
        yield


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Keep the collector from scanning the millions of objects that importing the toolchain made."""
    thresholds, ours = gc.get_threshold(), not gc.get_freeze_count()  # what somebody else froze stays frozen
    if ours:
        gc.freeze()
    gc.set_threshold(20_000, 5, 5)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        if ours:
            gc.unfreeze()


class _OnFirstUse:
    """Stands for a graph module's `forward`, or its source, until somebody asks for it."""

    def __init__(self, module: GraphModule, name: str) -> None:
        self.module, self.name = module, name

    def __get__(self, instance: object, owner: type) -> Any:
        _STOCK_RECOMPILE(self.module)
        return getattr(owner if instance is None else instance, self.name)


def _recompile_on_first_use(module: GraphModule) -> Any:
    """Each pass turns its graph into Python source, several times over, and hardly any of it is ever run."""
    if not internals.has_plain_code(module):
        return _STOCK_RECOMPILE(module)
    internals.record_nesting(module)
    for name in internals.GENERATED:
        vars(module).pop(name, None)
        setattr(type(module), name, _OnFirstUse(module, name))  # each graph module has a class of its own
    return None


def _decompose_unless_idle(program: Any, table: Any = None, *others: Any, **keywords: Any) -> ExportedProgram:
    """ExecuTorch traces the whole graph three times to take operators apart, even once none is left to take apart."""
    is_flat = not any(isinstance(child, GraphModule) for child in program.graph_module.children())
    if table is not None and is_flat and getattr(program, "was_decomposed", False):
        calls = (node.target for node in program.graph.nodes if node.op == "call_function")
        if not any(target in table for target in calls):
            return program
    result: Any = _STOCK_DECOMPOSE(program, table, *others, **keywords)
    result.was_decomposed = True
    return result


def _traced_once(region: Any, *inputs: Any) -> Any:
    """Each later pass runs a region's whole graph on tensors that have no values, to learn its results' shapes."""
    if not inputs or not all(map(internals.is_plain_fake, inputs)):
        return _STOCK_DELEGATE(region, *inputs)
    layouts = tuple((x.shape, x.stride(), x.dtype) for x in inputs)
    known = vars(region).setdefault("results_by_layout", {})
    if layouts not in known:
        results = _STOCK_DELEGATE(region, *inputs)
        if isinstance(results, tuple) and all(map(internals.is_plain_fake, results)):
            known[layouts] = [(y.shape, y.stride(), y.dtype) for y in results]
        return results
    return tuple(torch.empty_strided(shape, stride, dtype=dtype) for shape, stride, dtype in known[layouts])


def histogram(x: torch.Tensor, *bins: Any, **ends: Any) -> torch.Tensor:
    """`torch.histc` as calibration calls it. The same float32 arithmetic is quicker on whole arrays."""
    low, high = ends.get("min"), ends.get("max")
    is_usual = bins == (_BINS,) and all(type(y) is torch.Tensor and y.dtype == torch.float32 for y in (x, low, high))
    if is_usual and 0 < x.numel() < 2**24 and not x.requires_grad:  # beyond that, histc's float counts stop growing
        values, first, last = torch.from_numpy(x.numpy().ravel("K")), ends["min"], ends["max"]
        least, greatest = values.aminmax()
        if -1e30 < first <= least < greatest <= last < 1e30:
            places = (values - first).mul_(_BINS).div_(last - first).to(torch.int16)
            return torch.bincount(places.clamp_(max=_BINS - 1), minlength=_BINS).float()
    return _STOCK_HISTOGRAM(x, *bins, **ends)


def _observe_weights_once(observer: Any, weights: torch.Tensor) -> torch.Tensor:
    """Calibration finds each channel's least and greatest weight again for every sample."""
    if not isinstance(weights, torch.nn.Parameter) or weights.is_inference():
        return _STOCK_OBSERVE(observer, weights)
    seen, edits = getattr(observer, "last_seen", (None, 0))
    if seen is not weights or edits != internals.edits_of(weights):
        _STOCK_OBSERVE(observer, weights)
        observer.last_seen = weights, internals.edits_of(weights)
    return weights


def _run_node(interpreter: Any, node: Node) -> Any:
    """Each pass writes every node out as text, with all of its scales, in case a message needs it. A name will do."""
    interpreter.node, interpreter.callback.node_debug_str = node, node.name
    return Interpreter.run_node(interpreter, node)


def _argument(tracer: Any, given: Any) -> Any:
    """A list of per-channel scales needs no search for tensors, one number at a time."""
    if isinstance(given, list) and {*map(type, given)} <= {int, float}:
        return list(given)
    return _STOCK_ARGUMENT(tracer, given)


def _run_unless_idle(graph_pass: Any, module: GraphModule) -> PassResult:
    """A pass copies the graph, which also renames its nodes and renews their shapes. So one is skipped only if
    the graph is such a copy already, untouched since, and the pass would leave every node as it is."""
    if type(graph_pass).__name__ in OFTEN_IDLE and _untouched(module.graph) and is_idle(graph_pass, module):
        return PassResult(module, True)
    result = _STOCK_PASS(graph_pass, module)
    result.graph_module.graph.as_copied = _parts(result.graph_module.graph)
    return result


def _parts(graph: Graph) -> list[object]:
    """Editing a node gives it a new tuple of arguments."""
    return [part for node in graph.nodes for part in (node, node.target, node.args, node.kwargs, node.meta.get("val"))]


def _untouched(graph: Graph) -> bool:
    before, now = getattr(graph, "as_copied", []), _parts(graph)
    return len(before) == len(now) and all(map(operator.is_, before, now))


def is_idle(graph_pass: Any, module: GraphModule) -> bool:
    """Offer the pass each node, without building a new graph, and see whether it hands the same node back."""
    stand_ins: dict[Node, ProxyValue] = {}
    tracer = torch.fx.proxy.GraphAppendingTracer(module.graph)
    for node in module.graph.nodes:
        stand_ins[node] = ProxyValue(node.meta.get("val"), torch.fx.Proxy(node, tracer))
        if node.op != "call_function" or node.target is operator.getitem or nodes.is_delegate(node):
            continue
        if internals.schema_of(node.target) is None:  # control flow, or arithmetic on sizes
            return False
        args, kwargs = map_arg((node.args, node.kwargs), stand_ins.__getitem__)
        offered = (node.target, args, kwargs, NodeMetadata(node.meta))
        try:
            returned = internals.emitted_by(graph_pass, *offered)
        except Exception:  # the pass itself will meet this again, and report it
            return False
        if not _same(returned, offered):
            return False
    return True


def _same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(_same(a[key], b[key]) for key in a)
    if isinstance(a, tuple | list) and isinstance(b, tuple | list):
        return len(a) == len(b) and all(map(_same, a, b))
    return False
