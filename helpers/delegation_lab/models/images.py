"""From image files, as people really have them, to the arrays that a network takes."""

from __future__ import annotations

import itertools
import os
import random
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ..support.errors import LabError, cause

EXTENSIONS = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif")
MAX_PIXELS = 120_000_000


@dataclass(frozen=True)
class Preprocessing:
    """Resize, crop the centre, scale to 0..1 and normalize. The defaults are ImageNet's."""

    shape: tuple[int, ...] = (1, 3, 224, 224)
    resize: int | tuple[int, int] = 256  # the shorter side, or (height, width)
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)

    def crop(self, image: Image.Image) -> Image.Image:
        height, width = self.shape[2:]
        if isinstance(self.resize, int):
            short = min(image.size)
            size = (self.resize * image.width // short, self.resize * image.height // short)
        else:
            size = (self.resize[1], self.resize[0])
        left, top = round((size[0] - width) / 2), round((size[1] - height) / 2)
        return image.resize(size, Image.Resampling.BILINEAR).crop((left, top, left + width, top + height))

    def random_crop(self, image: Image.Image, rng: random.Random) -> Image.Image:
        height, width = self.shape[2:]
        scale = min(image.width / width, image.height / height) * rng.uniform(0.5, 1)
        left, top = rng.uniform(0, image.width - width * scale), rng.uniform(0, image.height - height * scale)
        box = (left, top, left + width * scale, top + height * scale)
        return image.resize((width, height), Image.Resampling.BILINEAR, box)

    def array(self, crop: Image.Image) -> np.ndarray:
        """A contiguous NCHW array. A channels-last one would make the delegate expect NHWC data."""
        pixels = np.atleast_3d(np.asarray(crop.convert("L" if self.shape[1] == 1 else "RGB"), np.float32))
        values = (pixels / 255 - np.array(self.mean, np.float32)) / np.array(self.std, np.float32)
        return np.broadcast_to(values.transpose(2, 0, 1), self.shape).copy(order="C")


def open_image(path: Path) -> Image.Image:
    """An upright RGB image, with anything transparent shown against white."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as file:
            if file.width * file.height > MAX_PIXELS or max(file.size) > 200 * min(file.size):
                raise LabError(
                    f"The image `{path}` is {file.width}×{file.height}. The limits are 120 megapixels and "
                    "sides of 200 to 1. Scale or crop it."
                )
            image = ImageOps.exif_transpose(file)
        if image.mode.startswith("I"):  # 16-bit greyscale, which `convert` would clip to white
            image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("RGB")
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise LabError(
            f"The image `{path}` cannot be read ({cause(error)}). Remove it, or save it again as JPEG or PNG."
        ) from error


def sample_folder(folder: Path, count: int) -> list[Path]:
    """Up to `count` images, taking each subfolder in turn, and the same ones every time."""
    if not folder.is_dir():
        problem = "is a file" if folder.exists() else "does not exist"
        raise LabError(f"The image folder `{folder}` {problem}. Give a folder of JPEG or PNG files.")
    groups, visited = [], set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if (real := Path(parent).resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        names = [name for name in files if name.lower().endswith(EXTENSIONS) and not name.startswith(".")]
        if names:
            groups.append([Path(parent, name) for name in sorted(names, key=lambda n: (n.lower(), n))])
    if not groups:
        raise LabError(
            f"The folder `{folder}` and its subfolders hold no images. Add files that end in one of: "
            f"{', '.join(EXTENSIONS)}."
        )
    rng = random.Random(0)
    rng.shuffle(groups)
    for group in groups:
        rng.shuffle(group)
    in_turn = (path for turn in itertools.zip_longest(*groups) for path in turn if path is not None)
    return list(itertools.islice(in_turn, count))
