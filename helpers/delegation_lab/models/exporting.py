"""Stage 1: capture a module as a graph with torch.export, and fingerprint what was captured."""

from __future__ import annotations

import copy
import hashlib
import inspect
import itertools
from collections import UserDict
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only, tree_unflatten, treespec_dumps

from ..core.errors import LabError
from ..core.process import stage
from ..core.results.program import Port
from . import mistakes, plain_weights, sources
from .limits import check_size


def as_inputs(inputs: Any) -> tuple[Any, ...]:
    """A tuple of arguments whose tensors are contiguous copies on the CPU.

    Exporting with a channels-last tensor would make the delegate take NHWC data.
    """

    def plain(value: Any) -> Any:
        if isinstance(value, UserDict):  # as a Hugging Face tokenizer returns
            return tree_map(plain, dict(value))
        if isinstance(value, np.ndarray):
            value = torch.from_numpy(value.copy())
        if isinstance(value, Tensor):
            return value.detach().cpu().clone(memory_format=torch.contiguous_format)
        return value

    return tree_map(plain, tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,))


def tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def call(module: Any, inputs: Any) -> Any:
    """Call a module, handing the inputs over as it was exported to take them: by position, or by keyword."""
    if (layout := getattr(module, "_in_spec", None)) is None:
        return module(*as_inputs(inputs))
    args, kwargs = tree_unflatten(tree_leaves(as_inputs(inputs)), layout)
    return module(*args, **kwargs)


def call_module(module: nn.Module, inputs: Any, keywords: bool) -> Any:
    """Call the user's own module, on copies of the inputs. With `keywords`, the last input is a dict of them."""
    given = as_inputs(inputs)
    return module(*given[:-1], **given[-1]) if keywords else module(*given)


def output_ports(program: ExportedProgram) -> list[Port]:
    values = {node.name: node.meta.get("val") for node in program.graph.nodes}
    outputs = tensors([values.get(name) for name in program.graph_signature.user_outputs])
    return [Port(str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape), ()) for tensor in outputs]


def is_quantized(program: ExportedProgram) -> bool:
    return any(getattr(node.target, "namespace", "") == "quantized_decomposed" for node in program.graph.nodes)


def for_inference(module: nn.Module) -> nn.Module:
    """A copy in evaluation mode, so that building never changes the user's own module."""
    weights = itertools.chain(module.parameters(), module.buffers())
    check_size(sum(t.nbytes for t in weights if not nn.parameter.is_lazy(t)), "The model's weights")
    with stage("Copying the model", "Remove what cannot be copied, such as open files."):
        module = plain_weights.copy_of(module)
    if any(hasattr(part, "calculate_qparams") for part in module.modules()):
        raise LabError(
            "The model is prepared for quantization, but still holds its observers. Give the result of "
            "`convert_pt2e(model)`, or the float model that it came from."
        )
    for weight in module.parameters():
        weight.data = weight.data.clone(memory_format=torch.contiguous_format)
    return module


