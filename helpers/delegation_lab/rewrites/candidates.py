"""The layers that a rule could rewrite, as plain data, and which of them are in trouble in a build."""

from __future__ import annotations

import keyword
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ..results.advice import Advice, Kind
from ..results.findings import errors
from ..results.report import Report, Source

# What shows that a layer needs its rule. One that can stop a build needs it on the CPU too.
Sign = Literal["on-cpu", "stops-build", "lost-output", "wrong-width"]


@dataclass(frozen=True)
class Form:
    """One way to write a layer."""

    name: str  # of the class in `code`
    code: str
    inputs: tuple[str, ...] = ("x",)
    takes_old: bool = False  # it is made from the layer that it replaces, for the weights


@dataclass(frozen=True)
class Candidate:
    id: str
    rule: str
    kind: Kind
    sign: Sign
    why: str
    source: Source
    function: str  # what the user's code calls there
    whole_layer: bool  # that call is all that a layer of torch.nn does
    forms: tuple[Form, ...]  # the advice shows the first
    elements: int  # of its first input
    makers: tuple[str, ...] = ()  # for a lost output: the modules that the compiler may name for it
    reader: Source | None = None  # and what reads the copy; None for the model's output

    def form(self, name: str) -> Form:
        return next((form for form in self.forms if form.name == name), self.forms[0])

    def advice(self, form: Form | None) -> Advice:
        code, use = (form.code, self._use(form)) if form else ("", "")
        about = self.source
        return Advice(
            rule=self.rule, kind=self.kind, module=about.module, line=about.line, why=self.why, code=code, use=use
        )

    def _use(self, form: Form) -> str:
        path, call = self.source.path, f"({', '.join(form.inputs)})"
        if self.sign == "lost-output":
            reader = " ".join(self.reader.module.split()) if self.reader else "the model's output"
            return f"In forward(), pass this result through {form.name}(){call} on its way to {reader}."
        if not self.whole_layer:
            if form.takes_old:
                return f"Make one from whatever holds the weights, and call it in place of {self.function}()."
            return f"In forward(), put {form.name}(){call} in place of the call of {self.function}()."
        if path == "forward":
            return f"To use it: model = {form.name}({'model' * form.takes_old})"
        if all(part.isidentifier() and not keyword.iskeyword(part) for part in path.split(".")):
            return f"To use it: model.{path} = {form.name}({f'model.{path}' * form.takes_old})"
        old = f"model.get_submodule({path!r})" * form.takes_old
        return f"To use it: model.set_submodule({path!r}, {form.name}({old}))"


def in_trouble(candidates: Sequence[Candidate], report: Report) -> list[Candidate]:
    mismatches = {finding.module for finding in errors(report.findings) if finding.id == "interface-mismatch"}
    on_cpu = {(op.path, op.line, op.origin) for op in report.cpu_ops}
    found = set(_lost_outputs(candidates, report)) if mismatches else set()
    for candidate in candidates:
        place = candidate.source.path, candidate.source.line
        if (
            candidate.sign == "wrong-width"
            and candidate.source.module in mismatches
            or candidate.sign in ("on-cpu", "stops-build")
            and {(*place, candidate.function), (*place, "")} & on_cpu
        ):
            found.add(candidate)
    return [candidate for candidate in candidates if candidate in found]


def _lost_outputs(candidates: Sequence[Candidate], report: Report) -> Iterator[Candidate]:
    copies = [candidate for candidate in candidates if candidate.sign == "lost-output"]
    on_cpu = {(op.path, op.line) for op in report.cpu_ops}
    for maker in {end.path for step in report.steps for end in step.exits if end.read_inside}:
        made = [copy for copy in copies if maker in copy.makers]
        leaving = [copy for copy in made if copy.reader is None or (copy.reader.path, copy.reader.line) in on_cpu]
        yield from leaving or made[-1:]  # failing those, the last reader is the likeliest to be in a later region


def advice_for(candidates: Sequence[Candidate], report: Report) -> tuple[Advice, ...]:
    troubled = in_trouble(candidates, report)
    return tuple(dict.fromkeys(found.advice(found.forms[0] if found.forms else None) for found in troubled))
