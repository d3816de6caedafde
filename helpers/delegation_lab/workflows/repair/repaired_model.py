"""A model with rewrites in it, and its builds. It is keyed on the original and the plan, so a hit rewrites nothing."""

from __future__ import annotations

import dataclasses
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.data_options import DataOptions
from ...core.process import importing
from ...core.results.findings import unchecked
from ...core.targets import Target
from ...models.recipe import Model, Recipe
from ..job import Built, Job

if TYPE_CHECKING:
    from torch.export import ExportedProgram


def with_plan(recipe: Recipe, plan: Mapping[str, str]) -> Recipe:
    if not plan:
        return recipe

    def export() -> ExportedProgram:
        with importing():
            from ...rewrites.applying import rewritten
        return rewritten(recipe.export(), plan)

    return dataclasses.replace(
        recipe,
        name=f"{recipe.name}, repaired",
        identity=[recipe.identity, dict(plan)],
        export=export,
        module=None,
    )


@dataclass(frozen=True, repr=False)
class RepairedModel:
    original: Model
    plan: Mapping[str, str]

    def __repr__(self) -> str:
        return f"{repr(self.original)[:-1]}, repaired>" if self.plan else repr(self.original)

    def _recipe(self, channels_last: bool = False) -> Recipe:
        return with_plan(self.original._recipe(channels_last), self.plan)

    def _with_data(self, options: DataOptions) -> RepairedModel:
        return dataclasses.replace(self, original=self.original._with_data(options))


@dataclass
class KeptBuilds:
    """Copies, so that a repair holds no cache entry while it makes the next, and no two repairs wait for each other."""

    job: Job  # the original model's
    target: Target
    folder: Path
    _kept: dict[str, Built] = field(default_factory=dict)

    def built(self, job: Job) -> Built:
        if (key := job.provenance("build", self.target).key) not in self._kept:
            made = job.built(self.target)
            self._kept[key] = Built(Path(shutil.copytree(made.folder, self.folder / key)), made.report)
        return self._kept[key]

    @property
    def any_unchecked(self) -> bool:
        return any(unchecked(built.report.findings) for built in self._kept.values())
