"""Stage 5: read the packaged program back, as the plain data of a report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves

from ..core.results.causes import NO_REASON, Cause
from ..core.results.program import CpuOp, Crossing, Edge, Exit, Kernel, Source, Step, kind_of_work
from ..models import sources
from . import internals, kernels, nodes


def delegate_calls(program: ExportedProgram) -> list[Any]:
    """The delegate behind each call site, in execution order. TOSA's tags have another order."""
    calls = filter(nodes.is_delegate, nodes.in_execution_order(program.graph_module))
    return [nodes.attribute(call.args[0]) for call in calls]


def fallback_ops(program: ExportedProgram) -> dict[str, int]:
    calls = (n for n in program.graph.nodes if n.op == "call_function" and not nodes.is_delegate(n))
    return dict(sorted(Counter(map(nodes.op_name, calls)).items()))


def cpu_ops(program: ExportedProgram) -> tuple[CpuOp, ...]:
    calls = (node for node in nodes.in_execution_order(program.graph_module) if node.op == "call_function")
    return tuple(_cpu_op(node) for node in calls if _kind(node) == "model")


def _cpu_op(node: Node) -> CpuOp:
    op, reason = nodes.op_name(node), node.meta.get(internals.REASON, NO_REASON)
    arguments = nodes.arguments(node)
    fed = {name: [x for x in tree_leaves(given) if isinstance(x, Node)] for name, given in arguments.items()}
    return CpuOp(
        op=op,
        **vars(_source(node)),
        origin=nodes.source_function(node),
        reason=reason,
        kernel_available=kernels.library_of(op) is not None or not hasattr(node.target, "namespace"),
        cause=Cause.of(reason),
        node=node.name,
        arguments={name: nodes.plain(given) for name, given in arguments.items() if not fed[name]},
        inputs=nodes.tensors([nodes.value(source) for found in fed.values() for source in found]),
        outputs=nodes.tensors(nodes.value(node)),
    )


def _source(node: Node) -> Source:
    """A step that the toolchain added, such as a cast of an input, belongs to the layer that it feeds."""
    own = sources.of_node(node)
    reader = next((user for user in node.users if user.op == "call_function"), None)
    return own if own.path or reader is None else _source(reader)


def _exits(delegate: Any) -> Iterator[Exit]:
    for result in tree_leaves(delegate.original_module.graph.output_node().args):
        maker = result
        while maker.op == "call_function" and _kind(maker) != "model" and maker.all_input_nodes:
            maker = maker.all_input_nodes[0]
        yield Exit(**vars(sources.of_node(maker)), read_inside=len(result.users) > 1)


def kernels_needed(execution_plan: Any) -> tuple[Kernel, ...]:
    """From the .pte's own operator table, which is what a runtime looks up when it loads it."""
    names = (f"{op.name}.{op.overload}".replace("::", ".").rstrip(".") for op in execution_plan.operators)
    return tuple(Kernel(name, kernels.library_of(name)) for name in sorted(set(names)))


def steps(program: ExportedProgram) -> tuple[Step, ...]:
    """The data flow from the user's inputs to the outputs, with bookkeeping looked through."""
    found: list[Step] = []
    index: dict[Node, int] = {}
    counts: Counter[str] = Counter()

    def edges(feeding: list[Node]) -> Iterator[Edge]:
        for source in feeding:
            value = nodes.value(source)
            while source not in index and source.op == "call_function" and source.all_input_nodes:
                source = source.all_input_nodes[0]
            if source in index and isinstance(value, torch.Tensor):  # weights have no step
                yield Edge(index[source], *nodes.tensors(value))

    def numbered(name: str) -> str:
        counts[name] += 1
        return f"{name} {counts[name]}"

    for node in nodes.in_execution_order(program.graph_module):
        top_level = node.graph is program.graph
        if node.op == "placeholder" and top_level and node.name in program.graph_signature.user_inputs:
            index[node] = len(found)
            found.append(Step("input", numbered("input"), ()))
        elif node.op == "placeholder" and not top_level:
            index[node] = len(found)
            found.append(Step("input", numbered("branch input"), ()))
        elif node.op == "call_function" and (kind := _kind(node)) != "bookkeeping":
            label = numbered("region") if kind == "npu" else nodes.op_name(node)
            exits = tuple(_exits(nodes.attribute(node.args[0]))) if kind == "npu" else ()
            found.append(Step(kind, label, tuple(edges(node.all_input_nodes)), exits))
            index[node] = len(found) - 1
        elif node.op == "output":
            name = "output" if top_level else "branch output"
            found += [Step("output", numbered(name), (edge,)) for edge in edges(node.all_input_nodes)]
    return tuple(found)


