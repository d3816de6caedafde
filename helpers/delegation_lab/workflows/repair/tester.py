"""The work behind a repair's search: proving forms, and building the model with them."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from ... import models
from ...accuracy.comparing import outputs_over
from ...core.data_options import DataOptions
from ...core.errors import DownloadError, LabError, MachineError
from ...core.options import BuildOptions
from ...core.process import stage
from ...core.progress import silent
from ...core.results.agreement import Agreement, compare
from ...core.results.findings import errors
from ...core.results.repair import Rewrite
from ...core.results.report import Report
from ...core.words import counted
from ...models import exporting
from ...rewrites import advising, applying, matching, proving
from ...rewrites.candidates import Candidate
from ...rewrites.search import Choice, Forms, Group, Search, TriedBuild
from .. import cache, keys
from ..job import Job
from .repaired_model import KeptBuilds, with_plan

PROOF_SAMPLES, ACCURACY_SAMPLES = 32, 8
LARGE_GRAPH = 100  # operators. Below this a whole build is as quick as one layer's, and is the better guide.


def plan_of(choice: Choice) -> dict[str, str]:
    return {candidate.id: candidate.form(name).name for group, name in choice.items() for candidate in group}


class RewriteTester:
    def __init__(self, builds: KeptBuilds) -> None:
        self.builds, self.progress, recipe = builds, builds.job.progress, builds.job.recipe
        self.samples = list(itertools.islice(recipe.calibration.load(), PROOF_SAMPLES))
        self.program = recipe.export()
        self.recipe = dataclasses.replace(recipe, export=lambda: self.program)
        with stage("Reading the model", "Check that model(*example_inputs) runs."):
            self.graph = self.program.module(check_guards=False)
            self.matches = {} if recipe.already_quantized else matching.matches(self.graph)
        self.search = Search(list(self.matches), self.attempt, self.forms_of)
        self.first_error: LabError | None = None
        self._attempts: dict[str, TriedBuild] = {}
        self._errors: dict[tuple[Candidate, str], float] = {}
        self._dropped: dict[Group, dict[str, str]] = {}
        self._expected = outputs_over(self.program, self.samples[:ACCURACY_SAMPLES])

    def attempt(self, choice: Choice) -> TriedBuild:
        plan = plan_of(choice)
        if (name := repr(sorted(plan.items()))) not in self._attempts:
            try:
                self._attempts[name] = self._built(plan)
            except (DownloadError, MachineError):
                raise
            except LabError as error:
                self.first_error = self.first_error if plan else error
                self._attempts[name] = TriedBuild(None, failure=f"The model does not build with it. {error}")
        return self._attempts[name]

    def _built(self, plan: dict[str, str]) -> TriedBuild:
        recipe = with_plan(self.recipe, plan)
        if plan:
            self.progress(f"Trying {counted(len(plan), 'rewrite')}")
            changed = recipe.export()
            if (error := proving.of_model(self.program, changed, self.samples)) > proving.MODEL_TOLERANCE:
                return TriedBuild(None, failure=f"The layer is equal, but the model's output changes, by {error:.2g}.")
            recipe = dataclasses.replace(recipe, export=lambda: changed)
        with self.builds.job.on(recipe) as job:
            return TriedBuild(self.builds.built(job).report, self._agreement(job) if job.calibrates else None)

    def _agreement(self, job: Job) -> Agreement:
        def measure() -> Agreement:
            found = outputs_over(job.converted(self.builds.target).program, self.samples[:ACCURACY_SAMPLES])
            return compare(found, self._expected)

        key = keys.key("agreement", job.converted_key(self.builds.target))
        return cache.remembered(key, Agreement, measure, job.progress, job.use_cache)[0]

    def forms_of(self, groups: Sequence[Group]) -> dict[Group, Forms]:
        self.progress("Comparing each rewrite with its layer, in floating point")
        pairs = [(found, form) for group in groups for found in group for form in found.forms]
        measured = proving.of_layers(self.graph, [(self.matches[found], form) for found, form in pairs], self.samples)
        self._errors |= {(found, form.name): error for (found, form), error in zip(pairs, measured, strict=True)}
        return {group: self._ranked(group) for group in groups}

    def _ranked(self, group: Group) -> Forms:
        largest = max(group, key=lambda found: found.elements)
        dropped = self._dropped[group] = {
            form.name: f"It is not exact here: it differs from the layer by {error:.2g} of the largest value."
            for form in largest.forms
            if (error := max(self._errors[found, found.form(form.name).name] for found in group)) > proving.TOLERANCE
        }
        names = [form.name for form in largest.forms if form.name not in dropped]
        is_small = sum(node.op == "call_function" for node in self.graph.graph.nodes) < LARGE_GRAPH
        if len(names) < 2 or is_small or largest.adds_a_step:  # an added step helps only among its neighbours
            return Forms(names, ranked=False)
        alone = {name: self._alone(largest, name) for name in names}
        whole = {name: report for name, report in alone.items() if report and not errors(report.findings)}
        names.sort(key=lambda name: whole[name].total_ms or 0 if name in whole else math.inf)
        for name in names[1:] if whole else ():
            figures = (
                name in whole and f"{whole[name].best_cycles:,} NPU cycles, against {whole[names[0]].best_cycles:,}"
            )
            dropped[name] = f"By itself it takes {figures}." if figures else "By itself it does not build soundly."
        return Forms(names, ranked=bool(whole))

    def _alone(self, candidate: Candidate, name: str) -> Report | None:
        """Channels last, as its neighbours on the NPU would hand it an image."""
        self.progress(f"Building {name} by itself")
        match, job = self.matches[candidate], self.builds.job
        like = tuple(torch.zeros(node.meta["val"].shape) for node in match.inputs)
        (inputs,) = proving.seeded(like, [1])
        layer = models.custom(applying.module_of(candidate.form(name), match, self.graph), inputs)
        options = BuildOptions(activations=job.options.activations, channels_last=like[0].ndim == 4)
        request = dataclasses.replace(job.request, options=options, data=DataOptions())
        try:
            with Job.of(layer, request, job.use_cache, silent) as small:
                return small.built(self.builds.target).report
        except MachineError:
            raise
        except LabError:
            return None

    def rewrites(self, kept: Choice) -> Iterator[Rewrite]:
        tried = {group: self.search.tried.get(group, group[0].forms[0].name) for group in self.search.forms}
        chosen = [(group, found, found.form(name)) for group, name in tried.items() for found in group]
        advised = advising.advice([(found, form) for _, found, form in chosen], self.recipe)
        for (group, found, form), advice in zip(chosen, advised, strict=True):
            name, error = tried[group], self._errors[found, form.name]
            notes = self._dropped[group] | self.search.others.get(group, {})
            yield Rewrite(
                **vars(advice),
                applied=group in kept,
                reason=self.search.reasons.get(group) or notes.get(name, "The model builds without it."),
                largest_error=error if math.isfinite(error) else None,
                other_forms=tuple(f"{other}: {note}" for other, note in notes.items() if other != name),
            )

    def save(self, plan: dict[str, str], path: Path) -> None:
        program = with_plan(self.recipe, plan).export()
        if self.recipe.example_inputs is None:  # a built-in model's is all zeros, which would calibrate nothing
            program.example_inputs = exporting.as_inputs(self.samples[0]), {}
        with stage("Saving the repaired model", applying.REMEDY):
            torch.export.save(program, path)
