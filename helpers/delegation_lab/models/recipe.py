"""What the pipeline needs to know about a model, whoever wrote it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from ..core.data_options import DataOptions
from ..core.errors import LabError
from ..core.results.findings import Finding
from ..core.state import Links

if TYPE_CHECKING:
    from torch import nn
    from torch.export import ExportedProgram

    from .data.calibration import Calibration, Sample
    from .data.image_inputs import ImageInput
    from .data.images import Preprocessing
    from .data.labels import Labels


@dataclass(frozen=True)
class Recipe:
    """A model as it is at this moment. The slow parts are functions, which a cache hit never calls."""

    name: str
    identity: object  # JSON data that changes whenever the graph or the weights do
    weights: str
    untrained: bool
    calibration: Calibration
    image: ImageInput | None  # None if the model takes no image
    export: Callable[[], ExportedProgram]
    module: Callable[[], nn.Module] | None = None  # a copy, with its layers; None if there is only a graph
    keywords: bool = False  # the last input is a dict of them
    fetch: Callable[[], object] = lambda: None  # downloads what `export` will need
    labels: Labels | None = None
    default_labels: Callable[[], Labels | None] = lambda: None
    example_inputs: Sample | None = None  # None for a built-in model, which runs on a photo
    example_digest: str | None = None
    input_names: tuple[str, ...] = ()  # one for each input tensor, where they are known
    links: Links = ()  # which outputs are fed back as state
    findings: tuple[Finding, ...] = ()  # about the request, and so no part of what is cached
    files: tuple[Path, ...] = ()  # the user's own, which it is read from
    already_quantized: bool = False

    @property
    def preprocessing(self) -> Preprocessing | None:
        return self.image.stated if self.image else None

    def structure(self) -> str:
        """A digest of the network's operators and shapes, without its weights."""
        from . import exporting

        return exporting.structure(self.export())


class Model(Protocol):
    """What the functions of `delegation_lab.models` return."""

    def _recipe(self, channels_last: bool = False) -> Recipe: ...

    def _with_data(self, options: DataOptions) -> Model:
        """The same model, with this preprocessing and these labels."""


def recipe_of(model: Model, options: DataOptions | None = None, channels_last: bool = False) -> Recipe:
    if model is None:
        raise LabError("The model is None. Did the cell that makes it fail? Fix that cell, and run it again.")
    if not hasattr(model, "_recipe"):
        raise LabError(
            f"Expected a model from `delegation_lab.models`, but got a {type(model).__name__}. Wrap your "
            "own network first: models.custom(module, example_inputs)."
        )
    recipe = with_data_options(model, options)._recipe(channels_last)
    if options and options.state and not recipe.links:
        raise LabError(f"{recipe.name} has no state. Leave --state out.")
    return recipe


def with_data_options(model: Model, options: DataOptions | None) -> Model:
    return model if options is None or options.is_empty else model._with_data(options)
