"""Three corrections to the passes that turn a region into TOSA. Any other graph is left as it is."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from executorch.backends.arm import _passes as arm
from executorch.exir.pass_base import PassResult
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from . import nodes


class _TablesBeforePools(arm.InsertTableOpsPass):
    """avg_pool2d(tanh(x)), as in LeNet, cannot be lowered.

    Until it has become a look-up table, the tanh of integers is taken for a float. The pool is translated before
    that, and refuses floats. So in such a graph the tables are made first.
    """

    def call(self, graph_module: GraphModule) -> PassResult:
        pools = (node for node in graph_module.graph.nodes if nodes.op_name(node) == "aten.avg_pool2d.default")
        if any(nodes.value(pool).is_floating_point() for pool in pools):
            return super().call(graph_module)
        return PassResult(graph_module, False)


class _MergeOnlyEqualScales(arm.FuseDuplicateUsersPass):
    """cat([sigmoid(x), y]) and another sigmoid(x) would be merged, though only the first has the scale of the `cat`."""

    def _build_user_signature(self, node: Node) -> tuple[Hashable, ...] | None:
        signature = super()._build_user_signature(node)
        return signature and (*signature, repr(node.meta.get("output_qparams")))


class _KeepTransposes(arm.PropagateViewCopyPermuteUpPass):
    """(1 - conv(x)).permute(...) would lose its transpose.

    To move a transpose in front of a step, this pass gives it to the step's first input. Here that is the 1.
    """

    def _can_move_through_elementwise(self, moving_node: Node, frontier: Node, next_node: Node) -> bool:
        if not super()._can_move_through_elementwise(moving_node, frontier, next_node):
            return False
        first_input, result = nodes.value(next_node.all_input_nodes[0]), nodes.value(next_node)
        return first_input.numel() > 1 or result.numel() == 1


@contextmanager
def corrected() -> Iterator[None]:
    stock = arm.ArmPassManager._transform

    def transform(manager: Any, program: ExportedProgram, module: GraphModule) -> GraphModule:
        kinds = [type(one) for one in manager.passes]
        manager.passes[kinds.index(arm.FuseDuplicateUsersPass)] = _MergeOnlyEqualScales()
        manager.passes[kinds.index(arm.PropagateViewCopyPermuteUpPass)] = _KeepTransposes(manager.compile_spec, program)
        manager.passes.insert(kinds.index(arm.RewriteAvgPool2dPass), _TablesBeforePools(program))
        return stock(manager, program, module)

    with patch.object(arm.ArmPassManager, "_transform", transform):
        yield
