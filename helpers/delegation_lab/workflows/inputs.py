"""What a run is fed: a photo, a file of tensors, tensors themselves, or a default."""

from __future__ import annotations

import hashlib
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..core import state
from ..core.data_options import DataOptions
from ..core.errors import LabError
from ..core.files import existing_file
from ..core.process import importing
from ..core.results.program import Port
from ..core.results.provenance import ImageSteps
from ..core.words import counted
from ..models.data import image_inputs, photos, tensor_files
from ..models.data.image_inputs import ImageInput
from ..models.data.images import Preprocessing, open_image
from ..models.data.labelled import Takes
from ..models.recipe import Recipe
from ..pte import judging
from ..pte.program import Program

DEFAULT_FRAMES, MAX_FRAMES = 16, 10_000


@dataclass(frozen=True)
class Input:
    description: str
    arguments: tuple[Any, ...]  # as the model takes them
    picture: bytes | None = None  # what the model saw, as a JPEG
    preprocessing: ImageSteps | None = None  # if it was an image

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return tuple(tensor_files.as_arrays(self.arguments))

    @property
    def digest(self) -> str:
        return hashlib.sha256(b"".join(array.tobytes() for array in self.arrays)).hexdigest()


def takes_of(recipe: Recipe) -> Takes:
    example = tensor_files.as_arrays(_example(recipe))
    return Takes(ports_of(recipe), recipe.input_names, recipe.image, recipe.links, example)


def takes_of_program(program: Program, options: DataOptions) -> Takes:
    """A .pte holds no example, so any state starts at zero."""
    ports = judging.ports(program, "input")
    state.check(options.state, ports, judging.ports(program, "output"))
    zeros = [np.zeros(port.shape, "float32" if port.scale else port.dtype) for port in ports] if options.state else []
    return Takes(ports, (), image_of_program(ports, options), options.state, zeros)


def for_model(recipe: Recipe, given: Any) -> Input:
    if recipe.links:
        takes, first = takes_of(recipe), state.data_inputs(recipe.links, recipe.calibration.sequences[0])
        default = "the example inputs" if recipe.calibration.is_missing else "the first calibration sequence"
        found = _sequence(takes, given, Input(default, tuple(array[:DEFAULT_FRAMES] for array in first)))
        return Input(found.description, as_arguments(recipe, found.arrays))
    if given is None and recipe.example_inputs is not None:
        return Input("the example inputs", recipe.example_inputs)
    if tensor_files.is_tensor_file(given):
        found = _from_file(given, ports_of(recipe), recipe.input_names)
        return Input(found.description, as_arguments(recipe, found.arrays))
    if given is not None and not isinstance(given, str | os.PathLike):
        with importing():
            from ..models import exporting
            from ..models.own import own_inputs
        return Input("your input", own_inputs.matching(given, exporting.as_inputs(_example(recipe)), "The input"))
    if recipe.image is None:
        raise LabError(f"{recipe.name} does not take one image. Give tensors, as with --input FILE.npy.")
    return _from_image(given, recipe.image.preprocessing())


def one_call(recipe: Recipe, fed: Input) -> tuple[Any, ...]:
    """The model's arguments. Of a sequence, those of the last call, with the state that the model itself gives."""
    if not recipe.links:
        return fed.arguments
    with importing():
        from ..accuracy.comparing import on_arrays
    call = on_arrays(recipe.export().module(check_guards=False), fed.arguments)
    *_, (arrays, _) = state.each_call(call, recipe.links, fed.arrays)
    return as_arguments(recipe, arrays)


def for_program(takes: Takes, given: Any) -> Input:
    ports, image = takes.ports, takes.image
    if takes.links:
        frames = tuple(
            np.stack([_seeded(port, n) for n in range(DEFAULT_FRAMES)])
            for port in state.data_inputs(takes.links, ports)
        )
        return _sequence(takes, given, Input("seeded random values", frames))
    if tensor_files.is_tensor_file(given):
        return _from_file(given, ports, ())
    if given is not None and not isinstance(given, str | os.PathLike):
        return Input("your input", tensor_files.fitted(tensor_files.as_arrays(given), ports, "The input"))
    if image and (given is not None or image.stated):
        return _from_image(given, image.preprocessing())
    if given is not None:
        raise LabError(
            f"The program takes {'; '.join(map(str, ports))}, which is not one image of real values. Prepare the "
            "tensors yourself, and give them with --input FILE.npy."
        )
    return Input("seeded random values, with zero for every index", tuple(map(_seeded, ports)))


