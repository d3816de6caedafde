"""A CPU step in PyTorch, for when ExecuTorch's runtime will not run it."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from ..pte.program import Call, Slot, resolved
from ..toolchain import internals, lower  # noqa: F401 - importing `lower` defines the Cortex-M operators


def run(call: Call, values: Sequence[Any], arrays: Mapping[int, np.ndarray]) -> list[np.ndarray]:
    """`arrays` holds every tensor of the call, by its index."""
    tensors = {id(values[index]): torch.from_numpy(array.copy(order="K")) for index, array in arrays.items()}
    given = [tree_map_only(Slot, lambda slot: tensors[id(slot)], resolved(values, index)) for index in call.args[:-1]]
    op: Any = functools.reduce(getattr, call.op.split("."), torch.ops)
    arguments = dict(zip(internals.schema_of(op).arguments, given, strict=True))
    if op.namespace in ("cortex_m", "quantized_decomposed", "dim_order_ops"):  # their `out` forms only have a name
        op, arguments = op.overloadpacket.default, {a: value for a, value in arguments.items() if not a.is_out}
    result = op(
        *(value for a, value in arguments.items() if not a.kwarg_only),
        **{a.name: value for a, value in arguments.items() if a.kwarg_only},
    )
    return [tensor.numpy() for tensor in tree_leaves(result)]
