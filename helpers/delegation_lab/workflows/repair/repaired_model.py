"""A model with rewrites in it. It is keyed on the original and the plan, so a cache hit rewrites nothing."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...core.data_options import DataOptions
from ...core.process import importing
from ...models.recipe import Model, Recipe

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
