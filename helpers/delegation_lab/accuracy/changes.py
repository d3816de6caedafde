"""How a version differs from the first over a whole set: its relative error, and the samples whose class changes."""

from __future__ import annotations

import io
import math
from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
from PIL import Image

from ..core.results.evaluation import ChangedSample, ClassScore
from ..core.state import Arrays
from ..models.data.labelled import LabelledSample

WORST = 8
PICTURE_PIXELS = 128


class Changes:
    def __init__(self) -> None:
        self.all: list[ChangedSample] = []
        self._worst: list[tuple[tuple[bool, float], ChangedSample, bytes | None]] = []

    def add(self, change: ChangedSample, fp32_scores: np.ndarray, sample: LabelledSample) -> None:
        # The worst change spoils a right answer of which FP32 was sure.
        lead = float(fp32_scores[change.fp32]) - float(fp32_scores[change.lowered]) if len(fp32_scores) > 1 else 0.0
        entry = (change.fp32 == change.label, lead), change, _picture(sample)
        self._worst = sorted([*self._worst, entry], key=lambda entry: entry[0], reverse=True)[:WORST]
        self.all.append(change)

    @property
    def worst(self) -> list[tuple[ChangedSample, bytes | None]]:
        return [(change, picture) for _, change, picture in self._worst]


def by_class(labels: np.ndarray, answers: Mapping[str, np.ndarray]) -> tuple[ClassScore, ...]:
    right = {way: Counter(labels[chosen == labels].tolist()) for way, chosen in answers.items()}
    samples = sorted(Counter(labels.tolist()).items())
    return tuple(ClassScore(label, count, {way: right[way][label] for way in right}) for label, count in samples)


def _picture(sample: LabelledSample) -> bytes | None:
    """A tensor that has an image's shape is drawn from its least value to its greatest."""
    image, array = sample.picture, sample.arrays[0]
    if image is None:
        if array.ndim != 4 or array.shape[1] not in (1, 3) or min(array.shape[2:]) < 2:
            return None
        values = array[0].transpose(1, 2, 0).squeeze().astype(np.float64)
        image = Image.fromarray((255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8))
    scale, file = PICTURE_PIXELS / max(image.size), io.BytesIO()
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    image.resize(size, Image.Resampling.NEAREST if scale > 1 else Image.Resampling.BILINEAR).save(
        file, "JPEG", quality=85
    )
    return file.getvalue()


class Drift:
    """The relative error: for the worst output, and for each frame."""

    def __init__(self) -> None:
        # By output and frame: the sum of the squared errors, that of the squared values, and the number of samples.
        self._sums: dict[int, dict[int, np.ndarray]] = defaultdict(lambda: defaultdict(lambda: np.zeros(3)))

    def add(self, frame: int, actual: Arrays, expected: Arrays) -> None:
        for output, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
            if theirs.dtype.kind == "f":
                finite = np.isfinite(theirs)
                values = theirs[finite].astype(np.float64)
                self._sums[output][frame] += np.sum((ours[finite] - values) ** 2), np.sum(values**2), 1

    def in_all(self) -> float | None:
        return _worst([(error, size) for error, size, _ in self._totals().values()])

    def by_frame(self) -> tuple[float | None, ...]:
        """Against each output's size over all frames, since at one frame it may be almost zero."""
        usual = {output: size / count for output, (_, size, count) in self._totals().items()}
        return tuple(
            _worst([(sums[frame][0] / sums[frame][2], usual[output]) for output, sums in self._sums.items()])
            for frame in next(iter(self._sums.values()), ())
        )

    def _totals(self) -> dict[int, np.ndarray]:
        return {output: np.sum(list(frames.values()), axis=0) for output, frames in self._sums.items()}


def _worst(pairs: list[tuple[float, float]]) -> float | None:
    """None if it is not finite. An output that is all zero has no relative error."""
    errors = [math.sqrt(error / size) for error, size in pairs if size]
    return max(errors, default=0.0) if all(map(math.isfinite, errors)) else None
