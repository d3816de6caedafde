"""What the pipeline needs to know about a model, whoever wrote it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from ..results.findings import Finding
from ..support.errors import DownloadError, LabError

if TYPE_CHECKING:
    from torch import nn
    from torch.export import ExportedProgram

    from .data.calibration import Calibration, Sample
    from .data.images import Preprocessing

T = TypeVar("T")


@dataclass(frozen=True)
class Recipe:
    """A model as it is at this moment. The slow parts are functions, which a cache hit never calls."""

    name: str
    identity: object  # JSON data that changes whenever the graph or the weights do
    weights: str
    untrained: bool
    calibration: Calibration
    preprocessing: Preprocessing | None  # None if the model takes no image
    export: Callable[[], ExportedProgram]
    module: Callable[[], nn.Module] | None = None  # a copy, with its layers; None if there is only a graph
    keywords: bool = False  # the last input is a dict of them
    fetch: Callable[[], object] = lambda: None  # downloads what `export` will need
    labels: tuple[str, ...] | None = None
    default_labels: Callable[[], Sequence[str] | None] = lambda: None
    example_inputs: Sample | None = None  # None for a built-in model, which runs on a photo
    example_digest: str | None = None
    input_names: tuple[str, ...] = ()  # one for each input tensor, where they are known
    findings: tuple[Finding, ...] = ()  # about the request, and so no part of what is cached
    files: tuple[Path, ...] = ()  # the user's own, which it is read from
    already_quantized: bool = False
    notes: tuple[str, ...] = ()
    without_download: Callable[[DownloadError], Recipe] | None = None


class Model(Protocol):
    """What the functions of `delegation_lab.models` return."""

    def _recipe(self, channels_last: bool = False) -> Recipe: ...


def with_recipe(model: Model, action: Callable[[Recipe], T], channels_last: bool = False) -> T:
    """Run `action`, again with untrained weights if a download fails and the model allows that."""
    if model is None:
        raise LabError("The model is None. Did the cell that makes it fail? Mend that cell, and run it again.")
    if not hasattr(model, "_recipe"):
        raise LabError(
            f"Expected a model from `delegation_lab.models`, but got a {type(model).__name__}. Wrap your "
            "own network first: models.custom(module, example_inputs)."
        )
    recipe = model._recipe(channels_last)
    try:
        return action(recipe)
    except DownloadError as error:
        if recipe.without_download is None:
            raise
        return action(recipe.without_download(error))
