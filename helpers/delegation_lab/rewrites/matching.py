"""Offering each operator of a float graph to the rules."""

from __future__ import annotations

import importlib
import math
import pkgutil

from torch.fx import GraphModule, Node

from ..models import sources
from ..toolchain import nodes
from . import rules
from .candidates import Candidate
from .rule import GraphCall, Match, Rule, shape
from .rules.lost_output import FOLDED

_MODULES = [importlib.import_module(f"{rules.__name__}.{found.name}") for found in pkgutil.iter_modules(rules.__path__)]
RULES = [value for module in _MODULES for value in vars(module).values() if isinstance(value, Rule)]


def matches(graph: GraphModule) -> dict[Candidate, Match]:
    """In the graph's order, whatever the target."""
    found: dict[Candidate, Match] = {}
    for call in map(GraphCall, filter(nodes.op_of, graph.graph.nodes)):
        for rule in (rule for rule in RULES if call.op in rule.ops or not rule.ops):
            for number, match in enumerate(rule.match(call)):
                found[_candidate(f"{rule.name} {call.node.name} {number}", rule, call.node, match)] = match
    return found


def _candidate(name: str, rule: Rule, node: Node, match: Match) -> Candidate:
    makers = [match.result]
    while nodes.op_of(makers[-1]) in FOLDED:
        makers.append(GraphCall(makers[-1]).x)
    return Candidate(
        id=name,
        rule=rule.name,
        kind=rule.kind,
        sign=rule.sign,
        why=rule.why,
        source=sources.of_node(node),
        function=nodes.source_function(node),
        in_a_layer=sources.is_in_a_layer(node),
        in_place=nodes.op_name(node).split(".")[1].endswith("_"),
        forms=tuple(match.forms),
        elements=math.prod(shape(match.inputs[0])),
        makers=tuple(map(sources.of_node, makers)),
        reader=sources.of_node(match.only_for) if match.only_for and match.only_for.op != "output" else None,
    )
