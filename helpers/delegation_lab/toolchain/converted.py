"""Keeping the quantized graph, so that another input or another target calibrates nothing."""

from __future__ import annotations

import dataclasses
from pathlib import Path

import torch
import torch.ao.quantization.fx._decomposed  # noqa: F401 - defines the q/dq operators that a saved graph names
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves, tree_structure

from ..support.quiet import stage

FILE = "converted.pt2"


def save(program: ExportedProgram, folder: Path) -> None:
    """The inputs and outputs are saved flat: torch cannot write a container of the user's own, such as a namedtuple."""
    call, example = program.module_call_graph[0], program.example_inputs
    nested, flat = call.signature, tuple(tree_leaves(example))
    assert nested is not None
    outputs = 0 if nested.out_spec.is_leaf() else (0,) * nested.out_spec.num_leaves
    call.signature = dataclasses.replace(nested, in_spec=tree_structure((flat, {})), out_spec=tree_structure(outputs))
    program._example_inputs = (flat, {})
    try:
        with stage("Saving the quantized model", "Report this, with the model if you can."):
            torch.export.save(program, folder / FILE)
    finally:
        call.signature, program._example_inputs = nested, example


def load(folder: Path, original: ExportedProgram | None) -> ExportedProgram:
    """`original` gives the containers back. A model of one input and one output needs none."""
    with stage("Loading the quantized model", "Run `delegation-lab cache clear`."):
        program = torch.export.load(folder / FILE)
    if original is not None:
        saved, nested = program.module_call_graph[0].signature, original.call_spec
        assert saved is not None
        saved.in_spec, saved.out_spec = nested.in_spec, nested.out_spec
        program._example_inputs = original.example_inputs
    return program
