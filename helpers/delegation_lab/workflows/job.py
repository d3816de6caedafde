"""One request's way through the stages. Each stage's product is found in the cache, or made and kept there."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import msgspec

from ..analysis import concerns
from ..models.recipe import Model, Recipe, with_recipe
from ..results.findings import Finding, ranked
from ..results.report import Provenance, Report
from ..settings.options import BuildOptions
from ..settings.targets import Target
from ..support import memory
from ..support.files import write_atomically
from ..support.progress import Progress
from ..support.quiet import importing
from ..toolchain import regions
from . import cache, keys

if TYPE_CHECKING:
    from torch.export import ExportedProgram

T = TypeVar("T")


@dataclass(frozen=True)
class Built:
    folder: Path  # good until the job ends
    report: Report


@dataclass(frozen=True)
class Graph:
    program: ExportedProgram
    findings: tuple[Finding, ...]  # about the model and its data


@dataclass
class Job:
    recipe: Recipe
    options: BuildOptions
    use_cache: bool
    progress: Progress
    _held: ExitStack = field(default_factory=ExitStack)
    _uncached: dict[str, Path] = field(default_factory=dict)

    def product(self, key: str, make: Callable[[Path], None]) -> tuple[Path, bool]:
        """A stage's folder, which lasts until the job ends, and whether it was already in the cache."""
        return self._held.enter_context(cache.entry(key, make, self.progress, self.use_cache))

    def converted(self, target: Target) -> Graph:
        """The quantized graph. Every member of a family shares it, and so does every input that is run."""
        made: list[ExportedProgram] = []

        def make(folder: Path) -> None:
            # In order of cost, so that a bad input is reported as early as it can be.
            self.progress("Reading the weights and the calibration data")
            self.recipe.fetch()
            samples, original = self.recipe.calibration.load(), self._exported()
            with importing():
                from ..models.concerns import Ranges
                from ..toolchain import converted, quantize
            self.progress("Calibrating and quantizing")
            ranges = Ranges(self.recipe.input_names)
            module = quantize.quantize(original.program, ranges.watching(samples), target)
            made.append(quantize.exported(module, original.program))
            converted.save(made[0], folder)
            (folder / "findings.json").write_bytes(msgspec.json.encode([*original.findings, *ranges.findings()]))

        def load(folder: Path) -> Graph:
            findings = msgspec.json.decode((folder / "findings.json").read_bytes(), type=tuple[Finding, ...])
            if made:
                return Graph(made.pop(), findings)
            self.progress("Loading the quantized model")
            with importing():
                from ..toolchain import converted
            return Graph(converted.load(folder), findings)

        key = self._key("converted", target.family)
        if not self.use_cache:
            if key not in self._uncached:
                self._uncached[key] = self.product(key, make)[0]
            return load(self._uncached[key])
        # Not held: another process may want this graph for another target while this one lowers it.
        with cache.entry(key, make, self.progress) as (folder, _):
            return load(folder)

    def built(self, target: Target) -> Built:
        provenance = self.provenance("build", target)

        def make(folder: Path) -> Report:
            graph = self.converted(target) if self.options.quantized else self._exported()
            with importing():
                from ..runners import judging, program
                from ..runners.runtime import Runtime
                from ..toolchain import stages
            memory.release()
            self.progress("Lowering with ExecuTorch and compiling with Vela (the slow stage)")
            lowered = stages.lowered(graph.program, target, folder)
            memory.release(collect=False)
            with Runtime() as runtime:  # it loads on another core meanwhile
                self.progress("Packaging the .pte")
                report = stages.packaged(lowered, provenance, folder)
                self.progress("Checking the .pte")
                packaged = program.read((folder / stages.PTE).read_bytes())
                judgement = judging.judge(packaged, runtime, report)
            return dataclasses.replace(
                report,
                findings=judgement.findings + graph.findings,
                runtime_trials=judgement.trials,
                inputs=judging.ports(packaged, packaged.inputs),
                outputs=judging.ports(packaged, packaged.outputs),
            )

        return self._report(provenance, make)

    def recompiled(self, base: Built, target: Target) -> Built:
        """`base` is a build for the same family. Only Vela runs, so there is no .pte."""

        def make(folder: Path) -> Report:
            self.progress(f"Compiling with Vela for {target.npu}, {target.system_config}, {target.memory_mode}")
            names = map(regions.folder_name, range(1, len(base.report.regions) + 1))
            found = tuple(regions.recompile(base.folder / name, target, folder / name) for name in names)
            return dataclasses.replace(Report.load(base.folder), regions=found, pte_path=None, pte_bytes=None)

        return self._report(self.provenance("sweep", target), make)

    def provenance(self, kind: str, target: Target) -> Provenance:
        recipe, quantized = self.recipe, self.options.quantized
        return Provenance(
            model=recipe.name,
            weights=recipe.weights,
            untrained=recipe.untrained,
            precision=self.options.precision,
            calibration=recipe.calibration.description if quantized else "none",
            target=target.npu,
            system_config=target.system_config,
            memory_mode=target.memory_mode,
            versions=dict(keys.versions()),
            key=self._key(kind, target),
            notes=recipe.notes + (recipe.calibration.notes if quantized else ()),
        )

    def _key(self, kind: str, target: Target | str) -> str:
        data = self.recipe.calibration.identity if self.options.quantized else None
        return keys.key(kind, self.recipe.identity, data, self.options, target)

    def _exported(self) -> Graph:
        self.recipe.fetch()
        self.progress("Exporting the model")
        program = self.recipe.export()
        self.progress("Loading ExecuTorch")
        from ..models.concerns import training_mode

        return Graph(program, tuple(training_mode(program)))

    def _report(self, provenance: Provenance, make: Callable[[Path], Report]) -> Built:
        def save(folder: Path) -> None:
            write_atomically(folder / "report.json", make(folder).to_json())

        folder, hit = self.product(provenance.key, save)
        # Names, notes and the example's layout are no part of the key, so they come from this request.
        report = dataclasses.replace(Report.load(folder), provenance=provenance, cached=hit)
        findings = ranked([*(report.findings or ()), *self.recipe.findings, *concerns.of(report)])
        return Built(folder, dataclasses.replace(report, findings=findings))


def with_job(model: Model, options: BuildOptions, use_cache: bool, progress: Progress, action: Callable[[Job], T]) -> T:
    def attempt(recipe: Recipe) -> T:
        with ExitStack() as held:
            return action(Job(recipe, options, use_cache, progress, held))

    return with_recipe(model, attempt)
