"""Building a model for a target: find it in the cache or make it, then put it in artifacts/."""

from __future__ import annotations

import dataclasses
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from . import cache, keys, places
from .errors import LabError
from .files import StrPath, cannot_write, file_digest, slug, write_atomically
from .models.recipe import Model, Recipe, with_recipe
from .progress import Progress, task
from .quiet import importing
from .report import Provenance, Report
from .targets import Target, as_target
from .toolchain import regions


def build(
    model: Model,
    target: Target | str | None = None,
    *,
    fp32: bool = False,
    out: StrPath | None = None,
    use_cache: bool = True,
    progress: Progress | None = None,
) -> Report:
    """Quantize, lower and compile `model`. The files go into a folder of their own under `out`."""
    chip, root = as_target(target), output_root(out)
    with task(progress) as step:

        def attempt(recipe: Recipe) -> Report:
            with built(recipe, chip, fp32, use_cache, step) as (folder, report):
                return publish(folder, report, root)

        report = with_recipe(model, attempt)
        step.done(f"{report.name} for {chip.npu}", report.cached, report.provenance.notes)
    return report


def sweep(
    model: Model,
    targets: Iterable[Target | str],
    *,
    out: StrPath | None = None,
    use_cache: bool = True,
    progress: Progress | None = None,
) -> list[Report]:
    """Vela's figures for each target, from one full build for each NPU family. The reports have no .pte."""
    chips = [as_target(target) for target in ([targets] if isinstance(targets, str | Target) else targets)]
    if not chips:
        raise LabError('A sweep needs at least one target, as in ["ethos-u85-128", "ethos-u85-256"].')
    root = output_root(out)
    with task(progress) as step:

        def attempt(recipe: Recipe) -> list[Report]:
            reports = {}
            for family in dict.fromkeys(chip.family for chip in chips):
                # Every family has a 256-MAC member, so any sweep shares this build with any other.
                with built(recipe, Target(f"ethos-{family}-256"), False, use_cache, step) as (folder, base):
                    for chip in (chip for chip in chips if chip.family == family):
                        with _recompiled(recipe, folder, base, chip, use_cache, step) as point:
                            reports[chip] = publish(*point, root)
            return [reports[chip] for chip in chips]

        reports = with_recipe(model, attempt)
        cached = all(report.cached for report in reports)
        step.done(f"{reports[0].name} for {len(reports)} targets", cached, reports[0].provenance.notes)
    return reports


@contextmanager
def built(
    recipe: Recipe, target: Target, fp32: bool, use_cache: bool, progress: Progress
) -> Iterator[tuple[Path, Report]]:
    """The folder and report of a build. The folder is only good inside the `with` block."""
    provenance = _provenance(recipe, target, fp32, "build")

    def make(folder: Path) -> None:
        # In order of cost, so that a bad input is reported as early as it can be.
        progress("Reading the weights and the calibration data")
        recipe.fetch()
        samples = None if fp32 else recipe.calibration.load()
        progress("Exporting the model")
        program = recipe.export()
        progress("Loading ExecuTorch")
        with importing():
            from .toolchain import stages
        report = stages.build(program, samples, target, provenance, folder, progress)
        write_atomically(folder / "report.json", report.to_json())

    with cache.entry(provenance.key, make, progress, use_cache) as (folder, hit):
        yield folder, _reopen(folder, provenance, hit)


@contextmanager
def _recompiled(
    recipe: Recipe, source: Path, base: Report, target: Target, use_cache: bool, progress: Progress
) -> Iterator[tuple[Path, Report]]:
    provenance = _provenance(recipe, target, False, "sweep")

    def make(folder: Path) -> None:
        progress(f"Compiling with Vela for {target.npu}, {target.system_config}, {target.memory_mode}")
        names = map(regions.folder_name, range(1, len(base.regions) + 1))
        found = tuple(regions.recompile(source / name, target, folder / name) for name in names)
        report = dataclasses.replace(base, regions=found, pte_path=None, pte_bytes=None)
        write_atomically(folder / "report.json", report.to_json())

    with cache.entry(provenance.key, make, progress, use_cache) as (folder, hit):
        yield folder, _reopen(folder, provenance, hit)


def _provenance(recipe: Recipe, target: Target, fp32: bool, kind: str) -> Provenance:
    data = recipe.calibration
    return Provenance(
        model=recipe.name,
        weights=recipe.weights,
        untrained=recipe.untrained,
        precision="fp32" if fp32 else "int8",
        calibration="none" if fp32 else data.description,
        target=target.npu,
        system_config=target.system_config,
        memory_mode=target.memory_mode,
        versions=dict(keys.versions()),
        key=keys.key(kind, recipe.identity, None if fp32 else data.identity, target.vela_flags()),
        notes=recipe.notes + (() if fp32 else data.notes),
    )


def _reopen(folder: Path, provenance: Provenance, cached: bool) -> Report:
    # Names and notes are no part of the key, so they come from this request, not from the entry.
    return dataclasses.replace(Report.load(folder), provenance=provenance, cached=cached)


def output_root(out: StrPath | None) -> Path:
    """Made now, so that an unwritable folder is reported before the slow work, not after."""
    root = places.artifacts() if out is None else Path(out).expanduser().absolute()
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError as error:
        raise cannot_write(root, error) from error
    return root


def publish(folder: Path, report: Report, root: Path) -> Report:
    """Copy a build out of the cache. Its key is in the folder's name, so no other build is touched."""
    about = report.provenance
    home = root / f"{slug(report.name)}-{about.target}-{about.key[:10]}"
    names = [report.pte_path] if report.pte_path else []
    for number in range(1, len(report.regions) + 1):
        names += [f"{regions.folder_name(number)}/{file}" for file in regions.FILES]
    for name in names:
        if not (home / name).is_file() or file_digest(home / name) != file_digest(folder / name):
            write_atomically(home / name, (folder / name).read_bytes())
    if report.pte_path:
        report = dataclasses.replace(report, pte_path=str(home / report.pte_path))
    write_atomically(home / "report.json", report.to_json())
    return report
