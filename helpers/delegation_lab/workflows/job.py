"""One request's way through the stages. Each stage's product is found in the cache, or made and kept there."""

from __future__ import annotations

import dataclasses
import hashlib
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from ..core.errors import LabError, LayerUnknown
from ..core.options import BuildOptions
from ..core.process import importing, stage
from ..core.progress import Progress
from ..core.request import Request
from ..core.results.findings import Finding, unchecked
from ..core.results.provenance import Provenance
from ..core.results.report import Report
from ..core.targets import Target
from ..models.recipe import Model, Recipe, recipe_of
from ..rewrites.candidates import Candidate
from . import assembling, cache, compiling, keys
from .assembling import Parts
from .compiling import Graph

if TYPE_CHECKING:
    from torch.export import ExportedProgram

_Notes = tuple[tuple[Finding, ...], tuple[Candidate, ...], dict[int, tuple[float, float]]]


@dataclass(frozen=True)
class Built:
    folder: Path  # good until the job ends
    report: Report


@dataclass
class Job:
    """Use it in a `with`: the folders of its products last until that ends."""

    recipe: Recipe
    request: Request
    use_cache: bool
    progress: Progress
    is_a_trial: bool = False  # of a search, which need not know why a build fails
    _held: ExitStack = field(default_factory=ExitStack)
    _uncached: dict[str, Path] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.recipe.already_quantized and (self.options.cures or not self.options.quantized):
            raise LabError(
                f"{self.recipe.name} is already quantized, and is lowered as it is. Leave out "
                f"{(self.options.cures or ['--fp32'])[0]}, or give the float model."
            )

    @staticmethod
    def of(model: Model, request: Request, use_cache: bool, progress: Progress) -> Job:
        return Job(recipe_of(model, request.data, request.options.channels_last), request, use_cache, progress)

    def __enter__(self) -> Job:
        return self

    def __exit__(self, *error: Any) -> None:
        self._held.__exit__(*error)

    @property
    def options(self) -> BuildOptions:
        return self.request.options

    @property
    def calibrates(self) -> bool:
        return self.options.quantized and not self.recipe.already_quantized

    @property
    def is_uncalibrated(self) -> bool:
        return self.calibrates and self.recipe.calibration.is_missing

    def product(self, key: str, make: Callable[[Path], None]) -> tuple[Path, bool]:
        """A stage's folder, which lasts until the job ends, and whether it was already in the cache."""
        return self._held.enter_context(cache.entry(key, make, self.progress, self.use_cache))

    def on(self, recipe: Recipe, options: BuildOptions | None = None) -> Job:
        """Another job with the same request, for another model or with other options."""
        request = dataclasses.replace(self.request, options=options or self.options)
        return Job(recipe, request, self.use_cache, self.progress, is_a_trial=True)

    def converted(self, target: Target) -> Graph:
        """The graph to lower. Every member of a family shares a quantized one, and so does every input that is run."""
        if not self.calibrates:
            return self._exported()
        made: list[ExportedProgram] = []

        def make(folder: Path) -> None:
            # In order of cost, so that a bad input is reported as early as it can be.
            self.progress("Reading the weights and the calibration data")
            self.recipe.fetch()
            samples, original = self.recipe.calibration.load(), self._exported()
            with importing():
                from ..models.concerns import Ranges
                from ..rewrites.matching import matches
                from ..toolchain import converted, quantize, shortcuts
            self.progress("Calibrating and quantizing")
            ranges = Ranges(self.recipe.input_names)
            module, faults = quantize.quantize(
                original.program, ranges.watching(samples), target, self.options, self.recipe.links
            )
            made.append(quantize.exported(module, original.program))
            with shortcuts.taken():
                converted.save(made[0], folder)
                with stage("Looking for rewrites", "Build with --fp32 to see whether the model itself is at fault."):
                    candidates = list(matches(original.program.module(check_guards=False)))
            notes = [*original.findings, *ranges.findings(not self.is_uncalibrated), *faults], candidates, ranges.seen
            (folder / "notes.json").write_bytes(msgspec.json.encode(notes))

        def load(folder: Path) -> Graph:
            notes = msgspec.json.decode((folder / "notes.json").read_bytes(), type=_Notes)
            if made:
                return Graph(made.pop(), *notes)
            self.progress("Loading the quantized model")
            with importing():
                from ..toolchain import converted
            return Graph(converted.load(folder), *notes)

        key = self.converted_key(target)
        if not self.use_cache:
            if key not in self._uncached:
                self._uncached[key] = self.product(key, make)[0]
            return load(self._uncached[key])
        # Not held: another process may want this graph for another target while this one lowers it.
        with cache.entry(key, make, self.progress) as (folder, _):
            return load(folder)

    def converted_key(self, target: Target) -> str:
        return self._key("converted", self.options.before_lowering(), target.family)

    def built(self, target: Target) -> Built:
        def make(folder: Path) -> Parts:
            graph = self.converted(target)
            try:
                return compiling.parts(self.recipe, graph, target, self.options.int8_io, folder, self.progress)
            except LayerUnknown as error:
                if self.is_a_trial:
                    raise
                from ..accuracy import locating

                raise locating.explained(error, graph.program, target, self.progress) from error.__cause__

        return self._report("build", target, make)

    def recompiled(self, base: Built, target: Target) -> Built:
        """`base` is a build for the same family. Only Vela runs, so there is no .pte."""

        def make(folder: Path) -> Parts:
            self.progress(f"Compiling with Vela for {target.npu}, {target.system_config}, {target.memory_mode}")
            return compiling.recompiled(base.folder, target, folder)

        return self._report("sweep", target, make)

    def provenance(self, kind: str, target: Target) -> Provenance:
        recipe, options, quantized = self.recipe, self.options, self.calibrates
        if quantized:
            calibration = recipe.calibration.description
        else:
            calibration = "none: it came quantized" if recipe.already_quantized else "none"
        return Provenance(
            model=recipe.name,
            weights=recipe.weights,
            untrained=recipe.untrained,
            **vars(options),
            calibration=calibration,
            target=target.npu,
            system_config=target.system_config,
            memory_mode=target.memory_mode,
            versions=dict(keys.versions()),
            key=self._key(kind, options, target),
            notes=(recipe.calibration.notes if quantized else ()) + target.notes,
            state=recipe.links,
            already_quantized=recipe.already_quantized,
            vela_ini=Path(target.vela_ini).name if target.vela_ini else None,
            system_digest=hashlib.sha256(target.sections.encode()).hexdigest()[:16],
            optimise=target.optimise,
            arena_cache_size=target.arena_cache_size,
            has_dram=target.has_dram,
            weights_in_sram=target.weights_in_sram,
            arena_behind_a_cache=target.arena_behind_a_cache,
            uncalibrated=self.is_uncalibrated,
            preprocessing=recipe.preprocessing.steps if recipe.preprocessing else None,
        )

    def _key(self, kind: str, options: BuildOptions, target: Target | str) -> str:
        data = self.recipe.calibration.identity if self.calibrates else None
        return keys.key(
            kind, self.recipe.identity, self.recipe.module is None, self.recipe.links, data, options, target
        )

    def _exported(self) -> Graph:
        self.recipe.fetch()
        self.progress("Exporting the model")
        program = self.recipe.export()
        self.progress("Loading ExecuTorch")
        from ..models.concerns import quantized_for_another_backend, training_mode

        if self.recipe.already_quantized:
            with importing():
                from ..toolchain import quantize
            program = quantize.with_added_roundings(program)
        return Graph(program, tuple(training_mode(program)), other_backend=quantized_for_another_backend(program))

    def _report(self, kind: str, target: Target, make: Callable[[Path], Parts]) -> Built:
        def save(folder: Path) -> None:
            parts = make(folder)
            parts.save(folder)
            if unchecked(parts.findings):
                cache.do_not_keep(folder)

        provenance = self.provenance(kind, target)
        folder, hit = self.product(provenance.key, save)
        report = assembling.report(
            Parts.load(folder),
            provenance,
            about_the_request=self.recipe.findings,
            cpu_mhz=self.request.cpu_mhz or target.clock_hz / 1e6,
            gates=self.request.gates,
            cached=hit,
        )
        return Built(folder, report)
