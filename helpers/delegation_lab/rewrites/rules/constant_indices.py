"""Picking along an axis by indices that never change.

    x[:, [0, 1, 3, 2]]

becomes

    torch.cat([x[:, 0:2], x[:, 3:4], x[:, 2:3]], dim=1)
"""

from collections.abc import Iterator

import torch
from torch.fx import Node

from ...toolchain import nodes
from ..rule import GraphCall, Match, behind, form, rule, shape, sliced

MAX_SLICES = 256


@rule("index_select", "index", why="These indices never change, so slices can pick the same values with no indices.")
def constant_indices(call: GraphCall) -> Iterator[Match]:
    if call.op == "index":
        indexed = [(axis, index) for axis, index in enumerate(call["indices"]) if index is not None]
    else:
        indexed = [(call["dim"], call["index"])]
    if len(indexed) != 1 or not shape(call.x) or not (indices := _constant(indexed[0][1])):
        return
    axis = indexed[0][0] % len(shape(call.x))
    length = shape(call.x)[axis]
    runs = _runs([index % length for index in indices])
    if len(runs) <= MAX_SLICES:
        lines = f"runs = {runs}", f"return torch.cat([{sliced(axis, 'start:end')} for start, end in runs], dim={axis})"
        limit = f"Only for an axis {axis} of size {length}." if min(indices) < 0 else ""
        yield Match(call.node, [call.x], [form("PickedSlices", *lines, limit=limit)])


def _constant(node: Node) -> list[int] | None:
    """A row of integers that the model holds, or that its code spells out."""
    while copied := behind(node, "lift_fresh_copy", "detach", "clone", "to"):
        node = copied.x
    values = nodes.attribute(node) if node.op == "get_attr" else None
    is_a_row = values is not None and values.ndim == 1 and values.dtype in (torch.int32, torch.int64)
    return values.tolist() if values is not None and is_a_row else None


def _runs(indices: list[int]) -> list[tuple[int, int]]:
    """The start and the end of each stretch of neighbours."""
    runs: list[tuple[int, int]] = []
    for index in indices:
        start = runs.pop()[0] if runs and runs[-1][1] == index else index
        runs.append((start, index + 1))
    return runs
