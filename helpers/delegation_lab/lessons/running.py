"""Lesson 6's questions, claims and explanations. Spoilers below."""

from __future__ import annotations

import math

from ..core.results.findings import errors
from ..core.results.run import Label, Run
from ..core.words import percent
from .lesson import Absent, Claim, Lesson, Notice
from .predictions.questions import Option, Question, Quiz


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
    return "rounding" if _distances(run)[1] <= 0.1 else "different"


def _errors(run: Run) -> list[str]:
    return [finding.id for finding in errors(run.findings)]


def _best(run: Run, way: str = "lowered") -> Label:
    if not (top := run.outcome.top5.get(way)):
        raise Absent(f"This is about class names, and {run.report.name} has none. It needs trained weights.")
    return top[0]


def _effect_of_lrn(plain: Run, with_lrn: Run) -> str:
    before, after = _best(plain), _best(with_lrn)
    if before.label != after.label:
        return "other"
    return "same" if abs((before.probability or 0) - (after.probability or 0)) < 0.1 else "less-sure"


def _both_labels(plain: Run, with_lrn: Run) -> str:
    before, after = (f"“{label.label}” at {label.probability or 0:.1%}" for label in map(_best, (plain, with_lrn)))
    return f"Without LRN, the program says {before}. With LRN, it says {after}."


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
                    "No: they will be very different",
                    "Both have the same INT8 weights, and the same scales.",
                ),
            ),
            result=_change,
            evidence=lambda run: (
                "Against converted INT8, the program's relative error is "
                f"{percent(_distances(run)[1])} and its largest error is {_largest_error(run):.3f}."
            ),
            why="Lowering changes where each operator runs, not what it computes. Only the rounding differs.",
            expected="rounding",
        ),
        Question(
            "06.q2",
            "Which step moves the scores further: quantization or lowering?",
            options=(
                Option("quantization", "Quantization: from FP32 to converted INT8"),
                Option(
                    "lowering",
                    "Lowering: from converted INT8 to the lowered program",
                    "Lowering looks like a larger change, but it keeps the same INT8 weights and ranges.",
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

LRN_AND_LABELS = Quiz(
    "06e",
    {"the run without LRN": Run, "the run with it": Run},
    (
        Question(
            "06.q8",
            "MobileNetV2 was trained without LRN. What will adding LRN do to its label for the cat?",
            options=(
                Option(
                    "other", "It will give another label", "That is likely for a layer that changes the values much."
                ),
                Option(
                    "less-sure",
                    "The same label, with a probability that differs by over 0.1",
                    "Put a typical activation, such as 3, into the formula. How far from 1 is the divisor?",
                ),
                Option("same", "The same label, and about as likely"),
            ),
            result=_effect_of_lrn,
            evidence=_both_labels,
            why="These activations are at most 6, and `alpha` is 0.0001. So LRN divides each one by less than 1.003. "
            "The layer that split the program hardly changes its numbers.",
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
            "On this computer, will both outputs of `FeaturesAndHead` agree with the converted INT8 model?",
            options=(
                Option("both", "Yes, both"),
                Option("one", "No: at least one will differ", "Here the region runs from its TOSA, which has both."),
            ),
            result=lambda run: "one" if "disagrees" in _errors(run) else "both",
            evidence=lambda run: f"The larger of the two relative errors is {percent(_distances(run)[1])}.",
            why="Vela's commands do not fit this program, so the run uses the region's TOSA, and says so. "
            "That was translated correctly.",
            expected="both",
        ),
        Question(
            "06.q6",
            "This program has every CPU kernel. Will a device give you both outputs? A guess is fine.",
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
            why="This version of Vela loses an output that its region also reads. ExecuTorch and Vela report no "
            "error, but one result is never delivered. Only our own check finds that.",
            expected="no",
        ),
    ),
)

CLAIMS = (
    Claim(
        "06.c1",
        "the program passes, its commands equal its TOSA, and it gives FP32's label",
        SAME_ANSWER.needs,
        lambda run: run.verdict == "pass" and run.commands_match_tosa and _best(run).label == _best(run, "fp32").label,
        of_each=True,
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
            "The scores move by several percent, yet the program gives FP32's label for each photo. The best class "
            "usually leads by more than rounding can move it. Two classes with close scores can change places.",
            "A program that agrees with FP32 also copies FP32's mistakes. To measure accuracy, you need many "
            "labelled samples. Lesson 8 does that.",
        ),
    ),
    Notice(
        "06.n6",
        (
            "**The numbers are good, and the verdict is a fail.** ExecuTorch has no kernel for LRN's pool, so PyTorch "
            "computed that one step here. On a device, this program would not load. So read the verdict, and not "
            "only the numbers.",
        ),
    ),
    Notice(
        "06.n3",
        (
            "Every build checks each region's **interface**. The program says what it will pass to the region and "
            "take back, and Vela's output says what the NPU will read and write. Here the program expects two "
            "results, and the commands deliver one.",
            "So the commands could not be run as they are. The small print says what ran in their place: the TOSA "
            "that went **into** Vela, which has both outputs. That is why the numbers agree.",
        ),
    ),
    Notice(
        "06.n4",
        (
            "For that input, a pass has checked every step from your model to the NPU's commands, and the CPU's steps "
            "too. It has not checked anything that depends on time, the NPU's driver, or your own application.",
            "Start with the application. Does it prepare the input in the same way, with the same layout, scale and "
            "normalization? To find out, give the board an input whose result you know. `lab.fvp_bundle` saves one.",
        ),
        "Find out",
    ),
    Notice(
        "06.n7",
        (
            "Multiplying by one gives the region an output that nothing inside it reads. Now the commands deliver "
            "both results, and the verdict is a pass.",
        ),
        "How to avoid it",
    ),
)

LESSON = Lesson(
    "Lesson 6: Run and inspect",
    "notebooks/06_run_and_inspect.ipynb",
    (SAME_ANSWER, LRN_AND_LABELS, TWO_OUTPUTS),
    CLAIMS,
    NOTICES,
)
