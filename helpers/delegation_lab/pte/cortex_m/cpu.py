"""Calling the kernels of kernels/*.c on arrays, whole or on a sample of their work, and adding up the cost."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .machine import MAX_RANK, Machine

SAMPLE_INSTRUCTIONS, SAMPLE_RUNS = 300_000, 48  # a sample has at least this many of both
MAX_INSTRUCTIONS = 200_000_000  # for one call, which takes some tens of seconds
Step = Callable[..., object]  # takes a Cpu, then an operator's arguments as its `out` form lists them
STEPS: dict[str, Step] = {}


class Unpriced(Exception):
    """There is no kernel of ours for this operator, with these types or settings."""


def step(*ops: str) -> Callable[[Step], Step]:
    """Names without a namespace are ATen's."""

    def register(function: Step) -> Step:
        STEPS.update({op if op.count(".") == 2 else f"aten.{op}": function for op in ops})
        return function

    return register


class Cpu:
    """With `sampling`, a large kernel does only part of its work, so its count is scaled and its result is partial."""

    def __init__(self, machine: Machine, sampling: bool) -> None:
        self.machine, self.sampling = machine, sampling
        self.instructions, self.scaled = 0, False

    def empty(self, shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
        """Filled with ones: where a sample leaves it unwritten, the next kernel still meets ordinary values."""
        made = self.machine.empty(shape, dtype)
        made[...] = 1
        return made

    def kernel(self, name: str, over: tuple[int, ...], longest: int, *args: Any) -> None:
        """Run a kernel whose work is the shape `over`, in runs of at most `longest`."""
        if name not in self.machine.functions or any(np.ndim(a) > MAX_RANK for a in args if isinstance(a, np.ndarray)):
            raise Unpriced
        items = math.prod(over[:-1]) * -(-over[-1] // longest)
        if not items:
            return
        given = [self._argument(a) for a in args]

        def run(first: int, stride: int) -> int:
            work = self.machine.words([first, stride, items, longest, len(over), *over])
            return self.machine.call(name, work, *given, limit=MAX_INSTRUCTIONS)

        stride = 1
        if self.sampling and items > 2 * SAMPLE_RUNS:
            wanted = max(SAMPLE_RUNS, SAMPLE_INSTRUCTIONS // run(items // 2, items))
            # With no factor in common, the sample meets every position along each axis, edges included.
            stride = next(n for n in itertools.count(max(1, items // wanted)) if math.gcd(n, items) == 1)
        if stride == 1:
            self.instructions += run(0, 1)
            return
        entry = run(items, 1)
        self.instructions += entry + round((run(0, stride) - entry) * items / -(-items // stride))
        self.scaled = True

    def each(self, name: str, out: np.ndarray, *args: Any) -> None:
        """An elementwise kernel. Arrays are broadcast, and neighbouring axes that can be are walked as one."""
        arrays = [out, *(np.broadcast_to(self.machine.put(a), out.shape) for a in args if isinstance(a, np.ndarray))]
        merged = iter(_merged(arrays))
        views = [next(merged) if isinstance(a, np.ndarray) else a for a in (out, *args)]
        self.kernel(name, views[0].shape, 256, *views)

    def _argument(self, given: Any) -> int | float:
        if isinstance(given, np.ndarray):
            return self.machine.tensor(given)
        if isinstance(given, list):
            return self.machine.words([int(self._argument(item)) for item in given])
        return given if isinstance(given, float) else int(given)


def _merged(arrays: list[np.ndarray]) -> list[np.ndarray]:
    axes: list[tuple[int, list[int]]] = []  # a size, and its stride in each array
    for axis in sorted(range(arrays[0].ndim), key=lambda axis: -abs(arrays[0].strides[axis])):
        size, strides = arrays[0].shape[axis], [array.strides[axis] for array in arrays]
        if size != 1 and axes and axes[-1][1] == [stride * size for stride in strides]:
            axes[-1] = (axes[-1][0] * size, strides)
        elif size != 1:
            axes.append((size, strides))
    axes = axes or [(1, [array.itemsize for array in arrays])]
    if axes[-1][0] < 16:  # a short inner loop would be mostly overhead
        axes.sort(key=lambda axis: axis[0])
    shape = [size for size, _ in axes]
    return [np.lib.stride_tricks.as_strided(a, shape, [s[n] for _, s in axes]) for n, a in enumerate(arrays)]


def c_type(array: np.ndarray) -> str:
    return "bool8" if array.dtype == bool else array.dtype.name


def as_bits(array: np.ndarray) -> np.ndarray:
    """For kernels that only move values."""
    return array.view(f"int{8 * array.itemsize}")


def floats(*arrays: np.ndarray | None) -> None:
    if any(array is not None and array.dtype != np.float32 for array in arrays):
        raise Unpriced
