"""The layers that a rule could rewrite, as plain data, and which of them are in trouble in a build."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ..core.results.findings import Finding, Kind, errors
from ..core.results.program import Description, Source
from ..core.results.report import Report

# What shows that a layer needs its rule. One that can stop a build needs it on the CPU too.
Sign = Literal["on-cpu", "stops-build", "lost-output", "wrong-width", "bad-commands"]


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
    in_a_layer: bool  # that call is inside a layer of torch.nn, which might be replaced whole
    in_place: bool  # it changes its input
    forms: tuple[Form, ...]  # the advice shows the first
    elements: int  # of its first input
    makers: tuple[Source, ...] = ()  # for an added step: the modules that the compiler may name for its input
    reader: Source | None = None  # and what reads its result; None for the model's output

    @property
    def adds_a_step(self) -> bool:
        """Whether its module goes between two layers, and replaces neither."""
        return self.sign in ("lost-output", "bad-commands")

    def form(self, name: str) -> Form:
        return next((form for form in self.forms if form.name == name), self.forms[0])


def in_trouble(
    candidates: Sequence[Candidate], program: Description | Report, findings: Sequence[Finding] | None
) -> list[Candidate]:
    mismatches = {finding.module for finding in errors(findings) if finding.id == "interface-mismatch"}
    on_cpu = {(op.path, op.line, op.origin) for op in program.cpu_ops}
    lost = set(_lost_outputs(candidates, program)) if mismatches else set()
    miscompiled = set(_miscompiled(candidates, findings))

    def shows_its_sign(candidate: Candidate) -> bool:
        if candidate.sign == "lost-output":
            return candidate in lost
        if candidate.sign == "bad-commands":
            return candidate in miscompiled
        if candidate.sign == "wrong-width":
            return candidate.source.module in mismatches
        path, line = candidate.source.path, candidate.source.line
        return (path, line, candidate.function) in on_cpu or (path, line, "") in on_cpu

    return list(filter(shows_its_sign, candidates))


def _lost_outputs(candidates: Sequence[Candidate], program: Description | Report) -> Iterator[Candidate]:
    copies = [candidate for candidate in candidates if candidate.sign == "lost-output"]
    on_cpu = {(op.path, op.line) for op in program.cpu_ops}
    for maker in {end.path for step in program.steps for end in step.exits if end.read_inside}:
        made = [copy for copy in copies if any(source.path == maker for source in copy.makers)]
        leaving = [copy for copy in made if copy.reader is None or (copy.reader.path, copy.reader.line) in on_cpu]
        yield from leaving or made[-1:]  # failing those, the last reader is the likeliest to be in a later region


def _miscompiled(candidates: Sequence[Candidate], findings: Sequence[Finding] | None) -> Iterator[Candidate]:
    """Vela knows merged layers by one name, which may be the activation's or that of the layer before it."""
    suspects = [candidate for candidate in candidates if candidate.sign == "bad-commands"]
    for module in {finding.module for finding in errors(findings) if finding.id == "bad-commands"}:
        named = [one for one in suspects if any(source.module == module for source in (one.source, *one.makers))]
        yield from named or suspects  # failing those, any of them may be the one
