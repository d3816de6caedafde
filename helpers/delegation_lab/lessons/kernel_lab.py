"""Lab 4's question. exercises/kernel.py checks the student's C. Spoilers below."""

from __future__ import annotations

from ..core.results.report import Report
from ..core.words import two_digits
from .lesson import Claim, Lesson, Notice
from .predictions.questions import Option, Question, Quiz
from .reading import over_the_whole_range


def _with_a_free_kernel(variant: Report) -> float:
    return variant.ms_of("npu", "boundary")


def _winner(variant: Report, rewritten: Report) -> str:
    limit = rewritten.total_ms or 0
    if _with_a_free_kernel(variant) > limit:
        return "rewrite"
    return "kernel" if (variant.total_ms or 0) < limit else "depends"


KERNEL_OR_REWRITE = Quiz(
    "lab4",
    {"the variant": Report, "the rewritten build": Report},
    (
        Question(
            "lab4.q1",
            "Which is quicker, with both processors at 1,000 MHz: LRN with a CPU kernel, or LRN rewritten?",
            options=(
                Option(
                    "kernel",
                    "The one with a CPU kernel, even a plain one",
                    "The NPU does have a little less to do there. But count all that the CPU does for the cut.",
                ),
                Option(
                    "depends",
                    "The rewrite, unless the kernel is very good",
                    "Try the best kernel that there could be: one that takes no time. What is left of the cut?",
                ),
                Option("rewrite", "The rewrite, however good the kernel is"),
            ),
            result=_winner,
            evidence=lambda variant, rewritten: (
                f"With a kernel that took no time, an estimated {two_digits(_with_a_free_kernel(variant))} ms. The "
                f"rewrite takes {two_digits(rewritten.total_ms or 0)} ms."
            ),
            why="A cut costs two conversions, whatever lies between them. They alone take longer than the rewrite "
            "adds to the NPU.",
            expected="rewrite",
        ),
    ),
    timed=True,
)

CLAIMS = (
    Claim(
        "lab4.c1",
        "over the whole range, the rewrite is quicker than a kernel that takes no time",
        KERNEL_OR_REWRITE.needs,
        lambda variant, rewritten: over_the_whole_range(_winner, variant, rewritten) == {"rewrite"},
    ),
)

NOTICES = (
    Notice(
        "lab4.n1",
        (
            "Imagine that your kernel took no time. The two conversions around it would still be there. A kernel makes "
            "the program run, but only the rewrite removes the cut.",
            "Your block is far shorter than the pool's in lesson 7. ExecuTorch's kernel takes any window, stride and "
            "padding, and yours knows that the window is 5.",
            "A kernel is still the right answer when no exact rewrite exists, as for a sort. To use one on a device, "
            "you would register it with ExecuTorch's runtime under the operator's name, `aten::avg_pool3d.out`. This "
            "lab does not run that step.",
        ),
    ),
)

LESSON = Lesson(
    "Lab 4: Write the missing kernel", "labs/04_missing_kernel.ipynb", (KERNEL_OR_REWRITE,), CLAIMS, NOTICES
)
