"""What an evaluation measures: the metric, the model's answer to one call, and the label to compare that with."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..core import state
from ..core.errors import LabError
from ..core.results.program import Port
from ..core.state import Arrays
from ..models.data import classes as class_matching
from ..models.data.classes import Classes
from ..models.data.labelled import LabelledSet, Takes
from ..models.data.labels import Labels

Function = Callable[[Any, Any], float]


class Metric(NamedTuple):
    name: str
    own: Function | None = None  # the user's function of the labels and the outputs


@dataclass(frozen=True)
class Task:
    metric: Metric
    answer: Callable[[Arrays, Arrays], Any]  # of one call's inputs and results: all that is kept of it
    labels: np.ndarray | None  # a row for each call that is scored; None if FP32's answers stand for them
    notes: tuple[str, ...] = ()
    classes: Classes | None = None  # for top-1
    frames: int = 1  # how many rows of `labels` each sample has
    first_item: Callable[[np.ndarray], np.ndarray] = np.asarray  # takes the batch's axis off an output

    @property
    def scores_every_frame(self) -> bool:
        return self.labels is None or self.frames > 1


def of_set(
    data: LabelledSet, takes: Takes, outputs: Sequence[Port], names: Labels | None, metric: Metric | None
) -> Task:
    results, frames = state.results(takes.links, outputs), _labels_per_sample(data, outputs)
    if frames > 1:
        data = dataclasses.replace(data, labels=data.labels.reshape(-1, *data.labels.shape[2:]))
    shapes = _Shapes(takes, results)
    metric = metric or Metric(_usual_metric(data, shapes, names))
    if metric.name == "top1":
        classes = class_matching.match(data, results, names)
        task = Task(metric, lambda _, ys: classes.chosen(ys), classes.labels, classes.notes, classes)
    elif metric.name == "auc":
        task = _for_auc(data, shapes, names)
    elif metric.name == "mae":
        task = _for_mae(data, shapes)
    else:
        labels = np.array(data.class_names)[data.labels] if data.class_names else data.labels
        task = Task(metric, lambda _, ys: [shapes.first_item(y) for y in ys], labels)
    labels_if_any = task.labels if data.has_labels else None
    return dataclasses.replace(task, labels=labels_if_any, frames=frames, first_item=shapes.first_item)


class _Shapes:
    """What a model's inputs and results tell of its kind."""

    def __init__(self, takes: Takes, results: Sequence[Port]) -> None:
        first = state.data_inputs(takes.links, range(len(takes.ports)))[0]
        self.results, self.input, self.batch = results, first, takes.ports[first].shape[:1]
        self.sizes = [self.first_item(np.broadcast_to(0, port.shape)).size for port in results]
        reals = [n for n, port in enumerate(results) if port.scale or port.dtype.startswith("float")]
        self.one_score = next((n for n in reals if self.sizes[n] == 1), None)
        self.like_the_input = next((n for n in reals if results[n].shape == takes.ports[first].shape), None)

    def first_item(self, output: np.ndarray) -> np.ndarray:
        return output[0, ...] if output.ndim and output.shape[:1] == self.batch else output

    def note(self, place: int) -> tuple[str, ...]:
        taken = f"Result {place + 1} of {len(self.results)}, {self.results[place]}, was taken as the model's answer."
        return (taken,) if len(self.results) > 1 else ()

    def __str__(self) -> str:
        return "; ".join(map(str, self.results))


def _labels_per_sample(data: LabelledSet, outputs: Sequence[Port]) -> int:
    labels = data.labels
    if not data.frames or labels.shape[1:2] != (data.frames,):
        return 1
    could_be_one_row = labels.ndim == 2 and any(math.prod(port.shape) == data.frames for port in outputs)
    is_one_row = could_be_one_row and (class_matching.is_one_hot(labels) or not class_matching.are_whole(labels))
    return 1 if is_one_row else data.frames


