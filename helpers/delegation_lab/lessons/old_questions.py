"""Questions that no lesson asks any more. Journals still hold their ids, so a class report needs their texts."""

from __future__ import annotations

from typing import NamedTuple

from .predictions.questions import Answer


class OldQuestion(NamedTuple):
    prompt: str
    labels: dict[str, str]  # by option id
    expected: Answer


OLD_QUESTIONS = {
    "04.q1": OldQuestion(
        "Where does most of the extra DRAM traffic come from?",
        {
            "boundary": "Tensors that cross between the NPU and the CPU",
            "layer": "One of the old layers rereads its weights",
            "float": "The CPU's float32 copies, at four bytes an element",
            "reload": "The second region loads the whole model's weights again",
        },
        "layer",
    ),
    "04.q3": OldQuestion("How many delegate calls will the rewrite have?", {}, 1),
    "04.q4": OldQuestion(
        "Where will Vela's estimate of its cycles land?",
        {"baseline": "Back near the baseline", "between": "About half-way back", "variant": "Near the LRN variant"},
        "variant",
    ),
    "07.q2": OldQuestion(
        "With LRN, the CPU also has a pool to do. Its share of the time will be…",
        {
            "smaller": "Smaller than the baseline's",
            "larger": "Larger than the baseline's",
            "nearly-all": "Nearly all of it",
        },
        "larger",
    ),
}
