"""Score a labelled set, one sample at a time, with each version of a model."""

from __future__ import annotations

import hashlib
import io
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image
from tqdm import tqdm

from ..core.errors import LabError
from ..core.process import quietly
from ..core.progress import Progress
from ..core.results.evaluation import ChangedSample, ClassScore, Scores
from ..core.results.findings import Finding
from ..core.words import counted
from ..models.data.classes import Classes
from ..models.data.labelled import LabelledSample, LabelledSet
from . import clipping, score_limits
from .lowered import LoweredProgram

WORST = 8
SECONDS_BETWEEN_MESSAGES = 3
PICTURE_PIXELS = 128

Arrays = Sequence[np.ndarray]


def digest(arrays: Arrays) -> bytes:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()


@dataclass(frozen=True)
class Versions:
    """The forms of one model, and what is known of its calibration."""

    program: LoweredProgram
    in_pytorch: Mapping[str, Callable[[Arrays], Arrays]]  # "fp32" and "converted", where they exist
    ranges: clipping.Ranges
    input_names: Sequence[str] = ()
    calibration_digests: Collection[bytes] = ()


@dataclass(frozen=True, slots=True)
class _Answer:
    """All that is kept of a sample."""

    index: int
    chosen: tuple[int, ...]  # by each version
    in_calibration: bool
    clipped: bool


@dataclass
class _Tally:
    versions: Versions
    classes: Classes
    answers: list[_Answer] = field(default_factory=list)
    changes: dict[int, ChangedSample] = field(default_factory=dict)
    worst: list[tuple[tuple[bool, float], ChangedSample, bytes | None]] = field(default_factory=list)
    damaged: dict[str, str] = field(default_factory=dict)
    first_clipping: Finding | None = None

    def add(self, sample: LabelledSample) -> None:
        if sample.damage:
            self.damaged[sample.name] = sample.damage
            return
        versions = self.versions
        outputs = {way: forward(sample.arrays) for way, forward in versions.in_pytorch.items()}
        outputs["lowered"] = versions.program(sample.arrays, check=not self.answers)  # against TOSA, once
        chosen = {way: self.classes.chosen(found) for way, found in outputs.items()}
        if chosen.get("fp32", chosen["lowered"]) != chosen["lowered"]:
            self._note_change(sample, chosen, self.classes.scores(outputs["fp32"]))
        clipped = next(clipping.findings(sample.arrays, versions.ranges, versions.input_names), None)
        self.first_clipping = self.first_clipping or clipped
        in_calibration = digest(sample.arrays) in versions.calibration_digests
        # Last, and in one step, so that an interrupt never leaves a sample half counted.
        self.answers.append(_Answer(sample.index, tuple(chosen.values()), in_calibration, clipped is not None))

    def _note_change(self, sample: LabelledSample, chosen: dict[str, int], fp32: np.ndarray) -> None:
        label = int(self.classes.labels[sample.index])
        change = ChangedSample(
            sample.index, sample.name, label, chosen["fp32"], chosen.get("converted"), chosen["lowered"]
        )
        # The worst change spoils a right answer of which FP32 was sure.
        lead = float(fp32[change.fp32]) - float(fp32[change.lowered]) if self.classes.count else 0.0
        entry = (change.fp32 == label, lead), change, _picture(sample)
        self.worst = sorted([*self.worst, entry], key=lambda entry: entry[0], reverse=True)[:WORST]
        self.changes[sample.index] = change

    def scores(self, data: LabelledSet, partial: bool) -> Scores:
        ways, last = [*self.versions.in_pytorch, "lowered"], self.answers[-1].index
        samples: Counter[int] = Counter()
        right: Counter[tuple[int, str]] = Counter()
        for answer in self.answers:
            label = int(self.classes.labels[answer.index])
            samples[label] += 1
            right.update((label, way) for way, chosen in zip(ways, answer.chosen, strict=True) if chosen == label)
        host = self.versions.program.host
        return Scores(
            data=data.description,
            planned=len(data.labels),
            partial=partial,
            classes=tuple(ClassScore(c, n, {way: right[c, way] for way in ways}) for c, n in sorted(samples.items())),
            class_names=self.classes.names,
            changed=tuple(c for c in self.changes.values() if c.index <= last) if "fp32" in ways else None,
            worst=tuple((change, picture) for _, change, picture in self.worst if change.index <= last),
            damaged=tuple(self.damaged),
            stood_in=tuple(host.stood_in),
            from_tosa=host.from_tosa,
            findings=(*host.findings, *self._findings(data, partial)),
            preprocessing=data.preprocessing,
        )

    def _findings(self, data: LabelledSet, partial: bool) -> Iterator[Finding]:
        done = len(self.answers)
        if partial:
            message = f"This was interrupted after {done:,} of {len(data.labels):,} samples. For all, run it again."
            yield Finding("partial", "warning", message)
        else:
            labels = [int(self.classes.labels[answer.index]) for answer in self.answers]
            first, answers = next(iter(self.versions.in_pytorch), "lowered"), [a.chosen[0] for a in self.answers]
            yield from score_limits.at_chance(first, labels, answers, self.classes.count)
        if self.damaged:
            names = ", ".join(f"`{name}`" for name in list(self.damaged)[:10])
            more = ", and more that the JSON lists" if len(self.damaged) > 10 else ""
            count, first = counted(len(self.damaged), "damaged sample"), next(iter(self.damaged.values()))
            yield Finding("damaged-samples", "warning", f"{count} had to be left out: {names}{more}. {first}")
        if shared := sum(answer.in_calibration for answer in self.answers):
            yield Finding(
                "calibration-overlap",
                "warning",
                f"The calibration data has {shared:,} of these {done:,} test samples too. The ranges were fitted to "
                "them, which flatters the quantized model. Calibrate on training data.",
            )
        if self.first_clipping and (clipped := sum(answer.clipped for answer in self.answers)):
            message = f"In {clipped:,} of {done:,} samples. In the first: {self.first_clipping.message}"
            yield Finding(self.first_clipping.id, "warning", message)
        for note in (*data.notes, *self.classes.notes):
            yield Finding("test-set", "note", note)


def score(data: LabelledSet, classes: Classes, versions: Versions, progress: Progress) -> Scores:
    """An interrupt ends it with what was done so far, if anything was."""
    tally, partial = _Tally(versions, classes), False
    try:
        for sample in _with_progress(data, progress):
            with quietly():  # once, for all the stages inside
                tally.add(sample)
    except KeyboardInterrupt:
        if not tally.answers:
            raise
        partial = True
    if not tally.answers:
        raise LabError(f"No sample of {data.description} can be used. {next(iter(tally.damaged.values()))}")
    return tally.scores(data, partial)


def _with_progress(data: LabelledSet, progress: Progress) -> Iterator[LabelledSample]:
    total, started, next_message = len(data.labels), 0.0, 0.0
    progress(f"Scoring {counted(total, 'sample')}")
    for done, sample in enumerate(data.read(), 1):
        yield sample
        now = time.monotonic()
        if done == 1:  # the first is slow, since it loads everything
            started = now
        elif 2 < done < total and now >= next_message:
            left = tqdm.format_meter(done, total, now - started, initial=1, bar_format="{remaining}")
            progress(f"Scored {done:,} of {total:,} samples, with about {left} left")
            next_message = now + SECONDS_BETWEEN_MESSAGES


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
