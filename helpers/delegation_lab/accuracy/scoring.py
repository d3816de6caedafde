"""Score a labelled set, one sample at a time, with each version of a model."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tqdm import tqdm

from ..core import state
from ..core.errors import LabError
from ..core.process import quietly
from ..core.progress import Progress
from ..core.results.evaluation import ChangedSample, Scores
from ..core.results.findings import Finding
from ..core.state import Arrays
from ..core.words import counted
from ..models.data.labelled import LabelledSample, LabelledSet
from ..models.data.tensor_files import as_arrays
from ..models.limits import check_size
from . import changes, clipping, metrics, score_limits
from .host import Host
from .tasks import Task

SECONDS_BETWEEN_MESSAGES = 3


def digest(arrays: Arrays) -> bytes:
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()


@dataclass(frozen=True)
class Versions:
    """The forms of one model, and what is known of its calibration."""

    calls: Mapping[str, state.Call]  # "fp32", "converted" and "lowered", where they exist, in that order
    links: state.Links
    ranges: clipping.Ranges
    host: Host | None = None  # that runs the lowered program
    input_names: Sequence[str] = ()
    calibration_digests: Collection[bytes] = ()


@dataclass(frozen=True, slots=True)
class _Scored:
    """All that is kept of a sample."""

    index: int
    answers: dict[str, list[Any]]  # by each version, one for each call that is scored
    outputs: Arrays  # the lowered program's, if they are to be saved
    in_calibration: bool
    clipped: bool


class _Tally:
    def __init__(self, data: LabelledSet, task: Task, versions: Versions, keeps_outputs: bool) -> None:
        self.data, self.task, self.versions, self.keeps_outputs = data, task, versions, keeps_outputs
        self.first, *later = versions.calls
        self.drifts = {way: changes.Drift() for way in later}
        self.scored: list[_Scored] = []
        self.changes = changes.Changes()
        self.damaged: dict[str, str] = {}
        self.first_clipping: Finding | None = None

    def add(self, sample: LabelledSample) -> None:
        if sample.damage:
            self.damaged[sample.name] = sample.damage
            return
        versions, links = self.versions, self.versions.links
        answers: dict[str, list[Any]] = {way: [] for way in versions.calls}
        outputs = []
        each_version = (state.each_call(call, links, sample.arrays) for call in versions.calls.values())
        frames = len(state.data_inputs(links, sample.arrays)[0]) if links else 1
        for frame, calls in enumerate(zip(*each_version, strict=True)):
            inputs = calls[0][0]
            results = {way: state.results(links, given) for way, (_, given) in zip(answers, calls, strict=True)}
            for way, drift in self.drifts.items():
                drift.add(frame, results[way], results[self.first])
            if self.task.scores_every_frame or frame == frames - 1:
                for way in answers:
                    answers[way].append(self.task.answer(inputs, results[way]))
                self._note_any_change(sample, answers, results)
            if self.keeps_outputs:
                outputs.append([self.task.first_item(output) for output in calls[-1][1]])
        kept = [np.stack(one) if links else one[0] for one in zip(*outputs, strict=True)]
        if not self.scored:
            size = sum(array.nbytes for array in as_arrays([kept, answers]))
            check_size(size * len(self.data.labels), "The outputs that this evaluation has to keep")
        clipped = next(clipping.findings(sample.arrays, versions.ranges, versions.input_names), None)
        self.first_clipping = self.first_clipping or clipped
        in_calibration = digest(sample.arrays) in versions.calibration_digests
        # Last, and in one step, so that an interrupt never leaves a sample half counted.
        self.scored.append(_Scored(sample.index, answers, kept, in_calibration, clipped is not None))

    def _note_any_change(self, sample: LabelledSample, answers: dict[str, list[Any]], results: dict[str, Any]) -> None:
        task, chosen = self.task, {way: found[-1] for way, found in answers.items()}
        if task.classes and {"fp32", "lowered"} <= chosen.keys() and chosen["fp32"] != chosen["lowered"]:
            row = len(answers["fp32"]) - 1
            label = chosen["fp32"] if task.labels is None else int(task.labels[sample.index * task.frames + row])
            name = f"{sample.name}, frame {row}" if self.versions.links and task.scores_every_frame else sample.name
            change = ChangedSample(
                sample.index, name, label, chosen["fp32"], chosen.get("converted"), chosen["lowered"]
            )
            self.changes.add(change, task.classes.scores(results["fp32"]), sample)

    def scores(self, partial: bool) -> Scores:
        task, metric, host, last = self.task, self.task.metric, self.versions.host, self.scored[-1].index
        rows = {way: [answer for one in self.scored for answer in one.answers[way]] for way in self.versions.calls}
        answers = {way: metrics.as_array(found, metric) for way, found in rows.items()}
        if task.labels is None:
            labels = metrics.as_labels(answers[self.first], metric)
        else:
            labels = task.labels[[one.index * task.frames + row for one in self.scored for row in range(task.frames)]]
        score = {way: metrics.score(metric, labels, found) for way, found in answers.items()}
        errors = {way: drift.in_all() for way, drift in self.drifts.items()}
        findings = [*(host.findings if host else ()), *self._findings(partial)]
        if task.labels is None:
            findings += score_limits.far_from_fp32(list(errors.values())[-1])
        elif not partial:
            first, count = self.first, task.classes.count if task.classes else None
            findings += score_limits.of_the_model(first, metric.name, labels, answers[first], score[first], count)
        has_changes = task.classes is not None and "fp32" in answers
        return Scores(
            data=self.data.description,
            planned=len(self.data.labels),
            partial=partial,
            samples=len(self.scored),
            rows=len(rows[self.first]),
            has_labels=task.labels is not None,
            metric=metric.name,
            score=score,
            points_per_unit=metrics.points_per_unit(metric, labels, score[self.first]),
            errors=errors,
            drift={way: drift.by_frame() for way, drift in self.drifts.items() if self.versions.links},
            curves={way: metrics.curve(metric, labels, found) for way, found in answers.items()},
            classes=changes.by_class(labels, answers) if task.classes else (),
            class_names=task.classes.names if task.classes else {},
            changed=tuple(change for change in self.changes.all if change.index <= last) if has_changes else None,
            worst=tuple((change, picture) for change, picture in self.changes.worst if change.index <= last),
            damaged=tuple(self.damaged),
            stood_in=tuple(host.stood_in) if host else (),
            from_tosa=host.from_tosa if host else (),
            findings=tuple(findings),
            preprocessing=self.data.preprocessing,
        )

    def outputs(self) -> list[np.ndarray]:
        """With the samples' axis first. NaN fills the row of a damaged sample, and the end of a shorter sequence."""
        arrays = []
        for place in range(len(self.scored[0].outputs)):
            rows = {one.index: one.outputs[place] for one in self.scored}
            shapes = {row.shape for row in rows.values()}
            if len(rows) == len(self.data.labels) and len(shapes) == 1:
                arrays.append(np.stack(list(rows.values())))
                continue
            arrays.append(np.full((len(self.data.labels), *max(shapes)), np.nan, np.float32))
            for index, row in rows.items():
                arrays[-1][(index, *map(slice, row.shape))] = row
        return arrays

    def _findings(self, partial: bool) -> Iterator[Finding]:
        data, done = self.data, len(self.scored)
        if partial:
            message = f"This was interrupted after {done:,} of {len(data.labels):,} samples. For all, run it again."
            yield Finding("partial", "warning", message)
        if self.damaged:
            names = ", ".join(f"`{name}`" for name in list(self.damaged)[:10])
            more = ", and more that the JSON lists" if len(self.damaged) > 10 else ""
            count, first = counted(len(self.damaged), "damaged sample"), next(iter(self.damaged.values()))
            yield Finding("damaged-samples", "warning", f"{count} had to be left out: {names}{more}. {first}")
        if shared := sum(one.in_calibration for one in self.scored):
            yield Finding(
                "calibration-overlap",
                "warning",
                f"The calibration data has {shared:,} of these {done:,} test samples too. The ranges were fitted to "
                "them, so the score may be too high. Calibrate on training data.",
            )
        if self.first_clipping and (clipped := sum(one.clipped for one in self.scored)):
            message = f"In {clipped:,} of {done:,} samples. In the first: {self.first_clipping.message}"
            yield Finding(self.first_clipping.id, "warning", message)
        for note in (*data.notes, *self.task.notes):
            yield Finding("test-set", "note", note)


def score(
    data: LabelledSet, task: Task, versions: Versions, progress: Progress, keeps_outputs: bool = False
) -> tuple[Scores, list[np.ndarray]]:
    """The scores, and any outputs. An interrupt ends it with what was done so far, if anything was."""
    if task.labels is None and len(versions.calls) < 2:
        raise LabError(f"{data.description} has no labels, and a .pte has no FP32 model to stand for them. Add labels.")
    tally, partial = _Tally(data, task, versions, keeps_outputs), False
    try:
        for sample in _with_progress(data, progress):
            with quietly():  # once, for all the stages inside
                tally.add(sample)
    except KeyboardInterrupt:
        if not tally.scored:
            raise
        partial = True
    if not tally.scored:
        raise LabError(f"No sample of {data.description} can be used. {next(iter(tally.damaged.values()))}")
    return tally.scores(partial), tally.outputs()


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