def image_of_program(ports: Sequence[Port], options: DataOptions) -> ImageInput | None:
    """None if the program takes no image. A .pte does not say how images are prepared, so only `options` can."""
    image = None
    if len(ports) == 1 and len(shape := ports[0].shape) == 4 and (ports[0].scale or ports[0].dtype == "float32"):
        if shape[1] in (1, 3):
            image = ImageInput(shape)
        elif shape[3] in (1, 3):
            image = ImageInput((shape[0], shape[3], *shape[1:3]), channels_last=True)
    return image_inputs.with_options(image, options)


def ports_of(recipe: Recipe) -> list[Port]:
    return [Port(array.dtype.name, array.shape, ()) for array in tensor_files.as_arrays(_example(recipe))]


def as_arguments(recipe: Recipe, arrays: Sequence[np.ndarray]) -> tuple[Any, ...]:
    if recipe.example_inputs is None:
        return tuple(arrays)
    from ..models.own import own_inputs

    return own_inputs.with_tensors(recipe.example_inputs, arrays)


def _example(recipe: Recipe) -> tuple[Any, ...]:
    if recipe.example_inputs is None and recipe.preprocessing:
        return (np.zeros(recipe.preprocessing.shape, np.float32),)
    return recipe.example_inputs or ()


def _sequence(takes: Takes, given: Any, default: Input) -> Input:
    """One frame will do too."""
    if tensor_files.is_tensor_file(given):
        name, arrays = Path(given).name, tensor_files.sample_in(Path(given).expanduser(), takes.data_names)
    else:
        name, arrays = (
            (default.description, list(default.arrays))
            if given is None
            else ("your input", tensor_files.as_arrays(given))
        )
    shapes = [port.shape for port in state.data_inputs(takes.links, takes.ports)]
    if len(arrays) == len(shapes) and all(
        shape in (x.shape, (1, *x.shape)) for x, shape in zip(arrays, shapes, strict=True)
    ):
        arrays = [array[None] for array in arrays]
    sequence = takes.prepared(arrays, "The input")
    if len(arrays[0]) > MAX_FRAMES:
        raise LabError(
            f"The input has {len(arrays[0]):,} frames, and a run takes {MAX_FRAMES:,}. For more, use `evaluate`."
        )
    return Input(f"{counted(len(arrays[0]), 'frame')} of {name}", sequence)


def _from_file(given: Any, ports: Sequence[Port], names: Sequence[str]) -> Input:
    path = Path(given).expanduser()
    loaded, notes = tensor_files.load(path, "input file"), tuple[str, ...]()
    if isinstance(loaded, dict) and (len(loaded) == len(ports) or (names and loaded.keys() > set(names))):
        keys, notes = tensor_files.keys_by_input(path, list(loaded), names or tensor_files.numbered(len(ports)))
        loaded = [loaded[key] for key in keys]
    description = f"{path.name} ({' '.join(notes)})" if notes else path.name
    return Input(description, tensor_files.fitted(tensor_files.as_arrays(loaded), ports, f"`{path}`"))


def _from_image(given: Any, preprocessing: Preprocessing) -> Input:
    name = os.fspath(given or "cat")
    if photo := photos.HELD_OUT.get(name.lower()):
        path, description = photo.path, f"the {name} photo ({photo.credit})"
    else:
        path, description = existing_file(name, "image"), Path(name).name
    crop, picture = preprocessing.crop(open_image(path)), io.BytesIO()
    crop.save(picture, "JPEG", quality=85)
    return Input(description, (preprocessing.array(crop),), picture.getvalue(), preprocessing.steps)


def _seeded(port: Port, seed: int = 0) -> np.ndarray:
    random = np.random.default_rng(seed)
    if port.dtype in ("int8", "uint8", "int16"):
        limits = np.iinfo(port.dtype)
        return port.real(random.integers(limits.min, limits.max, port.shape).astype(port.dtype))
    if port.dtype.startswith("float"):
        return random.standard_normal(port.shape).astype(port.dtype)
    return np.zeros(port.shape, port.dtype)
