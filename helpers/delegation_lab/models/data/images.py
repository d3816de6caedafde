"""From image files, as people really have them, to the arrays that a network takes."""

from __future__ import annotations

import io
import random
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image, ImageOps

from ...core.errors import LabError, cause
from ...core.files import read_unchanged
from ...core.results.provenance import ImageSteps

EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"),
    *(".ppm", ".pgm", ".pbm", ".pnm"),
)
MAX_PIXELS = 120_000_000


@dataclass(frozen=True)
class Preprocessing:
    """Resize, crop the centre, scale to 0..1 and normalize. The defaults are ImageNet's."""

    shape: tuple[int, ...] = (1, 3, 224, 224)
    resize: int | tuple[int, int] | None = 256  # the shorter side; (height, width); or just enough to cover `shape`
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    channels_last: bool = False  # the network's own axes are NHWC. `shape` is NCHW all the same.
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"

    @property
    def steps(self) -> ImageSteps:
        return ImageSteps((self.shape[2], self.shape[3]), self.resize, self.interpolation, self.mean, self.std)

    def crop(self, image: Image.Image) -> Image.Image:
        height, width = self.shape[2:]
        method = Image.Resampling[self.interpolation.upper()]
        if self.resize is None:
            return ImageOps.fit(image, (width, height), method)
        if isinstance(self.resize, int):
            short = min(image.size)
            size = (self.resize * image.width // short, self.resize * image.height // short)
        else:
            size = (self.resize[1], self.resize[0])
        left, top = round((size[0] - width) / 2), round((size[1] - height) / 2)
        return image.resize(size, method).crop((left, top, left + width, top + height))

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
        batch = np.broadcast_to(values.transpose(2, 0, 1), self.shape)
        return (batch.transpose(0, 2, 3, 1) if self.channels_last else batch).copy(order="C")


def open_image(path: Path, digest: str | None = None) -> Image.Image:
    """An upright RGB image, with anything transparent shown against white. `digest` is what the file must hold."""
    source = path if digest is None else io.BytesIO(read_unchanged(path, digest))
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(source) as file:
            if file.width * file.height > MAX_PIXELS or max(file.size) > 200 * min(file.size):
                raise LabError(
                    f"The image `{path}` is {file.width}×{file.height}. The limits are 120 megapixels and "
                    "sides of 200 to 1. Scale or crop it."
                )
            image = ImageOps.exif_transpose(file)
        if image.mode.startswith(("I", "F")):
            image = _to_8_bits(image, file.format, path)
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("RGB")
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise LabError(
            f"The image `{path}` cannot be read ({cause(error)}). Remove it, or save it again as JPEG or PNG."
        ) from error


def _to_8_bits(image: Image.Image, file_format: str | None, path: Path) -> Image.Image:
    """For 16-bit greyscale, which `convert` would clip."""
    is_a_deep_pgm = (file_format, image.mode) == ("PPM", "I")  # Pillow scales its white to 65,535
    if not (image.mode.startswith("I;16") or is_a_deep_pgm):
        raise LabError(
            f"The image `{path}` holds floats, or signed or 32-bit integers, so it does not say which values are black "
            "and white. Save it with 8 or 16 bits; or scale it as in training, and give it as a tensor in a .npy file."
        )
    return Image.fromarray((np.asarray(image) / 257).round().astype(np.uint8))
