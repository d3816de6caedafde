"""Lesson 6's questions, claims and explanations. Spoilers below."""

from __future__ import annotations

import math

from ..core.results.evaluation import Evaluation, interval
from ..core.results.findings import errors
from ..core.results.run import Run
from ..core.results.study import Study
from ..core.words import percent
from .lesson import Absent, Claim, Lesson, Notice
from .predictions.questions import Option, Question, Quiz
from .reading import calls


def _distances(run: Run) -> tuple[float, float]:
    """The relative error across quantization, and across lowering."""
    pairs = run.outcome.int8_vs_fp32, run.outcome.vs_int8
    first, second = (math.inf if pair is None or pair.relative_error is None else pair.relative_error for pair in pairs)
    return first, second


def _largest_error(run: Run) -> float:
    if run.outcome.vs_int8 is None:
        raise Absent(f"This is about the converted INT8 model, and {run.report.name} has none.")
    return math.inf if run.outcome.vs_int8.largest_error is None else run.outcome.vs_int8.largest_error


def _change(run: Run) -> str:
    if _largest_error(run) == 0:
        return "identical"
    return "rounding" if _distances(run)[1] <= 0.05 else "different"


def _errors(run: Run) -> list[str]:
    return [finding.id for finding in errors(run.findings)]


def _loss(study: Study, way: str) -> str:
    lost = study.fp32_score - study.trials[way].score
    return "same" if lost < 0.015 else "some" if lost < 0.5 else "chance"


def _accuracy(study: Study, way: str) -> str:
    return (
        f"The {study.measure} is {study.trials[way].score:.1%}. FP32 scores {study.fp32_score:.1%}, and "
        f"calibrating on {study.trials['many'].calibration} scores {study.trials['many'].score:.1%}."
    )


def _how_many_changed(evaluation: Evaluation) -> str:
    count = len(evaluation.changed or ())
    return "few" if count <= 6 else "some" if count <= 60 else "many"


def _within_the_interval(evaluation: Evaluation) -> bool:
    low, high = interval(evaluation.right["lowered"], evaluation.samples)
    return 0.015 < high - low < 0.035 and low <= (evaluation.top1["fp32"] or 0) <= high


SAME_ANSWER = Quiz(
    "06a",
    {"the run": Run},
    (
        Question(
            "06.q1",
            "Will the lowered program give the same scores as the converted INT8 model?",
            options=(
                Option(
                    "identical",
                    "Yes, bit for bit",
                    "PyTorch imitates INT8 in floating point, while the NPU uses real integers. Now and then they "
                    "round a value differently.",
                ),
                Option("rounding", "Not exactly, but to within rounding"),
                Option(
                    "different",
                    "No: the trip through the CPU will change them noticeably",
                    "The converted model has the same q/dq around the same operator. The split only "
                    "decides who runs it.",
                ),
            ),
            result=_change,
            evidence=lambda run: (
                f"The program has {calls(run.report)}. Against converted INT8, its relative error is "
                f"{percent(_distances(run)[1])} and its largest error is {_largest_error(run):.3f}."
            ),
            why="Partitioning changes where each operator runs, not what it computes. What is left is rounding.",
            expected="rounding",
        ),
        Question(
            "06.q2",
            "Which step moves the scores further?",
            options=(
                Option("quantization", "Quantization: from FP32 to converted INT8"),
                Option(
                    "lowering",
                    "Lowering: from converted INT8 to the lowered program",
                    "Lowering looks more drastic, but it keeps the same INT8 weights and ranges.",
                ),
            ),
            result=lambda run: "quantization" if _distances(run)[0] >= _distances(run)[1] else "lowering",
            evidence=lambda run: (
                f"The relative error is {percent(_distances(run)[0])} across quantization, and "
                f"{percent(_distances(run)[1])} across lowering."
            ),
            why="Quantization is where information is thrown away. So test accuracy on the converted model, "
            "which is quick, and then check that the lowered program agrees with it.",
            expected="quantization",
        ),
    ),
)

