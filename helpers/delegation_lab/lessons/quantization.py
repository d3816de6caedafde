"""Lesson 8's questions, claims and explanations. Spoilers below."""

from __future__ import annotations

import numpy as np

from ..core.results.evaluation import Evaluation
from ..core.results.findings import ids_of
from ..core.results.program import Port
from ..core.results.report import Report
from ..core.results.run import Run
from ..core.results.tuning import Tuning
from ..core.words import percent, time_and_range
from .lesson import Absent, Claim, Lesson, Notice
from .predictions.questions import Option, Question, Quiz
from .reading import nearest, over_the_whole_range, ratio

CLASSES = 10


def _input(report: Report) -> Port:
    if not report.inputs or report.inputs[0].scale is None:
        raise Absent(f"This is about an input of integers, and {report.name} has none. Build it with int8_io=True.")
    return report.inputs[0]


def _loss(evaluation: Evaluation) -> str:
    lost = evaluation.points_lost or 0
    return "none" if lost <= 2 else "some" if lost <= 10 else "much"


def _both_scores(evaluation: Evaluation) -> str:
    score = evaluation.score
    return f"The program's top-1 is {score['lowered'] or 0:.1%}, and FP32's is {score['fp32'] or 0:.1%}."


def _scores_in(run: Run) -> np.ndarray:
    if not run.outputs:
        raise Absent(f"This is about the outputs of {run.report.name}, and it did not run.")
    return run.outputs[0].ravel()[:CLASSES]


def _cost(plain: Report, cured: Report) -> str:
    change = ratio(cured.total_ms, plain.total_ms)
    return "nothing" if change < 1.05 else "some" if change < 5 else "much"


def _cost_question(id: str, cure: str, place: int, expected: str, why: str, feedback: tuple[str, str, str]) -> Question:
    """`place` is that of the cured build among the results. `feedback` has a sentence for each option."""
    labels = {
        "nothing": "Nothing: under 5% more",
        "some": "Up to five times as long",
        "much": "Over five times as long",
    }

    def evidence(*results: Evaluation) -> str:
        times = f"{time_and_range(results[place].report)}, against {time_and_range(results[0].report)}"
        return f"An estimated {times}. {_both_scores(results[place])}"

    return Question(
        id,
        f"What will {cure} cost in time?",
        options=tuple(Option(name, label, said) for (name, label), said in zip(labels.items(), feedback, strict=True)),
        result=lambda *results: _cost(results[0].report, results[place].report),
        evidence=evidence,
        why=why,
        expected=expected,
    )


def _drift(evaluation: Evaluation) -> float:
    if not (errors := evaluation.scores.drift.get("lowered")):
        raise Absent("This is about a model with state. Evaluate it with `state=`.")
    return float("inf") if errors[-1] is None else errors[-1]


BY_HAND = Quiz(
    "08a",
    {"the build": Report},
    (
        Question(
            "08.q1",
            "The pixels run from 0 to 16. What will the input's scale be?",
            options=(
                Option("one", "1", "That would use only 17 of the 256 integers."),
                Option("half", "16 / 127, about 0.126", "That would leave the negative integers unused."),
                Option("all", "16 / 255, about 0.063"),
            ),
            result=lambda report: nearest(_input(report).scale or 0, {"one": 1, "half": 16 / 127, "all": 16 / 255}),
            evidence=lambda report: f"The program's input has a scale of {_input(report).scale:.5f}.",
            why="The range is 16 wide, and there are 255 steps between the lowest integer and the highest.",
            expected="all",
        ),
        Question(
            "08.q2",
            "Which integer will stand for a pixel of 0? That is the zero point.",
            options=(
                Option("-128", "−128"),
                Option("0", "0", "Then the negative integers would stand for negative pixels, and there are none."),
                Option("127", "127", "That is the highest integer, so it stands for the highest pixel."),
            ),
            result=lambda report: str(_input(report).zero_point),
            evidence=lambda report: f"The program's input has a zero point of {_input(report).zero_point}.",
            why="The lowest value gets the lowest integer, and here the lowest value is 0.",
            expected="-128",
        ),
        Question(
            "08.q3",
            "Which integer will stand for a pixel of 12?",
            result=lambda report: int(_input(report).stored(np.array(12.0))),
            evidence=lambda report: f"12 / {_input(report).scale:.5f} is {12 / (_input(report).scale or 1):.2f} steps.",
            why="12 is 191 whole steps above 0. Start at −128, and 191 steps bring you to 63.",
            expected=63,
            too_low="Divide 12 by the scale, round the result, and then add the zero point.",
            too_high="After you divide by the scale, add the zero point. It is negative here.",
        ),
    ),
)

WRONG_DATA = Quiz(
    "08b",
    {"the evaluation": Evaluation},
    (
        Question(
            "08.q4",
            "It is calibrated on pixels from 0 to 1, and tested on pixels from 0 to 16. How much top-1 will it lose?",
            options=(
                Option("none", "2 points at most", "The weights are right. But what happens to a pixel of 12?"),
                Option("some", "2 to 10 points", "Not only the input is clipped. Every later tensor is too."),
                Option("much", "Over 10 points"),
            ),
            result=_loss,
            evidence=_both_scores,
            why="Every range is far too narrow. A value beyond it is clipped: it becomes the highest integer.",
            expected="much",
        ),
    ),
)

SHARED_TENSOR = Quiz(
    "08c",
    {"the run": Run},
    (
        Question(
            "08.q5",
            "Ten probabilities share a tensor with two positions of about 700. After quantization, how many different "
            "numbers will there be among the ten?",
            result=lambda run: len(np.unique(_scores_in(run))),
            evidence=lambda run: f"The program gives these probabilities: {_scores_in(run).round(2).tolist()}.",
            why="The range reaches over 700, so one step is about 3. Every number from 0 to 1 rounds to 0.",
            expected=1,
            too_low="Even if they are all the same, that is one value.",
            too_high="Work out the scale first. How many steps fit between 0 and 1?",
        ),
    ),
)

