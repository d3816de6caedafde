"""Questions that no lesson asks any more. Journals still hold their ids, so a class report needs their texts."""

from __future__ import annotations

from typing import NamedTuple

from .predictions.questions import Answer


class OldQuestion(NamedTuple):
    prompt: str
    labels: dict[str, str]  # by option id
    expected: Answer


_LOSSES = {"same": "Within 1.5 points of FP32", "some": "1.5 to 50 points lower", "chance": "More than 50 points lower"}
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
    "05.q5": OldQuestion(
        "How will Dedicated_Sram_384KB compare with Shared_Sram in estimated cycles?",
        {"little": "A little slower", "faster": "Faster: the SRAM is dedicated", "much": "Several times slower"},
        "little",
    ),
    "05.q7": OldQuestion(
        "What will optimising for size cost, in estimated cycles on the U85-256?",
        {"nothing": "Nothing: it is no slower", "some": "Up to twice as many", "much": "Several times as many"},
        "nothing",
    ),
    "06.q3": OldQuestion("Calibrated on torch.randn noise, how accurate will the INT8 classifier be?", _LOSSES, "some"),
    "06.q4": OldQuestion("Calibrated on one real image, how accurate will the INT8 classifier be?", _LOSSES, "same"),
    "06.q7": OldQuestion(
        "Of the 600 digits, how many will the lowered program put in another class than FP32 does?",
        {"few": "6 or fewer", "some": "7 to 60", "many": "More than 60"},
        "few",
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
    "07.q1": OldQuestion(
        "MobileNetV2 is fully delegated. What share of one inference's time is the CPU's?",
        {
            "none": "None: the NPU runs every layer",
            "small": "About 2%",
            "quarter": "About a quarter",
            "most": "Most of it",
        },
        "quarter",
    ),
    "07.q3": OldQuestion(
        "With both processors at 1,000 MHz, one inference of the repaired network will be…",
        {
            "quicker": "Quicker than before",
            "little": "A little slower",
            "much": "Several times slower, as the cycles say",
        },
        "quicker",
    ),
    "07.q4": OldQuestion(
        "The NPU stays at 1,000 MHz. At which CPU clock does the answer flip?",
        {
            "100": "Near 100 MHz",
            "400": "Near 400 MHz",
            "1200": "Near 1,200 MHz",
            "10000": "Near 10,000 MHz",
            "never": "At none",
        },
        "1200",
    ),
    "07.q5": OldQuestion(
        "With INT8 inputs and outputs, how much quicker is MobileNetV2's program?",
        {
            "nothing": "No quicker: the NPU does the same work",
            "quarter": "It saves about a quarter of the time",
            "quadruple": "Four times: a value is one byte, not four",
        },
        "quarter",
    ),
    "07.q6": OldQuestion(
        "With LRN, the CPU also has a pool to do. What will its share be then?",
        {
            "fifth": "Under a fifth: the NPU's time grows still more",
            "third": "About a third: the pool is little arithmetic",
            "half": "A little over half",
            "nearly-all": "Nearly all of it",
        },
        "half",
    ),
}
