"""Loading a model from FILE.py:NAME or FILE.pt2. Either kind of file is code, and is run."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

from ...core.errors import LabError
from ...core.files import existing_file
from ...core.process import importing, stage
from .. import sources
from ..limits import check_file
from . import model_imports, opened_files

ARMS_MODEL, ARMS_INPUTS = "ModelUnderTest", "ModelInputs"  # the variables that Arm's own compiler script reads


class Loaded(NamedTuple):
    module: Any
    inputs: Any  # its example
    name: str  # for reports
    files: tuple[Path, ...]  # all that were read


def load(source: str) -> Loaded:
    if source.lower().endswith(".pt2"):
        return _from_pt2(existing_file(source, "exported model"))
    if source.lower().endswith((".pte", ".bpte")):
        raise LabError(f"`{source}` is a finished program. Give it to `run`, `check` or `commands`, or give its model.")
    file, _, name = (f"{source}:{ARMS_MODEL}" if source.lower().endswith(".py") else source).rpartition(":")
    if not file.lower().endswith(".py") or not name:
        raise LabError(
            f"`{source}` is not a model. Give mobilenet_v2, resnet18, an exported FILE.pt2, or FILE.py:NAME "
            "where NAME() returns (module, example_inputs)."
        )
    return _from_python(existing_file(file, "model file"), name)


def function_in(source: str) -> tuple[str, Any]:
    """The function that FILE.py:NAME names, and what a report calls it."""
    file, _, name = source.rpartition(":")
    path = existing_file(file, "metric's file")
    with stage(f"Running `{path}`", "Check that the file runs by itself."), model_imports.running(path) as module:
        if not callable(function := getattr(module, name, None)):
            raise LabError(f"`{path}` has no function `{name}`. Define `def {name}(labels, outputs):`.")
    return f"{path.name}:{name}", function


def _from_pt2(path: Path) -> Loaded:
    check_file(path, f"The file `{path}`")
    with importing():
        import torch
        import torch.ao.quantization.fx._decomposed  # noqa: F401 - defines the operators of a quantized model

        from .own_inputs import WithKeywords
    remedy = f"Save it again with torch.export.save, using torch {torch.__version__}."
    with stage(f"Loading `{path}`", remedy), path.open("rb") as file:
        program = torch.export.load(file)
        module = program.module()
    if not program.example_inputs:
        raise LabError(f"`{path}` has no example inputs. Save it again, straight after torch.export.export.")
    args, kwargs = program.example_inputs
    return Loaded(module, WithKeywords(args, kwargs) if kwargs else args, path.stem, (path.absolute(),))


def _from_python(path: Path, name: str) -> Loaded:
    with importing():
        from torch import nn

        from ..builtin.networks import seeded

    def remedy(error: BaseException) -> str:
        return f"Correct {sources.line_of(error) or 'the file'}, and check that it runs by itself."

    # Seeded, so that a file which initializes its weights at random is still one model.
    running = model_imports.running(path)
    with stage(f"Running `{path}`", remedy), seeded(), opened_files.watching() as opened, running as module:
        named = getattr(module, name, None)
        is_a_network = isinstance(named, nn.Module) or (isinstance(named, type) and issubclass(named, nn.Module))
        if isinstance(named, nn.Module) and hasattr(module, ARMS_INPUTS):
            made = named, getattr(module, ARMS_INPUTS)
        elif is_a_network:
            raise LabError(f"`{name}` in `{path}` is a network, with no example inputs. {_how_to_give(path)}")
        elif callable(named):
            made = named()
        else:
            raise LabError(f"`{path}` has no function `{name}`, and no network of that name. {_how_to_give(path)}")
    if not isinstance(made, tuple | list) or len(made) != 2:
        raise LabError(f"`{name}()` returned a {type(made).__name__}. Return (module, example_inputs).")
    return Loaded(made[0], made[1], f"{path.name}:{name}", (path.absolute(), *opened))


def _how_to_give(path: Path) -> str:
    return (
        f"Define `def make():` to return (module, example_inputs), and give `{path.name}:make`. Or set the variables "
        f"`{ARMS_MODEL}` and `{ARMS_INPUTS}`, and give `{path.name}`."
    )
