"""Run a partitioned program on this computer: regions in the TOSA reference model, the rest in PyTorch.

This checks the numbers. It runs Vela's input, not the command stream that Vela wrote, and it says
nothing about timing.
"""

from __future__ import annotations

import functools
import operator
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..support.errors import LabError
from ..toolchain import plan as plans
from ..toolchain import regions, vela


def load(build: Path) -> plans.Plan:
    return torch.load(build / plans.FILE, weights_only=True)


def execute(plan: plans.Plan, inputs: list[Any], build: Path) -> list[Any]:
    values: dict[str, Any] = {}
    remaining = iter(inputs)

    def decode(value: Any) -> Any:
        if isinstance(value, dict):
            return values[value["node"]] if "node" in value else getattr(torch, value["torch"])
        return [decode(item) for item in value] if isinstance(value, list) else value

    for step in plan[:-1]:
        if step["do"] == "input":
            result = next(remaining)
        elif step["do"] == "constant":
            result = step["value"]
        elif step["do"] == "region":
            result = _run_region(step, decode(step["args"]), build)
        else:
            kwargs = {name: decode(value) for name, value in step["kwargs"].items()}
            result = _call(step["op"], decode(step["args"]), kwargs, build)
        values[step["name"]] = result
    return decode(plan[-1]["args"])


def _call(op: str, args: list[Any], kwargs: dict[str, Any], build: Path) -> Any:
    if op == "higher_order.cond":
        predicate, if_true, if_false, operands = args
        return execute(if_true if predicate else if_false, operands, build)
    if op == "higher_order.while_loop":
        condition, body, carried, extra = args
        while execute(condition, [*carried, *extra], build)[0]:
            carried = execute(body, [*carried, *extra], build)
        return carried
    function: Any = functools.reduce(getattr, op.split("."), torch.ops if "." in op else operator)
    return function(*args, **kwargs)


def _run_region(step: dict[str, Any], inputs: list[torch.Tensor], build: Path) -> list[torch.Tensor]:
    tosa = build / regions.folder_name(step["number"]) / vela.TOSA
    arrays = [t.permute(like["order"]).contiguous().numpy() for t, like in zip(inputs, step["inputs"], strict=True)]
    with tempfile.TemporaryDirectory() as work:
        sent, received = Path(work, "in.npz"), Path(work, "out.npz")
        np.savez(sent, *arrays)
        command = [sys.executable, "-P", Path(__file__).with_name("reference.py"), tosa, sent, received]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise LabError(
                f"The TOSA reference model could not run region {step['number']}: "
                f"{' '.join((done.stdout + done.stderr).split())[-400:] or 'it was stopped, perhaps out of memory'}. "
                "The build and its report are still valid; check this program on an FVP instead."
            )
        with np.load(received) as saved:
            raw = [torch.from_numpy(saved[name]) for name in saved.files]
    return [_restore(data, like) for data, like in zip(raw, step["outputs"], strict=True)]


def _restore(data: torch.Tensor, like: dict[str, Any]) -> torch.Tensor:
    order = like["order"]
    # TOSA has no int64, so a region gives int32 where the graph around it expects indices.
    stored = data.to(like["dtype"]).reshape([like["shape"][axis] for axis in order])
    return stored.permute([order.index(axis) for axis in range(len(order))])