CALIBRATION = Quiz(
    "06b",
    {"the study": Study},
    (
        Question(
            "06.q3",
            "Calibrated on torch.randn noise, how accurate will the INT8 classifier be?",
            options=(
                Option(
                    "same",
                    "Within 1.5 points of FP32",
                    "The weights are untouched, but calibration decides where activations are clipped.",
                ),
                Option("some", "1.5 to 50 points lower"),
                Option(
                    "chance",
                    "More than 50 points lower",
                    "Clipping flattens the pixels, yet a digit's outline survives it.",
                ),
            ),
            result=lambda study: _loss(study, "noise"),
            evidence=lambda study: _accuracy(study, "noise"),
            why="Real pixels run up to 16, and this noise rarely passes 4, so real inputs are clipped. That the "
            "model still mostly works is the danger: nothing looks broken.",
            expected="some",
        ),
        Question(
            "06.q4",
            "And calibrated on a single real image?",
            options=(
                Option(
                    "chance",
                    "More than 50 points lower",
                    "Calibration is not training. It learns ranges, not classes.",
                ),
                Option(
                    "some",
                    "1.5 to 50 points lower",
                    "It can be, on varied data. Here every digit spans much the same range.",
                ),
                Option("same", "Within 1.5 points of FP32"),
            ),
            result=lambda study: _loss(study, "one"),
            evidence=lambda study: _accuracy(study, "one"),
            why="Calibration needs the right ranges, and one digit has much the same as any other. Being "
            "typical matters more than being plentiful.",
            expected="same",
        ),
    ),
)

TWO_OUTPUTS = Quiz(
    "06c",
    {"the run": Run},
    (
        Question(
            "06.q5",
            "On this computer, will both outputs agree with the converted INT8 model?",
            options=(
                Option("both", "Yes, both"),
                Option("one", "No: at least one will differ", "Here the region runs from its TOSA, which has both."),
            ),
            result=lambda run: "one" if "disagrees" in _errors(run) else "both",
            evidence=lambda run: f"The larger of the two relative errors is {percent(_distances(run)[1])}.",
            why="Vela's commands do not fit this program, so the run falls back on the region's TOSA, and says so. "
            "That was translated correctly.",
            expected="both",
        ),
        Question(
            "06.q6",
            "Suppose that they agree, and that no kernel is missing. Will a device then give you both?",
            options=(
                Option(
                    "yes",
                    "Yes: the numbers were checked",
                    "This time they were checked on what went into Vela. A device has only what came out.",
                ),
                Option("no", "No: the program on the device will be broken"),
                Option(
                    "slower",
                    "Yes, but the second output will cost a second region",
                    "A region may have several outputs, as the first one of lesson 3 did.",
                ),
            ),
            result=lambda run: "no" if _errors(run) else "slower" if run.report.delegate_call_sites > 1 else "yes",
            evidence=lambda run: " ".join(found.message for found in errors(run.findings)) or "It has no error.",
            why="This version of Vela loses an output that its region also reads. The build is clean and the "
            "numbers agree, but one result is never delivered.",
            expected="no",
        ),
    ),
)

ACCURACY = Quiz(
    "06d",
    {"the evaluation": Evaluation},
    (
        Question(
            "06.q7",
            "Of the 600 digits, how many will the lowered program put in another class than FP32 does?",
            options=(
                Option("few", "6 or fewer"),
                Option(
                    "some",
                    "7 to 60",
                    "Nearly every score moves a little. But a class changes only where the best two were almost tied.",
                ),
                Option(
                    "many",
                    "More than 60",
                    "That would take a fault, or bad calibration. Rounding alone is small beside a winner's lead.",
                ),
            ),
            result=_how_many_changed,
            evidence=lambda evaluation: (
                f"{len(evaluation.changed or ())} of the {evaluation.samples} changed class. The lowered program's "
                f"top-1 is {evaluation.top1['lowered']:.1%}, and FP32's is {evaluation.top1['fp32']:.1%}."
            ),
            why="For most digits the best score leads by far more than quantization moves it.",
            expected="few",
        ),
    ),
)