def export(
    module: nn.Module, inputs: tuple[Any, ...], channels_last: bool = False, keywords: bool = False
) -> ExportedProgram:
    """With `keywords`, the last input is a dict of them."""
    if channels_last:
        if not any(tensor.ndim == 4 for tensor in tensors(inputs)):
            raise LabError(
                "--channels-last is for an image input, of four axes, and this model has none. Leave it out."
            )
        inputs = tree_map_only(Tensor, lambda x: x.to(memory_format=torch.channels_last) if x.ndim == 4 else x, inputs)
    args, kwargs = (inputs[:-1], inputs[-1]) if keywords else (inputs, {})
    with stage("Export (torch.export)", "Check that model(*example_inputs) runs, using only PyTorch operations."):
        try:
            with sources.tracing_own_lines():
                program = torch.export.export(module, args, kwargs, strict=False)
        except GuardOnDataDependentSymNode as error:
            raise LabError(
                f"{_failed(error)} The model takes a Python decision from "
                "a tensor's values, as in `if x.sum() > 0` or a detector's filtering of boxes, and a fixed graph "
                "cannot. Use torch.where, or move that step out of the model."
            ) from error
        except Exception as error:
            if ".numpy()" in str(error):
                raise LabError(
                    f"{_failed(error)} The model hands a tensor to NumPy "
                    "there. Export records only PyTorch's operations, on tensors that hold no values yet. Write that "
                    "step with torch's own functions, or move it out of the model."
                ) from error
            raise (mistakes.in_running(module, args, kwargs) or error) from error.__cause__
    _check_outputs(module, program)
    values = tensors([node.meta.get("val") for node in program.graph.nodes])
    if not all(isinstance(size, int) for value in values for size in value.shape):
        raise LabError(
            "Export gave a tensor whose size depends on the data (as nonzero, unique, NMS or a boolean "
            "mask do). An Ethos-U needs fixed shapes: move that step out of the model."
        )
    check_size(max((value.nbytes for value in values), default=0), "The model's largest tensor")
    return program


def _failed(error: Exception) -> str:
    line = sources.line_of(error)
    return f"Export (torch.export) failed at {line}." if line else "Export (torch.export) failed."


def _check_outputs(module: nn.Module, program: ExportedProgram) -> None:
    code = getattr(inspect.unwrap(module.forward), "__code__", None)
    line = code and sources.own_line([(code.co_filename, code.co_firstlineno)])
    place = f"forward() of {type(module).__name__}{f' ({line})' if line else ''}"
    returned = program.graph_signature.user_outputs
    if not any(node.name in returned for node in program.graph.nodes):
        what = "returned nothing" if set(returned) <= {None} else "returned no tensor"
        raise LabError(f"{place} {what}, so there is nothing to build. End it with `return` and its result.")
    try:
        treespec_dumps(program.call_spec.in_spec), treespec_dumps(program.call_spec.out_spec)
    except NotImplementedError as error:
        raise LabError(
            f"{place} takes or returns a container that a .pte cannot describe, such as a namedtuple. Use a plain "
            "tuple, list or dict."
        ) from error


def tensor_digest(values: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for value in values:
        if isinstance(value, Tensor):
            digest.update(f"{value.dtype}{tuple(value.shape)}{value.stride()}".encode())
            flat = value.detach().reshape(-1).clone(memory_format=torch.contiguous_format)
            digest.update(flat.view(torch.uint8).numpy().data)
        else:
            digest.update(repr(value).encode())
    return digest.hexdigest()


def structure(program: ExportedProgram) -> str:
    shapes = [tuple(value.shape) for value in tensors([node.meta.get("val") for node in program.graph.nodes])]
    return tensor_digest([program.graph_module.code, shapes])


def fingerprint(program: ExportedProgram) -> str:
    """A digest of the graph, the names and lines that a report quotes, and every weight and constant."""
    graphs = [m for m in program.graph_module.modules() if isinstance(m, torch.fx.GraphModule)]
    nodes = [node for graph in graphs for node in graph.graph.nodes]
    parts: list[Any] = [graph.code for graph in graphs]
    parts += [(list(node.meta.get("nn_module_stack", {}).values()), node.meta.get("torch_fn")) for node in nodes]
    parts += [sources.of_node(node).line for node in nodes]
    parts += [(v.dtype, v.shape, v.stride()) for v in tensors([node.meta.get("val") for node in nodes])]
    parts += [str(program.graph_signature), str(program.call_spec)]
    parts += itertools.chain(*program.state_dict.items(), *program.constants.items())
    if any(getattr(node.target, "namespace", "aten") not in ("aten", "higher_order") for node in nodes):
        # A custom operator's code is not in the graph, so let its results speak for it.
        with stage("Running the model", "Check that model(*example_inputs) runs."):
            parts += tensors(call(copy.deepcopy(program.module()), program.example_inputs))
    return tensor_digest(parts)
