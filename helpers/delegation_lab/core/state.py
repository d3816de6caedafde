"""A model with state: one of its outputs is an input of the next call.

A *sequence* has an array for each of the model's inputs. That of a state holds its first value. The others have a time
axis in front, with one frame for each call.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from .errors import LabError
from .results.program import Port

T = TypeVar("T")
Links = tuple[tuple[int, int], ...]  # each is the index of an input, and that of the output which feeds it
Arrays = Sequence[np.ndarray]
Call = Callable[[Arrays], Arrays]


def links_of(given: Any) -> Links:
    """From `"1=2"`, a list of those, `{1: 2}`, or a list of pairs."""
    entries = given.items() if isinstance(given, Mapping) else given if isinstance(given, list | tuple) else [given]
    links = []
    for entry in entries:
        text = "=".join(map(str, entry)) if isinstance(entry, list | tuple) else str(entry)
        if not (found := re.fullmatch(r" *([0-9]{1,4}) *= *([0-9]{1,4}) *", text)):
            raise LabError(f"--state is `{text}`. Give an input's index and an output's, from 0, as in --state 1=1.")
        links.append((int(found[1]), int(found[2])))
    if len(dict(links)) < len(set(links)):
        raise LabError("--state feeds one input from two outputs. Name each input once.")
    return tuple(sorted(set(links)))


def check(links: Links, inputs: Sequence[Port], outputs: Sequence[Port]) -> None:
    for taken, given in links:
        problem = f"--state {taken}={given} cannot be right"
        if taken >= len(inputs) or given >= len(outputs):
            raise LabError(
                f"{problem}: the inputs are 0 to {len(inputs) - 1}, and the outputs 0 to {len(outputs) - 1}. Count the "
                "tensors from 0."
            )
        if inputs[taken].shape != outputs[given].shape:
            raise LabError(
                f"{problem}: that input is {inputs[taken]}, and that output {outputs[given]}. Count the tensors from "
                "0, and name two of the same shape."
            )
    if links and len(links) == len(inputs):
        raise LabError("--state names every input, so there is none for the data. Leave that one out.")


def data_inputs(links: Links, inputs: Sequence[T]) -> list[T]:
    return [one for index, one in enumerate(inputs) if index not in dict(links)]


def results(links: Links, outputs: Sequence[T]) -> list[T]:
    """The outputs that are no state. If all are, as for a bare GRU cell, they are its results too."""
    return [one for index, one in enumerate(outputs) if index not in dict(links).values()] or list(outputs)


def each_call(call: Call, links: Links, sequence: Arrays) -> Iterator[tuple[Arrays, Arrays]]:
    """The inputs and the outputs of each call. With no links there is one call, and no time axis."""
    if not links:
        yield sequence, call(sequence)
        return
    states = {taken: sequence[taken] for taken, _ in links}
    for frame in range(len(data_inputs(links, sequence)[0])):
        inputs = [states[index] if index in states else array[frame, ...] for index, array in enumerate(sequence)]
        outputs = call(inputs)
        yield inputs, outputs
        states = {taken: outputs[given] for taken, given in links}


def rolled(call: Call, links: Links, sequence: Arrays) -> list[np.ndarray]:
    """Each output, with a time axis in front if there are links."""
    calls = [outputs for _, outputs in each_call(call, links, sequence)]
    return [np.stack(frames) for frames in zip(*calls, strict=True)] if links else list(calls[0])


def as_flags(links: Links) -> str:
    return " ".join(f"--state {taken}={given}" for taken, given in links)
