"""Turning a form into a module, and putting it into a copy of the graph."""

from __future__ import annotations

import copy
import operator
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import torch
from torch import nn
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node

from ..core.process import stage
from ..core.results.findings import IMPORTS
from .candidates import Form
from .matching import matches
from .rule import Match

Plan = Mapping[str, str]  # for each candidate to rewrite, by id: the name of the form
REMEDY = "Make the change in the model's source instead."


def module_of(form: Form, match: Match, graph: GraphModule) -> nn.Module:
    """By running the very text that a reader is shown."""
    names: dict[str, Any] = {"__name__": __name__}
    exec(compile(IMPORTS + form.code, "<rewrite>", "exec"), names)
    old = {name: node and operator.attrgetter(str(node.target))(graph) for name, node in match.weights.items()}
    with torch.no_grad():
        made = names[form.name](SimpleNamespace(**old)) if form.takes_old else names[form.name]()
    return made.eval()


def between(match: Match) -> list[Node]:
    """The nodes that make the result from the inputs, weights included, in order."""
    found, waiting = set(), [match.result]
    while waiting:
        if (node := waiting.pop()) not in match.inputs and node not in found:
            found.add(node)
            waiting += node.all_input_nodes
    return sorted(found)


def rewritten(program: ExportedProgram, plan: Plan) -> ExportedProgram:
    """New nodes keep the old ones' source, so that reports still name the user's layer and line."""
    with stage("Rewriting the model", REMEDY):
        graph = copy.deepcopy(program.module(check_guards=False))
        chosen = [(found.form(plan[found.id]), match) for found, match in matches(graph).items() if found.id in plan]
        replaced: dict[Node, Node] = {}
        spent = {node for _, match in chosen for node in between(match)}
        for number, (form, match) in enumerate(chosen):
            graph.add_submodule(name := f"rewrite_{number}", module_of(form, match, graph))
            with graph.graph.inserting_before(match.only_for or match.result):
                new = graph.graph.call_module(name, tuple(replaced.get(node, node) for node in match.inputs))
            new.meta = dict(match.result.meta)
            if match.only_for:
                replaced.get(match.only_for, match.only_for).replace_input_with(
                    replaced.get(match.result, match.result), new
                )
            else:
                match.result.replace_all_uses_with(new)
                replaced[match.result] = new
        for node in reversed(graph.graph.nodes):
            unread_part = node.target is operator.getitem and node.args[0] in spent
            if not node.users and (node in spent or unread_part):
                graph.graph.erase_node(node)
        graph.recompile()
        return torch.export.export(graph, *program.example_inputs, strict=False)
