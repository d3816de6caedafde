"""Steps at either end of a model that are better left to the application. These are never applied.

    return self.classifier(x).argmax(1)

becomes

    return self.classifier(x)  # and the application picks the largest
"""

import operator
from collections.abc import Iterator

from torch.fx import Node

from ...toolchain import nodes
from ..rule import GraphCall, Match, behind, is_float, rule


@rule(
    "argmax",
    "argmin",
    "topk",
    "sort",
    why="This last step only ranks the scores. Return the scores, and rank them in the application: with --int8-io "
    "it can do that on the integers, whose order is the same.",
    kind="application",
)
def final_ranking(call: GraphCall) -> Iterator[Match]:
    if _only_returned(call.node):
        yield Match(call.node, [call.x], [])


@rule(
    "embedding",
    why="This first step only looks up rows of a table. Look them up in the application, and give the model the rows.",
    kind="application",
)
def first_lookup(call: GraphCall) -> Iterator[Match]:
    if call["indices"].op == "placeholder":
        yield Match(call.node, [call["indices"]], [])


@rule(
    "to",
    "type_as",
    why="This input arrives as integers, and the CPU turns each into a float, only to quantize it again. Have the "
    "model take floats, from after this step and any scaling. With --int8-io the application then supplies the "
    "integers itself: for pixels that the model sees as 0 to 1, that is each byte minus 128.",
    kind="application",
)
def integer_input(call: GraphCall) -> Iterator[Match]:
    source = call.x
    while step := behind(source, "permute", "transpose", "reshape", "view", "unsqueeze", "contiguous"):
        source = step.x
    is_small = nodes.tensors(nodes.value(call.x))[0].dtype in ("uint8", "int8", "int16")
    if source.op == "placeholder" and is_small and is_float(call.node):
        yield Match(call.node, [call.x], [])


def _only_returned(node: Node) -> bool:
    return all(user.op == "output" or (user.target is operator.getitem and _only_returned(user)) for user in node.users)
