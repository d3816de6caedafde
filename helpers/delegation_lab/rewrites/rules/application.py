"""Steps at either end of a model that are better left to the application. These are never applied.

    return self.classifier(x).argmax(1)

becomes

    return self.classifier(x)  # and the application picks the largest
"""

import operator
from collections.abc import Iterator

from torch.fx import Node

from ..rule import GraphCall, Match, rule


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


def _only_returned(node: Node) -> bool:
    return all(user.op == "output" or (user.target is operator.getitem and _only_returned(user)) for user in node.users)
