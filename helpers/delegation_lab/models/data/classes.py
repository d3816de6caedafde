"""Which of a model's outputs is its answer, and which of its classes each label of a set stands for."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...results.program import Port
from ...support.errors import LabError
from ...support.words import some_of
from .labelled import LabelledSet


@dataclass(frozen=True)
class Classes:
    output: int  # counted from the end, as in -1: a program gives any input that it changes first
    count: int | None  # None if that output is the class itself, and not a score for each
    labels: np.ndarray  # each sample's class, as the model numbers them
    names: dict[int, str]
    notes: tuple[str, ...]

    def scores(self, outputs: Sequence[np.ndarray]) -> np.ndarray:
        """Those of the batch's first item."""
        return outputs[self.output].ravel()[: self.count or 1]

    def chosen(self, outputs: Sequence[np.ndarray]) -> int:
        scores = self.scores(outputs)
        return int(scores.argmax() if self.count else scores[0])


def match(data: LabelledSet, outputs: Sequence[Port], model_labels: Sequence[str] | None) -> Classes:
    in_the_set = data.one_hot_width or len(data.class_names) or int(data.labels.max()) + 1
    output, count, notes = _answer(outputs, len(model_labels) if model_labels else None, in_the_set)
    known = list(model_labels) if model_labels and count in (None, len(model_labels)) else []
    if not data.class_names:
        if count and (in_the_set > count or data.one_hot_width not in (None, count)):
            has = f"are rows of {in_the_set}" if data.one_hot_width else f"go up to {in_the_set - 1}"
            raise LabError(
                f"The labels of {data.description} {has}, but the model has {count} classes, numbered from 0 to "
                f"{count - 1}. Number the labels as the model was trained."
            )
        return Classes(output, count, data.labels, dict(enumerate(known)), notes)
    indices, how = _indices(data, known, count)
    names = dict(zip(indices, data.class_names, strict=True)) | dict(enumerate(known))
    return Classes(output, count, np.array(indices)[data.labels], names, (*notes, *how))


def _answer(outputs: Sequence[Port], labelled: int | None, in_the_set: int) -> tuple[int, int | None, tuple[str, ...]]:
    """The output's place, its number of scores, and a note if there was a choice."""
    counts = {place: count for place, port in enumerate(outputs, -len(outputs)) if (count := _score_count(port.shape))}
    likeliest = (
        [place for place, count in counts.items() if count == labelled],
        [place for place, count in counts.items() if count == in_the_set],
        [place for place, port in enumerate(outputs, -len(outputs)) if _is_one_class(port)],
        [place for place, count in counts.items() if count > in_the_set],
        list(counts),
    )
    place = next((places[0] for places in likeliest if places), None)
    if place is None:
        raise LabError(
            f"The model returns {'; '.join(map(str, outputs))}, and none of that is one score for each of two or more "
            "classes. `evaluate` is for classifiers. For another kind of model, use `run --save-outputs`."
        )
    note = f"Output {len(outputs) + place + 1} of {len(outputs)}, {outputs[place]}, was taken as the model's answer."
    return place, counts.get(place), (note,) if len(outputs) > 1 else ()


def _score_count(shape: tuple[int, ...]) -> int | None:
    of_one_item = shape[1:] if len(shape) > 1 else shape
    count = math.prod(of_one_item)
    return count if count > 1 and count in of_one_item else None


def _is_one_class(port: Port) -> bool:
    return math.prod(port.shape) == 1 and port.scale is None and port.dtype.startswith(("int", "uint", "bool"))


def _indices(data: LabelledSet, known: list[str], count: int | None) -> tuple[list[int], tuple[str, ...]]:
    """The model's index for each of the set's classes, and a note if that was not plain from the names."""
    names, spelt = data.class_names, list(map(_spelling, known))
    by_name = {name: spelt.index(_spelling(name)) for name in names if spelt.count(_spelling(name)) == 1}
    if len(by_name) == len(names):
        return list(by_name.values()), ()
    if all(name.isdecimal() and int(name) < (count or 2**31) for name in names):
        numbers = list(map(int, names))
        note = "The classes are named by numbers, which were taken as the model's own indices."
        if numbers != sorted(numbers):
            note += " torchvision's ImageFolder sorts them as text (1, 10, 2): if it trained the model, give `labels`."
        return numbers, (note,)
    strangers = some_of([f"`{name}`" for name in names if name not in by_name])
    if count not in (None, len(names)):
        remedy = f"The model has no label for {strangers}: name" if known else "Give samples of every class, or name"
        raise LabError(
            f"{data.description} has {len(names)} classes, and the model has {count}. {remedy} each class by "
            f"{'its label or ' if known else ''}its index, from 0."
        )
    if any(names.index(name) != index for name, index in by_name.items()):
        raise LabError(
            f"The model has no label for {strangers}, and its other labels are not in sorted order. Name each class "
            f"of {data.description} by its label: {', '.join(known[:12])}{', …' if len(known) > 12 else '.'}"
        )
    pairs = ", ".join(f"`{name}` is {index}" for index, name in enumerate(names[:12]))
    rest = ", and so on" if len(names) > 12 else ""
    why = "Not every class bears one of the model's labels" if known else "The model has no labels"
    return list(range(len(names))), (f"{why}, so the classes were matched in sorted order: {pairs}{rest}.",)


def _spelling(name: str) -> str:
    """The same for `Tabby_cat` and `tabby cat`."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()
