"""Lesson 4's questions, claims and explanations. Spoilers below."""

from __future__ import annotations

from ..analysis.comparison import changes, largest_change
from ..predictions.questions import Option, Question, Quiz
from ..results.report import Report
from .common import cycles, first_region, mib, nearest, placement, ratio
from .lesson import Claim, Lesson, Notice


def _extra_traffic(baseline: Report, variant: Report) -> dict[str, int]:
    """Bytes that each suspect could account for."""
    inner = [c for c in variant.boundaries if c.peer_kind not in ("input", "output")]
    return {
        "boundary": sum(crossing.tensor.bytes for crossing in inner),
        "float": sum(4 * crossing.elements_converted for crossing in inner),
        "reload": sum(region.dram_traffic_bytes for region in variant.regions[1:]),
        "layer": first_region(variant).dram_weight_traffic_bytes - first_region(baseline).dram_weight_traffic_bytes,
    }


def _suspect(baseline: Report, variant: Report) -> str:
    extra = _extra_traffic(baseline, variant)
    return max(extra, key=extra.__getitem__)


def _suspects(baseline: Report, variant: Report) -> str:
    extra = {name: mib(size) for name, size in _extra_traffic(baseline, variant).items()}
    return (
        f"The boundary tensors come to {extra['boundary']}, and their float copies to {extra['float']}. The "
        f"second region moves {extra['reload']}. The first region's estimated weight reads grow by {extra['layer']}."
    )


def _slowest_share(report: Report) -> float:
    return ratio(max((layer.cycles for region in report.regions for layer in region.layers), default=0), report.cycles)


def _last_convolution_is_fused(baseline: Report, other: Report) -> bool:
    worst = next((change.after for change in changes(baseline, other)), None)
    if worst is None or worst.row == len(other.regions[worst.region - 1].layers):
        return False
    following = other.regions[worst.region - 1].layers[worst.row]
    return (
        worst.layer.path == "features.18.0"
        and worst.layer.bound == "DRAM"
        and (following.op, following.name, following.cycles) == ("Transpose", worst.layer.name, 0)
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
            result=_suspect,
            evidence=_suspects,
            why="The NPU computes its output a block at a time. If the weights are not kept close by, it reads "
            "them from DRAM again for every block.",
            expected="layer",
        ),
        Question(
            "04.q2",
            "The variant has dozens of layers. What share of its cycles will the slowest one take?",
            options=(
                Option("small", "Less than a fifth", "That is true of the baseline, where the work is well spread."),
                Option("third", "About a third", "Costs can be far more lopsided than that."),
                Option("most", "Most of them"),
            ),
            result=lambda _, variant: nearest(_slowest_share(variant), {"small": 0.12, "third": 0.33, "most": 0.8}),
            evidence=lambda baseline, variant: (
                f"It takes {_slowest_share(variant):.0%} of all the regions' cycles. "
                + largest_change(baseline, variant)
            ),
            why="A layer takes as long as the slowest thing that it waits for. This one's arithmetic is quick, "
            "and its reading is not.",
            expected="most",
        ),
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
            "Where will its estimated cycles land?",
            options=(
                Option(
                    "baseline",
                    "Back near the baseline",
                    "That would follow if the split were the cause. This experiment shows that it is not.",
                ),
                Option(
                    "between",
                    "About half-way back",
                    "The slow layer is either fused with the transpose or not.",
                ),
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
            why="The rewrite removes the CPU step, but still asks for the features channel by channel. The "
            "transpose stays, and so does the slow convolution.",
            expected="variant",
        ),
    ),
)

CLAIMS = (
    Claim(
        "04.c1",
        "LRN splits the model in two, and multiplies its DRAM traffic by more than ten",
        TRAFFIC.needs,
        lambda baseline, variant: (
            variant.delegate_call_sites == 2 and variant.dram_traffic_bytes > 10 * baseline.dram_traffic_bytes
        ),
    ),
    Claim(
        "04.c2",
        "the largest change is the last 1×1 convolution, bound by DRAM and named after a zero-cycle transpose",
        TRAFFIC.needs,
        _last_convolution_is_fused,
    ),
    Claim(
        "04.c3",
        "the rewrite has the same slow convolution, and needs no missing kernel",
        REWRITE.needs,
        lambda baseline, _, rewrite: _last_convolution_is_fused(baseline, rewrite) and not rewrite.missing_kernels,
    ),
    Claim(
        "04.c4",
        "GroupNorm keeps one region and multiplies the cycles, of which the convolutions take under a quarter",
        {"the plain build": Report, "the build with GroupNorm": Report},
        lambda plain, normalized: (
            normalized.delegate_call_sites == 1
            and ratio(normalized.macs, plain.macs) < 1.25
            and normalized.cycles > 4 * plain.cycles
            and 4 * sum(x.cycles for x in first_region(normalized).layers if x.op == "Conv2D") < normalized.cycles
        ),
    ),
)

NOTICES = (
    Notice(
        "04.n1",
        (
            "The slow row is `features.18.0`, the feature extractor's last 1×1 convolution. It was in the baseline "
            "too, doing the same arithmetic in a fraction of the time.",
            "The next row is a Transpose with zero cycles, and Vela gives both rows the same name. The two appear to "
            "be **fused**: the convolution writes its result already transposed.",
            "Why a transpose? The NPU keeps each pixel's channels side by side, while PyTorch's LRN asks for the "
            "tensor one channel at a time. With the two fused, Vela plans to reread the convolution's weights many "
            "times. The report shows the rereading, but not its cause. We suspect the fusion, and lab 2 tests that.",
        ),
    ),
    Notice(
        "04.n2",
        (
            "LRN brought two separate problems. One is an unsupported operator, which split the model and needed a "
            "kernel that does not exist. The rewrite cures that, so this program can at least load.",
            "The other is a change of layout, which slowed down a neighbouring layer. The rewrite keeps that, and "
            "needs about as many NPU cycles. So the split did not cause those cycles. Its own cost is CPU time, "
            "which Vela does not count. Lesson 7 does.",
            "So “one delegate” is where tuning starts, not where it ends.",
        ),
        "What it means",
    ),
    Notice(
        "04.n3",
        (
            "Look at the per-layer table. The two convolutions do nearly all of the MACs, and take little of the "
            "time. The rest goes on the layers into which the norm was broken. MACs count only one kind of work, so "
            "they are a poor guide to speed.",
        ),
        "Find out",
    ),
)

LESSON = Lesson(
    "Lesson 4: Where the cycles go", "notebooks/04_where_cycles_go.ipynb", (TRAFFIC, REWRITE), CLAIMS, NOTICES
)
