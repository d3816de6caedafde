"""The public interface as data. Each tests/data/released*/interface.json is what this gave for a release."""

import inspect

import delegation_lab as lab
from delegation_lab.cli.arguments import parser


def parameters(function):
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def functions():
    owners = {"lab": lab, "models": lab.models, "views": lab.views, "lessons": lab.lessons}
    named = {f"{prefix}.{name}": getattr(owner, name) for prefix, owner in owners.items() for name in owner.__all__}
    named |= {f"Playground.{name}": getattr(lab.Playground, name) for name in ("play", "score", "panel")}
    plain = ("lab.LabError", "lab.Report")  # raised or returned, never made by hand
    return {name: parameters(x) if callable(x) and name not in plain else [] for name, x in named.items()}


def commands():
    (choices,) = (action.choices for action in parser()._actions if action.choices)
    return {
        name: {" ".join(a.option_strings) or a.dest: [a.nargs, str(a.default)] for a in command._actions}
        for name, command in choices.items()
    }
