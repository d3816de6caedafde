"""A model's image input, and how images are prepared for it. That is stated, and never guessed."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass

from ...core.data_options import DataOptions
from ...core.errors import LabError
from .images import Preprocessing

_IMAGENET = Preprocessing()


@dataclass(frozen=True)
class ImageInput:
    shape: tuple[int, ...]  # NCHW
    channels_last: bool = False  # the network's own axes are NHWC
    stated: Preprocessing | None = None

    @staticmethod
    def of(preprocessing: Preprocessing) -> ImageInput:
        return ImageInput(preprocessing.shape, preprocessing.channels_last, preprocessing)

    def preprocessing(self) -> Preprocessing:
        """For whoever has an image to prepare."""
        if self.stated:
            return self.stated
        choices = ["--mean 0 --std 1 for pixels from 0 to 1", "--mean 0.5 --std 0.5 for -1 to 1"]
        choices.append("--mean 0 --std 0.00392157 for 0 to 255")
        if self.shape[1] == 3:
            choices.append("--preprocess imagenet for ImageNet's mean, deviation and zoom")
        raise LabError(
            "Images have to be prepared as they were in training, and this model does not say how. State it: "
            f"{'; '.join(choices)}. If training resized the images and then cropped them, add --resize with the "
            "length of the shorter side."
        )


def with_options(image: ImageInput | None, options: DataOptions) -> ImageInput | None:
    """What `options` state takes the place of what the model stated. `image` is None if it takes no image."""
    if not options.about_images:
        return image
    if image is None:
        raise LabError(
            "--mean, --std, --resize and --preprocess are for images, and this model does not take one image of real "
            "values, with 1 or 3 channels. Leave them out, and give tensors that you have prepared."
        )
    _, channels, height, width = image.shape
    start = _imagenet(image) if options.preprocess else image.stated
    if start is None:
        if options.mean is None or options.std is None:
            raise LabError("State both --mean and --std. For pixels from 0 to 1, that is --mean 0 --std 1.")
        start = Preprocessing(image.shape, None, channels_last=image.channels_last)
    if options.resize is not None and options.resize < min(height, width):
        raise LabError(f"--resize is {options.resize}, and the model takes {height}×{width}. Give at least that size.")
    stated = dataclasses.replace(
        start,
        resize=options.resize or start.resize,
        mean=_for_each_channel("mean", options.mean or start.mean, channels),
        std=_for_each_channel("std", options.std or start.std, channels),
    )
    return ImageInput.of(stated)


def _imagenet(image: ImageInput) -> Preprocessing:
    """Its zoom, from 256 to 224, is for a square."""
    _, channels, height, width = image.shape
    if channels != 3:
        raise LabError("--preprocess imagenet is for colour images, and this model takes grey. Give --mean and --std.")
    resize = height * 256 // 224 if height == width else None
    return dataclasses.replace(_IMAGENET, shape=image.shape, resize=resize, channels_last=image.channels_last)


def _for_each_channel(name: str, values: tuple[float, ...], channels: int) -> tuple[float, ...]:
    if len(values) not in (1, channels):
        wanted = "one number" if channels == 1 else f"one number, or {channels}"
        raise LabError(f"--{name} has {len(values)} numbers, which is not one for each channel. Give {wanted}.")
    return values * (channels // len(values))
