"""What earlier copies of lesson 4 ask and show. Their ids are in notebooks and journals that students hold."""

from __future__ import annotations

from ..predictions.questions import Option, Question, Quiz
from ..results.report import Report
from . import reads
from .common import cycles, nearest, placement
from .lesson import Claim, Notice

SLOWEST_SHARE = Question(
    "04.q2",
    "The variant has dozens of layers. In Vela's table, what share of its cycles will the slowest one take?",
    options=(
        Option("small", "Less than a fifth", "That is true of the baseline, where the work is well spread."),
        Option("third", "About a third", "A table can be far more lopsided than that."),
        Option("most", "Most of them"),
    ),
    result=lambda _, variant: nearest(reads.slowest_share(variant), {"small": 0.12, "third": 0.33, "most": 0.8}),
    evidence=lambda baseline, variant: (
        f"It takes {reads.slowest_share(variant):.0%} of all the regions' cycles. The largest change is "
        f"{reads.velas_largest_change(baseline, variant) or 'none'}."
    ),
    why="Vela gives a layer the time of the slowest thing that it waits for. It finds this one's arithmetic quick, "
    "and charges it for all that reading.",
    expected="most",
)

TRAFFIC = Quiz(
    "04a",
    {"the baseline": Report, "the variant": Report},
    (
        Question(
            "04.q1",
            "Where does most of the extra DRAM traffic come from?",
            options=(
                Option(
                    "boundary",
                    "Tensors that cross between the NPU and the CPU",
                    "The natural suspect, but check its size: those tensors are 7×7 pixels.",
                ),
                Option("layer", "One of the old layers rereads its weights"),
                Option(
                    "float",
                    "The CPU's float32 copies, at four bytes an element",
                    "They are small, and Vela could not count them anyway: it never sees the CPU's work.",
                ),
                Option(
                    "reload",
                    "The second region loads the whole model's weights again",
                    "Each region holds only its own layers' weights.",
                ),
            ),
            result=reads.suspect,
            evidence=reads.suspects,
            why="So Vela's estimate has it, and the estimate is wrong. The layer's command reads its weights once. "
            "Vela miscounts a convolution that writes its output transposed.",
            expected="layer",
        ),
        SLOWEST_SHARE,
    ),
)

REWRITE = Quiz(
    "04b",
    {"the baseline": Report, "the variant": Report, "the rewrite": Report},
    (
        Question(
            "04.q3",
            "How many delegate calls will the rewrite have?",
            result=lambda _b, _v, rewrite: rewrite.delegate_call_sites,
            evidence=lambda _b, _v, rewrite: placement(rewrite, "It"),
            why="The same sum is now spelt with `avg_pool2d`, which the NPU supports.",
            expected=1,
            too_low="Nothing was taken from the NPU: the rewrite only replaces one operator.",
            too_high="The partitioner sees operators, not layers. It neither knows nor cares that this is LRN.",
        ),
        Question(
            "04.q4",
            "Where will Vela's estimate of its cycles land?",
            options=(
                Option("baseline", "Back near the baseline", "The corrected cycles do. Vela's own do not."),
                Option("between", "About half-way back", "Vela either miscounts the layer or does not."),
                Option("variant", "Near the LRN variant"),
            ),
            result=lambda baseline, variant, rewrite: nearest(
                rewrite.cycles,
                {
                    "baseline": baseline.cycles,
                    "between": (baseline.cycles + variant.cycles) / 2,
                    "variant": variant.cycles,
                },
            ),
            evidence=lambda baseline, variant, rewrite: (
                f"{cycles(rewrite)} estimated cycles. The variant has "
                f"{cycles(variant)}, and the baseline {cycles(baseline)}."
            ),
            why="The rewrite still asks for the features channel by channel. So the convolution before it still "
            "writes its output transposed, and Vela still counts reads that its command does not make.",
            expected="variant",
        ),
    ),
)

RETIRED = (
    TRAFFIC,
    REWRITE,
    Claim(
        "04.c3",
        "Vela overestimates the same convolution in the rewrite, which needs no missing kernel",
        REWRITE.needs,
        lambda baseline, _, rewrite: reads.last_convolution_is_fused(baseline, rewrite) and not rewrite.missing_kernels,
    ),
    Notice(
        "04.n1",
        (
            "The row with the most of Vela's cycles is `features.18.0`, the feature extractor's last 1×1 convolution. "
            "The next row is a Transpose with zero cycles: the convolution writes its result already transposed.",
            "For such a layer, Vela's estimator counts reads of the weights that the command does not make. The "
            "corrected cycles leave them out. The current lesson 4 shows you how to check that for yourself.",
        ),
    ),
    Notice(
        "04.n2",
        (
            "LRN's unsupported operator split the model, and needed a kernel that does not exist. The rewrite cures "
            "that, so this program can load.",
            "Vela gives both far more cycles than the baseline, through an error in its estimate. Corrected, all "
            "three are close. The split's own cost is CPU time, which Vela does not count. Lesson 7 does.",
        ),
        "What it means",
    ),
)
