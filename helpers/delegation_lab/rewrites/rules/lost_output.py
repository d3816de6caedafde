"""A result that leaves its region, and is also read inside it.

    return y, self.head(y)

becomes

    return y * 1.0, self.head(y)
"""

from collections.abc import Iterator

from torch.fx import Node

from ...toolchain.nodes import op_of
from ..rule import GraphCall, Match, form, is_float, rule

NO_WORK = ("alias", "clone", "contiguous", "detach", "dropout", "to")
FOLDED = (*NO_WORK, "batch_norm", "hardtanh", "relu")  # the compiler may know their result by the layer before


@rule(
    why="Vela drops an output that its own region also reads. A product with 1 is a new tensor, which `clone()` is "
    "not once it is compiled.",
    sign="lost-output",
)
def lost_output(call: GraphCall) -> Iterator[Match]:
    if not is_float(call.node) or not _shared(call.node):
        return
    for reader in call.node.users:
        yield Match(call.node, [call.node], [form("RealCopy", "return x * 1.0")], only_for=reader)


def _shared(node: Node) -> bool:
    return len(node.users) > 1 or (op_of(node) in NO_WORK and _shared(GraphCall(node).x))