def boundaries(flow: tuple[Step, ...]) -> tuple[Crossing, ...]:
    """Each tensor that enters or leaves a region, and whether the CPU converts it on the way."""
    readers = [[(n, e) for n, step in enumerate(flow) for e in step.inputs if e.source == i] for i in range(len(flow))]
    crossings = []
    for region, at in enumerate((i for i, step in enumerate(flow) if step.kind == "npu"), 1):
        for edge in flow[at].inputs:
            peer = flow[edge.source]
            converted = peer.kind == "boundary"
            if converted and peer.inputs:
                peer = flow[peer.inputs[0].source]
            elements = edge.tensor.elements if converted else 0
            crossings.append(Crossing(region, "in", peer.label, edge.tensor, elements, peer.kind))
        for reader, edge in readers[at]:
            converted = flow[reader].kind == "boundary"
            peers = [n for n, _ in readers[reader]] if converted else [reader]
            label = ", ".join(dict.fromkeys(flow[n].label for n in peers))
            kind = flow[peers[0]].kind if peers else None
            elements = edge.tensor.elements if converted else 0
            crossings.append(Crossing(region, "out", label, edge.tensor, elements, kind))
    return tuple(crossings)


def weighted_layers(delegate: Any) -> dict[str, list[tuple[str, str]]]:
    """For each MAC count, the region's convolution and linear modules that have it, in order.

    Vela's names say nothing of the source, but it reports the same MAC counts. Modules that tie are
    listed only if each feeds the next, since Vela may run parallel branches in any order.
    """
    by_macs: dict[str, list[Node]] = {}
    ancestors: dict[Node, set[Node]] = {}
    for node in delegate.original_module.graph.nodes:
        ancestors[node] = {a for source in node.all_input_nodes for a in (source, *ancestors[source])}
        name = nodes.op_name(node)
        if name == "aten.linear.default" or (name == "aten.convolution.default" and not node.args[6]):
            macs = nodes.value(node).numel() * nodes.value(node.args[1]).shape[1:].numel()
            by_macs.setdefault(str(macs), []).append(node)
    return {
        macs: [(source.path, source.module) for source in map(sources.of_node, tied)]
        for macs, tied in by_macs.items()
        if all(before in ancestors[after] for before, after in zip(tied, tied[1:], strict=False))
    }


def modules_by_node(module: GraphModule) -> dict[str, tuple[str, str]]:
    """A node that a pass added belongs with its first input, or failing that with its reader."""
    found: dict[str, tuple[str, str]] = {}
    calls = [node for node in module.graph.nodes if node.op == "call_function"]
    for node in calls:
        own, first = sources.of_node(node), node.all_input_nodes[:1]
        if inherited := (own.path, own.module) if own.path else first and found.get(first[0].name):
            found[node.name] = inherited
    for node in reversed(calls):
        if reader := next((user.name for user in node.users if user.name in found), None):
            found.setdefault(node.name, found[reader])
            if "transpose" in node.name:  # Vela's name for a step of its own that reads this tensor
                found[f"{node.name}_transpose"] = found[reader]
    return found


def _kind(node: Node) -> Any:
    return "npu" if nodes.is_delegate(node) else kind_of_work(nodes.op_name(node))
