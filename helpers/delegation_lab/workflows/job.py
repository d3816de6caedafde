"""One request's way through the stages. Each stage's product is found in the cache, or made and kept there."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ..models.recipe import Model, Recipe, with_recipe
from ..results.report import Provenance, Report
from ..settings.options import BuildOptions
from ..settings.targets import Target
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

    def converted(self, target: Target) -> ExportedProgram:
        """The quantized graph. Every member of a family shares it, and so does every input that is run."""
        made: list[ExportedProgram] = []

        def make(folder: Path) -> None:
            # In order of cost, so that a bad input is reported as early as it can be.
            self.progress("Reading the weights and the calibration data")
            self.recipe.fetch()
            samples = self.recipe.calibration.load()
            program = self._exported()
            with importing():
                from ..toolchain import converted, quantize
            self.progress("Calibrating and quantizing")
            made.append(quantize.exported(quantize.quantize(program, samples, target), program))
            converted.save(made[0], folder)

        def load(folder: Path) -> ExportedProgram:
            self.progress("Loading the quantized model")
            with importing():
                from ..toolchain import converted
            return converted.load(folder, self.recipe.exported)

        key = self._key("converted", target.family)
        if not self.use_cache:
            if key not in self._uncached:
                self._uncached[key] = self.product(key, make)[0]
            return made.pop() if made else load(self._uncached[key])
        # Not held: another process may want this graph for another target while this one lowers it.
        with cache.entry(key, make, self.progress) as (folder, _):
            return made.pop() if made else load(folder)

    def built(self, target: Target) -> Built:
        provenance = self.provenance("build", target)

        def make(folder: Path) -> Report:
            program = self.converted(target) if self.options.quantized else self._exported()
            with importing():
                from ..toolchain import stages
            return stages.build(program, target, provenance, folder, self.progress)

        return self._report(provenance, make)

    def recompiled(self, base: Built, target: Target) -> Built:
        """`base` is a build for the same family. Only Vela runs, so there is no .pte."""

        def make(folder: Path) -> Report:
            self.progress(f"Compiling with Vela for {target.npu}, {target.system_config}, {target.memory_mode}")
            names = map(regions.folder_name, range(1, len(base.report.regions) + 1))
            found = tuple(regions.recompile(base.folder / name, target, folder / name) for name in names)
            return dataclasses.replace(base.report, regions=found, pte_path=None, pte_bytes=None)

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

    def _exported(self) -> ExportedProgram:
        self.recipe.fetch()
        self.progress("Exporting the model")
        program = self.recipe.export()
        self.progress("Loading ExecuTorch")
        return program

    def _report(self, provenance: Provenance, make: Callable[[Path], Report]) -> Built:
        def save(folder: Path) -> None:
            write_atomically(folder / "report.json", make(folder).to_json())

        folder, hit = self.product(provenance.key, save)
        # Names and notes are no part of the key, so they come from this request, not from the entry.
        return Built(folder, dataclasses.replace(Report.load(folder), provenance=provenance, cached=hit))


def with_job(model: Model, options: BuildOptions, use_cache: bool, progress: Progress, action: Callable[[Job], T]) -> T:
    def attempt(recipe: Recipe) -> T:
        with ExitStack() as held:
            return action(Job(recipe, options, use_cache, progress, held))

    return with_recipe(model, attempt)