CLAIMS = (
    Claim(
        "06.c7",
        "the interval around the lowered program's top-1 is about two or three points wide, and holds FP32's",
        ACCURACY.needs,
        _within_the_interval,
    ),
    Claim(
        "06.c1",
        "the program is split, its commands equal its TOSA, and it is within 5% of converted INT8",
        SAME_ANSWER.needs,
        lambda run: run.report.delegate_call_sites == 2 and run.commands_match_tosa and _distances(run)[1] <= 0.05,
        of_each=True,
    ),
    Claim(
        "06.c2",
        "calibrating on many real digits is as good as FP32",
        CALIBRATION.needs,
        lambda study: _loss(study, "many") == "same",
    ),
    Claim(
        "06.c3",
        "on photos too, noise does worst (checked for trained weights only)",
        CALIBRATION.needs,
        lambda study: study.untrained or min(study.trials, key=lambda way: study.trials[way].score) == "noise",
    ),
    Claim(
        "06.c4",
        "the bundled program has every kernel that it needs, and the LRN program does not",
        {"the bundled run": Run, "the LRN run": Run},
        lambda bundled, split: not bundled.report.missing_kernels and split.report.missing_kernels,
    ),
    Claim(
        "06.c5",
        "the LRN program fails only for its missing kernel, for which PyTorch stood in",
        SAME_ANSWER.needs,
        lambda run: _errors(run) == ["missing-kernel"] and run.outcome.stood_in == ("aten.avg_pool3d.out",),
        of_each=True,
    ),
    Claim(
        "06.c6",
        "multiplying the features by one gives a program of one region that passes",
        TWO_OUTPUTS.needs,
        lambda run: run.verdict == "pass" and run.report.delegate_call_sites == 1,
    ),
)

NOTICES = (
    Notice(
        "06.n1",
        (
            "On every photo, lowering changed the scores only by rounding, although the program is split. Even "
            "rounding can swap two classes whose scores are close.",
            "**And yet the verdict is a fail.** ExecuTorch's runtime has no kernel for LRN's pool, so PyTorch stood "
            "in for that one step. The numbers show what the program would compute if the kernel existed. On a "
            "device it would not load at all.",
            "Agreeing is not the same as being right: a faithful program also copies FP32's mistakes. To judge "
            "accuracy you need labelled data, which is what comes next.",
        ),
    ),
    Notice(
        "06.n2",
        (
            "With trained weights, noise does worst in both studies, and no build can notice that. Random "
            "inputs are enough to learn where a model runs, but never ship a model calibrated on them.",
            "Do not conclude that one image is always enough. It was here, because it happened to be typical. A "
            "hundred varied images make that likely instead of lucky.",
        ),
    ),
    Notice(
        "06.n5",
        (
            "Look at the interval before you quote an accuracy. With 600 digits it is two or three points wide: "
            "another 600 could give any figure in it. To halve that, you need four times the samples.",
            "To compare two versions, you can do better. Both saw the same digits, so count the ones that changed.",
        ),
    ),
    Notice(
        "06.n3",
        (
            "Every build checks each region's **interface**. The program says what it will pass to the region and "
            "take back, and Vela's output says what the NPU will read and write. Here the program expects two "
            "results, and the commands deliver one.",
            "So the commands could not be run as they are. The small print says what ran in their place: the TOSA "
            "that went **into** Vela, which has both outputs. That is why the numbers agree. Read the verdict, "
            "then, and not the numbers alone.",
        ),
    ),
    Notice(
        "06.n4",
        (
            "For that input, a pass clears the export, the partitioning, the translation to TOSA, each region's "
            "interface, the CPU's steps, and the arithmetic and addresses of Vela's commands.",
            "It leaves whatever depends on time: the executor takes one command after another, while a real NPU "
            "overlaps them. And the executor has been compared with TOSA, never with a chip. It also leaves the "
            "driver, the memory set-up, and your application's handling of the input: its layout, scale and "
            "normalization. Start with that last one, by feeding the board the bundle's own input file.",
            "As for the head: a multiplication by one gives the region an output that nothing inside it reads. Now "
            "the commands deliver both results, and the verdict is a pass.",
        ),
        "Find out",
    ),
)

LESSON = Lesson(
    "Lesson 6: Run and inspect",
    "notebooks/06_run_and_inspect.ipynb",
    (SAME_ANSWER, TWO_OUTPUTS, CALIBRATION, ACCURACY),
    CLAIMS,
    NOTICES,
)