def _usual_metric(data: LabelledSet, shapes: _Shapes, names: Labels | None) -> str:
    if not class_matching.are_whole(data.labels):
        return "mae"
    has_classes = any(map(class_matching.could_be_an_answer, shapes.results)) and max(shapes.sizes) > 1
    if shapes.one_score is not None and not has_classes:
        return "auc"
    if shapes.like_the_input is not None and names is None:
        if not data.has_labels:
            return "mae"
        kinds = data.labels.shape[1] if class_matching.is_one_hot(data.labels) else len(np.unique(data.labels))
        if kinds <= 2 < shapes.sizes[shapes.like_the_input] and len(shapes.results) == 1:
            raise LabError(
                f"The model returns a tensor of its input's shape, as an autoencoder does, and the labels of "
                f"{data.description} name no more than two classes. To score how well its error of reconstruction "
                "tells them apart, give --metric auc. If it is a classifier, give --metric top1."
            )
    return "top1" if data.has_labels or any(map(class_matching.could_be_an_answer, shapes.results)) else "mae"


def _for_auc(data: LabelledSet, shapes: _Shapes, names: Labels | None) -> Task:
    def single_score(_: Arrays, results: Arrays) -> float:
        return float(results[place].flat[0])

    def lead_of_the_second(_: Arrays, results: Arrays) -> float:
        return float(results[place].flat[1]) - float(results[place].flat[0])

    def reconstruction_error(inputs: Arrays, results: Arrays) -> float:
        return float(np.mean(shapes.first_item(results[place] - inputs[shapes.input]) ** 2))

    answer: Callable[[Arrays, Arrays], float]
    notes: tuple[str, ...] = ()
    if shapes.one_score is not None:
        place, answer = shapes.one_score, single_score
    elif 2 in shapes.sizes:
        place, answer = shapes.sizes.index(2), lead_of_the_second
    elif shapes.like_the_input is not None:
        place, answer = shapes.like_the_input, reconstruction_error
        notes = ("Each sample's score is the mean squared difference between the model's input and its result.",)
    else:
        raise LabError(
            f"--metric auc needs one score, two, or a copy of the input, and the model returns {shapes}. Give "
            "--metric top1, or your own function."
        )
    if not data.has_labels:
        notes += ("With no labels, the half of the samples that FP32 scores highest stands for the positive class.",)
        return Task(Metric("auc"), answer, None, notes + shapes.note(place))
    given = (
        data.labels.argmax(1)
        if data.labels.shape[1:] == (2,) and class_matching.is_one_hot(data.labels)
        else data.labels
    )
    if given.size != len(given) or len(np.unique(given)) != 2:
        raise LabError(
            f"An AUC needs one label for each sample, of exactly two kinds, and {data.description} has "
            f"{len(np.unique(given)):,}. For values that the model should predict, give --metric mae."
        )
    if data.class_names:
        indices, _ = class_matching.model_indices(data, names, 2)
        given = np.array(indices)[given]
        positive = data.class_names[indices.index(1)]
        notes += (f"A high score is taken to mean `{positive}`, the second class. --labels FILE sets their order.",)
    return Task(Metric("auc"), answer, given.ravel() == given.max(), notes + shapes.note(place))


def _for_mae(data: LabelledSet, shapes: _Shapes) -> Task:
    size = data.labels[0].size
    if data.class_names or (data.has_labels and size not in shapes.sizes):
        raise LabError(
            f"--metric mae needs a number for each value that the model predicts. The model returns {shapes}, and "
            f"{data.description} has {'class names' if data.class_names else f'{size:,} for each sample'}."
        )
    place = shapes.sizes.index(size if data.has_labels else max(shapes.sizes))
    labels = data.labels.reshape(len(data.labels), size).astype(np.float64)
    return Task(
        Metric("mae"), lambda _, ys: shapes.first_item(ys[place]).ravel().astype(np.float32), labels, shapes.note(place)
    )