LOUD_CHANNEL = Quiz(
    "08d",
    {"the evaluation": Evaluation},
    (
        Question(
            "08.q6",
            "One of 32 channels is 1,000 times larger than the others. How much top-1 will the program lose?",
            options=(
                Option("none", "2 points at most: the model computes the same", "It does in FP32, which has no scale."),
                Option("some", "2 to 10 points: one channel is damaged", "That channel is fine. What of the other 31?"),
                Option("much", "Over 10 points"),
            ),
            result=_loss,
            evidence=_both_scores,
            why="The loud channel sets the scale. The other 31 are smaller than one step, so they round to 0.",
            expected="much",
        ),
    ),
)

CURES = Quiz(
    "08e",
    {f"the evaluation {which}": Evaluation for which in ("with no cure", "equalized", "at 16 bits", "on the CPU")},
    (
        _cost_question(
            "08.q7",
            "equalizing the channels",
            1,
            "nothing",
            "Only the values of the weights change. The program has the same operators as before.",
            ("", "The factors go into the weights before the build.", "No operator is added, and none moves."),
        ),
        _cost_question(
            "08.q8",
            "using 16 bits for every activation",
            2,
            "some",
            "The NPU still runs every layer. But each value has twice the bytes, and takes longer to multiply.",
            ("There are twice as many bytes to move.", "", "The NPU has 16-bit arithmetic, so nothing falls back."),
        ),
        _cost_question(
            "08.q9",
            "keeping both convolutions in float",
            3,
            "much",
            "The NPU has no floats, so these layers fall back to the CPU. Lesson 7 showed what that costs.",
            ("Which processor can compute in float?", "Remember how slow one small pool was on the CPU.", ""),
        ),
    ),
    timed=True,
)

FEEDBACK = Quiz(
    "08f",
    {"the evaluation": Evaluation},
    (
        Question(
            "08.q10",
            "After 200 frames of a steady input, how far will the INT8 running average be from FP32's?",
            options=(
                Option(
                    "rounding", "Under 1%: it is only rounding", "That is so for one frame. But the error is fed back."
                ),
                Option("stuck", "Over 10%: it stops too early"),
                Option(
                    "explodes", "Over 100%: it grows without end", "The state cannot leave its range. It is clipped."
                ),
            ),
            result=lambda result: nearest(_drift(result), {"rounding": 0.01, "stuck": 0.2, "explodes": 5}),
            evidence=lambda result: f"At the last frame, the relative error is {percent(_drift(result))}.",
            why="Each frame moves the average by a hundredth of the gap. Once that is under half a step, it rounds to "
            "nothing, and the average never moves again.",
            expected="stuck",
        ),
    ),
)

CLAIMS = (
    Claim(
        "08.c1",
        "with the right calibration, the program loses at most 2 points",
        WRONG_DATA.needs,
        lambda result: _loss(result) == "none",
    ),
    Claim(
        "08.c2",
        "the shared tensor fails as collapsed, and two outputs pass",
        {"the run with one output": Run, "the run with two": Run},
        lambda joined, apart: "collapsed-output" in ids_of(joined.findings) and apart.verdict == "pass",
    ),
    Claim(
        "08.c3",
        "each cure loses at most 2 points, and its cost is the same over the whole range",
        CURES.needs,
        lambda plain, *cured: all(
            _loss(one) == "none" and len(over_the_whole_range(_cost, plain.report, one.report)) == 1 for one in cured
        ),
    ),
    Claim(
        "08.c4",
        "`tune` chooses to equalize the channels",
        {"the tuning": Tuning},
        lambda tuning: tuning.best and tuning.best.flags[:1] == ["--equalize"],
    ),
    Claim("08.c5", "at 16 bits the average is within 2%", FEEDBACK.needs, lambda result: _drift(result) < 0.02),
)

NOTICES = (
    Notice(
        "08.n1",
        (
            "No value is more than half a step from where it was, unless it was outside the range. The pixel of 20 "
            "came back as 16. So a range can be wrong in two ways. **Too narrow, it clips large values. Too wide, it "
            "rounds small values to zero.**",
        ),
    ),
    Notice(
        "08.n2",
        (
            "The build had no error, because it saw only the calibration data. The fault showed when the program met "
            "real digits. The cure is free: calibrate on real inputs, prepared exactly as they are on the device.",
        ),
    ),
    Notice(
        "08.n3",
        (
            "The positions are right, so the whole tensor looks close to FP32. A run also checks each part of an "
            "output. The cure is free again: return two tensors, and each gets its own scale.",
        ),
    ),
    Notice(
        "08.n4",
        (
            "All three cures win the accuracy back, at very different prices. So `tune` tries the cheapest first, and "
            "stops when one works. Equalizing works only if the function between the layers obeys f(k·x) = k·f(x), as "
            "ReLU does for k > 0. With a sigmoid there, you would need more bits.",
        ),
    ),
    Notice(
        "08.n5",
        (
            "With 16 bits the steps are far smaller, so the average keeps moving. One frame alone would not have shown "
            "the fault. Test a model with state on sequences as long as the real ones.",
        ),
    ),
)

LESSON = Lesson(
    "Lesson 8: Where accuracy is lost",
    "notebooks/08_where_accuracy_is_lost.ipynb",
    (BY_HAND, WRONG_DATA, SHARED_TENSOR, LOUD_CHANNEL, CURES, FEEDBACK),
    CLAIMS,
    NOTICES,
)
