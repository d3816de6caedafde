"""From forms to the advice that a user reads. A line that can be pasted is offered only once it has been tried."""

from __future__ import annotations

import copy
import dataclasses
import keyword
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from ..core.process import quietly
from ..core.results.findings import IMPORTS, Advice
from ..models import exporting
from ..models.data.calibration import Sample
from ..models.recipe import Recipe
from . import proving
from .candidates import Candidate, Form

DROP_IN = "To use it: "
TOLERANCE = 1e-3  # of the model's largest output
NO_LAYERS = "A .pt2, or a repaired model, has no layers to replace."


class Suggestion(NamedTuple):
    candidate: Candidate
    form: Form


def advice(chosen: Sequence[tuple[Candidate, Form | None]], recipe: Recipe) -> list[Advice]:
    """One for each of `chosen`, in order."""
    named = _with_names_of_their_own([form for _, form in chosen])
    suggestions = [Suggestion(found, form) for (found, _), form in zip(chosen, named, strict=True) if form]
    working = _working_drop_ins(suggestions, recipe)

    def use(suggestion: Suggestion) -> str:
        if recipe.module is None:
            exact = suggestion.candidate.kind == "exact"
            return f"{NO_LAYERS} " + ("`repair` can make this change in its graph." if exact else "Change its source.")
        return DROP_IN + _statement(suggestion) if suggestion in working else _in_words(suggestion)

    return [
        Advice(
            rule=found.rule,
            kind=found.kind,
            module=found.source.module,
            line=found.source.line,
            why=found.why,
            code=form.code if form else "",
            use=use(Suggestion(found, form)) if form else "",
        )
        for (found, _), form in zip(chosen, named, strict=True)
    ]


def _with_names_of_their_own(forms: Sequence[Form | None]) -> list[Form | None]:
    """Pasted into one file, a second class of the same name would replace the first."""
    codes: dict[str, list[str]] = {}

    def renamed(form: Form) -> Form:
        known = codes.setdefault(form.name, [])
        if form.code not in known:
            known.append(form.code)
        name = form.name if form.code == known[0] else f"{form.name}{known.index(form.code) + 1}"
        return dataclasses.replace(form, name=name, code=form.code.replace(f"class {form.name}(", f"class {name}("))

    return [renamed(form) if form else None for form in forms]


def _statement(suggestion: Suggestion) -> str:
    path, form = suggestion.candidate.source.path, suggestion.form
    if path == "forward":
        layer = "model"
    elif all(part.isidentifier() and not keyword.iskeyword(part) for part in path.split(".")):
        layer = f"model.{path}"
    else:
        old = f"model.get_submodule({path!r})" if form.takes_old else ""
        return f"model.set_submodule({path!r}, {form.name}({old}))"
    return f"{layer} = {form.name}({layer if form.takes_old else ''})"


def _in_words(suggestion: Suggestion) -> str:
    found, form = suggestion
    call = f"{form.name}({'old' if form.takes_old else ''})({', '.join(form.inputs)})"
    place = " ".join(found.source.where.replace("`", "").split())
    if found.sign == "lost-output":
        reader = " ".join(found.reader.module.split()) if found.reader else "the model's output"
        return f"In forward(), pass the result of {place} through {call} on its way to {reader}."
    if found.sign == "bad-commands":
        return f"Put {call} in front of {found.function}() in {place}."
    if found.in_a_layer:
        said = [
            f"This is no drop-in for {place}: it stands only for that layer's call of {found.function}(), and "
            f"no one module is known to keep the outputs. Write the layer out, with {call} for that call."
        ]
    else:
        said = [f"In {place}, put {call} in place of the call of {found.function}()."]
    if form.takes_old:
        said.append("`old` is whatever holds the weights; make the module once, in __init__.")
    if found.in_place:
        said.append(
            "That call changes its input and this does not, so use the result wherever the input is read later."
        )
    return " ".join(said)


def _working_drop_ins(suggestions: Sequence[Suggestion], recipe: Recipe) -> list[Suggestion]:
    """Those that keep the model's outputs when they are all pasted together."""
    possible = [one for one in suggestions if one.candidate.in_a_layer and not one.candidate.adds_a_step]
    possible = [one for one in possible if not any(_clash(one, other) for other in possible)]
    if not possible or recipe.module is None:
        return []
    trial = _PasteTrial(recipe.module(), next(iter(recipe.calibration.load())), recipe.keywords)
    exact = [one for one in possible if one.candidate.kind == "exact"]
    if not trial.passes(exact):
        exact = [one for one in exact if trial.passes([one])]
        exact = exact if trial.passes(exact) else []
    # A change that needs retraining moves the outputs, so all that it can keep is their shapes.
    # A layer that works in place can be swapped if its exact form, which does not, has passed.
    swappable = {one.candidate.source for one in exact}
    others = [one for one in possible if one.candidate.kind != "exact"]
    others = [one for one in others if not one.candidate.in_place or one.candidate.source in swappable]
    return exact + [one for one in others if trial.passes([one], shapes_only=True)]


def _clash(one: Suggestion, other: Suggestion) -> bool:
    """Two calls of one layer that need different code."""
    same_layer = (one.candidate.source.path, one.candidate.kind) == (other.candidate.source.path, other.candidate.kind)
    return same_layer and one.form != other.form


class _PasteTrial:
    """The model on a real sample, on large values, and on a batch of another size if it takes one."""

    def __init__(self, module: nn.Module, sample: Sample, keywords: bool) -> None:
        self.module, self.keywords = module, keywords
        sample = exporting.as_inputs(sample)
        doubled = tree_map_only(Tensor, lambda x: torch.cat([x, x.flip(-1)]) if x.ndim else x, sample)
        tried = ((inputs, self._outputs(module, inputs)) for inputs in (sample, *proving.seeded(sample, [30]), doubled))
        self.cases = [(inputs, outputs) for inputs, outputs in tried if outputs is not None]

    def passes(self, suggestions: Sequence[Suggestion], shapes_only: bool = False) -> bool:
        if not suggestions:
            return True
        names: dict[str, Any] = {"model": copy.deepcopy(self.module), "__name__": __name__}
        lines = [IMPORTS, *(one.form.code for one in suggestions), *dict.fromkeys(map(_statement, suggestions))]
        try:
            exec(compile("\n".join(lines), "<advice>", "exec"), names)
        except Exception:  # the user would meet the same
            return False
        pairs = [(self._outputs(names["model"], inputs), expected) for inputs, expected in self.cases]
        if not pairs or any(actual is None for actual, _ in pairs):
            return False
        if shapes_only:
            return all(_shapes(actual) == _shapes(expected) for actual, expected in pairs)
        return all(proving.error(actual, expected) <= TOLERANCE for actual, expected in pairs)

    def _outputs(self, module: nn.Module, inputs: Sample) -> Any:
        """None if it does not run on them."""
        try:
            with quietly(), torch.no_grad():
                return exporting.call_module(module, inputs, self.keywords)
        except Exception:
            return None


def _shapes(outputs: Any) -> list[torch.Size]:
    return [tensor.shape for tensor in exporting.tensors(outputs)]
