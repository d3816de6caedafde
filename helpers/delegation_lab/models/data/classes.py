"""Which of a model's outputs is its answer, and which of its classes each label of a set stands for."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.errors import LabError
from ...core.results.program import Port
from ...core.words import some_of
from .labelled import LabelledSet
from .labels import Labels


@dataclass(frozen=True)
class Classes:
    output: int  # counted from the end, as in -1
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


def match(data: LabelledSet, outputs: Sequence[Port], labels: Labels | None) -> Classes:
    given, one_hot_width = as_indices(data) if data.has_labels else (np.zeros(0, int), None)
    in_the_set = one_hot_width or len(data.class_names) or int(given.max(initial=0)) + 1
    output, count, notes = _answer(outputs, len(labels.names) if labels else None, in_the_set)
    if labels and count not in (None, len(labels.names)):
        if labels.are_given:
            raise LabError(f"There are {len(labels.names)} labels for {count} classes. Give one for each class.")
        labels = None
    known = labels.names if labels else ()
    if not data.class_names:
        if count and (in_the_set > count or one_hot_width not in (None, count)):
            has = f"are rows of {in_the_set}" if one_hot_width else f"go up to {in_the_set - 1}"
            raise LabError(
                f"The labels of {data.description} {has}, but the model has {count} classes, numbered from 0 to "
                f"{count - 1}. Number the labels as the model was trained."
            )
        return Classes(output, count, given, dict(enumerate(known)), notes)
    indices, how = model_indices(data, labels, count)
    names = dict(zip(indices, data.class_names, strict=True)) | dict(enumerate(known))
    return Classes(output, count, np.array(indices)[given], names, (*notes, *how))


def as_indices(data: LabelledSet) -> tuple[np.ndarray, int | None]:
    """From whole numbers, a column of those, or one-hot rows. For the last, it also gives their width."""
    given = data.labels
    if given.size == len(given) and are_whole(given) and np.all((given >= 0) & (given < 2**31)):
        return given.ravel().astype(np.int64), None
    if is_one_hot(given):
        return given.argmax(axis=1), given.shape[1]
    raise LabError(
        f"The labels of {data.description} are {given.dtype} {'×'.join(map(str, given.shape))}, and do not give one "
        "class for each sample. Give whole numbers from 0, a column of them, or rows that each have one 1 among "
        "zeros. For values that the model should predict, add --metric mae."
    )


def are_whole(labels: np.ndarray) -> bool:
    return bool(np.all(labels == np.floor(labels.astype(float))))


def is_one_hot(labels: np.ndarray) -> bool:
    return labels.ndim == 2 and bool(np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all())


def could_be_an_answer(output: Port) -> bool:
    return bool(_score_count(output.shape)) or _is_one_class(output)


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
            "classes. For another kind of model, give --metric mae, --metric auc or your own function."
        )
    note = f"Output {len(outputs) + place + 1} of {len(outputs)}, {outputs[place]}, was taken as the model's answer."
    return place, counts.get(place), (note,) if len(outputs) > 1 else ()


def _score_count(shape: tuple[int, ...]) -> int | None:
    of_one_item = shape[1:] if len(shape) > 1 else shape
    count = math.prod(of_one_item)
    return count if count > 1 and count in of_one_item else None


def _is_one_class(port: Port) -> bool:
    return math.prod(port.shape) == 1 and port.scale is None and port.dtype.startswith(("int", "uint", "bool"))


def model_indices(data: LabelledSet, labels: Labels | None, count: int | None) -> tuple[list[int], tuple[str, ...]]:
    """The model's index for each of the set's classes, and a note if that was not plain from the names."""
    names = data.class_names
    by_name = _by_name(names, labels) if labels else {}
    if len(set(by_name.values())) == len(names):
        return list(by_name.values()), ()
    if labels and (labels.are_given or by_name):
        strangers = some_of([f"`{name}`" for name in names if name not in by_name]) or "two classes with one name"
        raise LabError(
            f"The labels do not match {data.description}: they have no single name for {strangers}. Name each class "
            f"by its label, or correct the labels, which are: {', '.join(labels.names[:12])}"
            f"{', …' if len(labels.names) > 12 else '.'}"
        )
    if all(name.isdecimal() for name in names):
        numbers = list(map(int, names))
        # A part of the classes tells nothing of how all of them would sort, unless all have as many digits.
        may_sort_otherwise = count not in (None, len(names)) and len(str((count or 0) - 1)) > min(map(len, names))
        if labels is None and (numbers != sorted(numbers) or may_sort_otherwise):
            raise LabError(
                f"The classes of {data.description} are named by numbers. torchvision's ImageFolder sorts those as "
                "text (1, 10, 2), and other code by value, so the model's order is not known. Give the names in "
                "that order, one on each line, with --labels FILE."
            )
        if (labels or count != len(names)) and max(numbers) < (count or 2**31):
            return numbers, ("The classes are named by numbers, which were taken as the model's own indices.",)
    if count not in (None, len(names)):
        raise LabError(
            f"{data.description} has {len(names)} classes, and the model has {count}. Give the names of all the "
            "model's classes, in its order, with --labels FILE."
        )
    pairs = ", ".join(f"`{name}` is {index}" for index, name in enumerate(names[:12]))
    rest = ", and so on" if len(names) > 12 else ""
    note = f"With no --labels, the classes were matched in sorted order, as ImageFolder does: {pairs}{rest}."
    return list(range(len(names))), (note,)


def _by_name(names: Sequence[str], labels: Labels) -> dict[str, int]:
    """The index of each name that is exactly one of the labels, or one of their ids."""
    indices = defaultdict(set)
    for index, name in (*enumerate(labels.names), *enumerate(labels.ids)):
        indices[_spelling(name)].add(index)
    by_spelling = {name: min(found) for name in names if len(found := indices[_spelling(name)]) == 1}
    # Labels such as `a` and `A` differ only in their case.
    return {
        name: labels.names.index(name) if labels.names.count(name) == 1 else by_spelling[name]
        for name in names
        if labels.names.count(name) == 1 or name in by_spelling
    }


def _spelling(name: str) -> str:
    """The same for `Tabby_cat` and `tabby cat`."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()
