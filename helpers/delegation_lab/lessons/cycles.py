"""Lesson 4's questions, claims and explanations. Spoilers below."""

from __future__ import annotations

import dataclasses
import math

from ..core.results.report import Report
from ..ethos_u.counting import spatial_blocks
from ..workflows import commands
from . import reads
from .lesson import Absent, Claim, Lesson, Notice
from .predictions.questions import Option, Question, Quiz
from .reading import first_region, nearest, ratio
from .reads import SLOW_LAYER, WIDE_LAYER

BOTH = {"the baseline": Report, "the variant": Report}


def _what_differs(baseline: Report, variant: Report) -> str:
    before, after = reads.convolutions(baseline, SLOW_LAYER), reads.convolutions(variant, SLOW_LAYER)
    if len(after) > len(before):
        return "many"
    if after[0].block != before[0].block:
        return "block"
    return "longer" if reads.one_read(after[0]) != reads.one_read(before[0]) else "nothing"


def _both_commands(baseline: Report, variant: Report) -> str:
    def described(name: str, report: Report) -> str:
        rows = reads.convolutions(report, SLOW_LAYER)
        return (
            f"{name}: {len(rows)} command, a block of {rows[0].block}, and {reads.one_read(rows[0]):,} bytes to read."
        )

    return f"{described('Without LRN', baseline)} {described('With it', variant)}"


def _miscounts(variant: Report) -> dict[str, int]:
    """The reads that each mistake would give."""
    row = reads.convolutions(variant, SLOW_LAYER)[0]
    if not (row.output and row.block and row.transposed_to):
        raise Absent(f"This is about a convolution that writes its output transposed, and {variant.name} has none.")
    return {
        "pixels": row.output.height * row.output.width,
        "channels": math.ceil(row.output.depth / row.block.depth),
        "stored": spatial_blocks(row.transposed_to, row.block),
        "inputs": row.inputs[0].depth,
    }


def _mistake(variant: Report) -> str:
    charged = reads.reads_charged(variant, SLOW_LAYER)
    return next((name for name, count in _miscounts(variant).items() if count == charged), "none of these")


def _gap(report: Report, path: str) -> str:
    return (
        f"Vela's DRAM traffic is {report.dram_traffic_bytes:,} bytes, and the commands read "
        f"{reads.counted_bytes(report):,}. The gap is {reads.reads_charged(report, path) - 1} more reads of this "
        f"layer's {reads.one_read(reads.convolutions(report, path)[0]):,} bytes."
    )


SUSPECT = Quiz(
    "04c",
    BOTH,
    (
        Question(
            "04.q5",
            "According to Vela, what causes most of the extra DRAM traffic with LRN?",
            options=(
                Option(
                    "boundary",
                    "Tensors that cross between the NPU and the CPU",
                    "A good guess, but check the size: those tensors are 7×7 pixels.",
                ),
                Option("layer", "The weights of a layer that was there before"),
                Option(
                    "float",
                    "The CPU's float32 copies, at four bytes an element",
                    "They are small, and Vela could not count them anyway: it never sees the CPU's work.",
                ),
                Option(
                    "reload",
                    "The second region, loading the whole model's weights again",
                    "Each region holds only its own layers' weights.",
                ),
            ),
            result=reads.suspect,
            evidence=reads.suspects,
            why="The other causes are far too small. According to Vela, one layer reads its weights many times.",
            expected="layer",
        ),
        Question(
            "04.q2",
            "The variant has dozens of layers. In Vela's table, what share of its cycles will the slowest one take?",
            options=(
                Option("small", "Less than a fifth", "That is true of the baseline, where the work is well spread."),
                Option("third", "About a third", "One layer can take far more than that."),
                Option("most", "Most of them"),
            ),
            result=lambda _, variant: nearest(
                reads.slowest_share(variant), {"small": 0.12, "third": 0.33, "most": 0.8}
            ),
            evidence=lambda baseline, variant: (
                f"It takes {reads.slowest_share(variant):.0%} of all the regions' cycles. In Vela's figures, the "
                f"largest change is {reads.velas_largest_change(baseline, variant) or 'none'}."
            ),
            why="A layer takes as long as the slowest thing that it waits for. Vela finds that this layer's arithmetic "
            "is quick, and that reading its weights is slow.",
            expected="most",
        ),
    ),
)

COMMAND = Quiz(
    "04d",
    BOTH,
    (
        Question(
            "04.q6",
            "With LRN, what will have changed in the commands for `features.18.0`?",
            options=(
                Option(
                    "many",
                    "There are many of them, and each fetches the weights",
                    "Vela does cut some layers into strips, with a command for each. That would have explained it.",
                ),
                Option(
                    "block",
                    "There is still one, with a far smaller block",
                    "Good reasoning. If Vela's figure were right, something like this would have to be true.",
                ),
                Option(
                    "longer",
                    "The weights take far more bytes",
                    "They are part of the .pte, and in lesson 3 that file did not grow.",
                ),
                Option("nothing", "Nothing that makes it read more"),
            ),
            result=_what_differs,
            evidence=_both_commands,
            why="The command is what the NPU obeys. The estimate is a separate calculation, which never runs on the "
            "chip. Here the two disagree, so one of them is wrong.",
            expected="nothing",
        ),
    ),
)

MISCOUNT = Quiz(
    "04e",
    {"the variant": Report},
    (
        Question(
            "04.q7",
            "Which mistake gives exactly Vela's number of reads for `features.18.0`?",
            options=(
                Option("pixels", "A read for each pixel of the output", "That would give 7 × 7 = 49."),
                Option(
                    "channels",
                    "A read for each block along the channels, too",
                    "That would give 1280 / 32 = 40. And those blocks each read only their own part of the weights.",
                ),
                Option("stored", "Counting the blocks on the output's shape as it is stored"),
                Option("inputs", "A read for each channel of the input", "That would give 320."),
            ),
            result=_mistake,
            evidence=lambda variant: _gap(variant, SLOW_LAYER),
            why="Stored transposed, the output is 1280×7×7. Take that for a picture 1,280 rows high, cut it into "
            "blocks of 7 rows, and you have 183. The block was chosen for one shape, and counted on another.",
            expected="stored",
        ),
    ),
)

ANOTHER_SHAPE = Quiz(
    "04f",
    {"the build": Report},
    (
        Question(
            "04.q8",
            "How many reads of the weights of `op.widen` will Vela count?",
            result=lambda head: reads.reads_charged(head, WIDE_LAYER),
            evidence=lambda head: _gap(head, WIDE_LAYER),
            why="As stored, the output is 600 high and 5 wide, and the block is 6 by 6: 600 / 6 = 100 blocks down, "
            "and one across. The command has one. An explanation that gives the exact figure for a new case is one "
            "that you can rely on.",
            expected=100,
            too_low="That may be what the command does. For Vela's count, use the shape as it is stored.",
            too_high="Only the height and the width count, each divided by the block's and rounded up.",
        ),
    ),
)


def _same_but_for_the_transpose(baseline: Report, variant: Report) -> bool:
    (before, *_), (after, *_) = reads.convolutions(baseline, SLOW_LAYER), reads.convolutions(variant, SLOW_LAYER)
    return (
        dataclasses.replace(after, offset=before.offset, transposed_to=None) == before
        and (after.output, after.transposed_to, after.block) == ((7, 7, 1280), (1280, 7, 7), (7, 8, 32))
        and after.inputs[0].depth == 320
        and reads.reads_charged(variant, SLOW_LAYER) == 183
    )


def _wide_layer(report: Report) -> tuple[int, int]:
    """Vela's cycles for it, and ours."""
    layers = [layer for layer in first_region(report).layers if layer.path == WIDE_LAYER]
    return sum(layer.cycles for layer in layers), sum(layer.best_cycles for layer in layers)


def _weights_come_once(baseline: Report) -> bool:
    layers = [row for row in commands.of_report(baseline) if row.weights and row.output and row.block]
    in_patches = [row for row in layers if row.output and row.block and spatial_blocks(row.output, row.block) > 1]
    copied = [row for row in in_patches if row.weights and row.weights.memory != "constants"]
    slow = reads.convolutions(baseline, SLOW_LAYER)[0].weights
    return len(copied) > 0.8 * len(in_patches) and slow is not None and slow.memory == "constants"


CLAIMS = (
    Claim(
        "04.c1",
        "LRN splits the model in two, and multiplies Vela's estimate of its DRAM traffic by more than ten",
        BOTH,
        lambda baseline, variant: (
            variant.delegate_call_sites == 2 and variant.dram_traffic_bytes > 10 * baseline.dram_traffic_bytes
        ),
    ),
    Claim(
        "04.c2",
        "Vela's largest change is the last 1×1 convolution, bound by DRAM and named after a zero-cycle transpose",
        BOTH,
        reads.last_convolution_is_fused,
    ),
    Claim(
        "04.c5",
        "the two commands differ only in the transpose, have the shapes that the text gives, and Vela counts 183 reads",
        BOTH,
        _same_but_for_the_transpose,
    ),
    Claim(
        "04.c6",
        "our count is Vela's to the byte in the baseline, and within 1% of that with LRN",
        BOTH,
        lambda baseline, variant: (
            reads.counted_bytes(baseline) == baseline.dram_traffic_bytes
            and abs(ratio(reads.counted_bytes(variant), baseline.dram_traffic_bytes) - 1) < 0.01
        ),
    ),
    Claim(
        "04.c7",
        "corrected, LRN adds under a tenth to the NPU's time",
        BOTH,
        lambda baseline, variant: 0 < variant.ms_of("npu") - baseline.ms_of("npu") < 0.1 * baseline.ms_of("npu"),
    ),
    Claim(
        "04.c9",
        "most layers of several patches read their weights from a copy in SRAM, and the slow layer reads DRAM",
        BOTH,
        lambda baseline, _: _weights_come_once(baseline),
    ),
    Claim(
        "04.c8",
        "with channels last the layer keeps its block, and Vela's cycles for it are within 1% of our corrected ones",
        {"the build": Report, "the build with channels last": Report},
        lambda head, last: (
            [reads.convolutions(report, WIDE_LAYER)[0].block for report in (head, last)] == [(6, 6, 48)] * 2
            and last.dram_traffic_bytes == reads.counted_bytes(head)
            and abs(ratio(_wide_layer(last)[0], _wide_layer(head)[1]) - 1) < 0.01
        ),
    ),
    Claim(
        "04.c4",
        "GroupNorm keeps one region and multiplies the cycles, corrected or not; the convolutions take under a quarter",
        {"the plain build": Report, "the build with GroupNorm": Report},
        lambda plain, normalized: (
            normalized.delegate_call_sites == 1
            and ratio(normalized.macs, plain.macs) < 1.25
            and normalized.best_cycles == normalized.cycles > 4 * plain.cycles
            and 4 * sum(x.cycles for x in first_region(normalized).layers if x.op == "Conv2D") < normalized.cycles
        ),
    ),
)

NOTICES = (
    Notice(
        "04.n4",
        (
            "The slow row is `features.18.0`, the feature extractor's last 1×1 convolution. It was in the baseline "
            "too, where Vela gave the same arithmetic a fraction of the time.",
            "The next row is a Transpose with zero cycles, and Vela gives both rows the same name. The two are "
            "**fused**: the convolution writes its result already transposed. That is because the NPU keeps each "
            "pixel's channels side by side, while PyTorch's LRN asks for the tensor one channel at a time.",
            "So we have a slow layer, and a possible cause. But all of this comes from Vela's report alone.",
        ),
    ),
    Notice(
        "04.n5",
        (
            "The same input, the same block, and the same weights at the same address. All that has changed is the "
            "order in which the result is stored.",
        ),
    ),
    Notice(
        "04.n6",
        (
            "`lab.build` does the same calculation for every command. The chart shows the totals. For the baseline, "
            "our count equals Vela's, so we count in the same way. With LRN our count hardly moves. **The extra "
            "traffic does not exist.**",
        ),
    ),
    Notice(
        "04.n7",
        (
            "With no transpose the layer has the same block, and Vela's estimate for it falls to almost exactly our "
            "**corrected** figure. To get that figure, we divide the layer's time by the number of reads that Vela "
            "counted for each real one. If the arithmetic takes longer than that, we use its time.",
            "A corrected figure is still an estimate. Writing a result transposed may cost something on a real "
            "chip, and neither Vela's figure nor ours would tell you how much.",
        ),
    ),
    Notice(
        "04.n8",
        (
            "Our **corrected** cycles leave out the reads that never happen. By those, LRN adds less than a tenth to "
            "the NPU's time. From here on, the course's times use the corrected cycles.",
            "That does not make LRN harmless. This table has no CPU time in it, and lesson 7 adds that.",
            "**When an estimate surprises you,** find the one layer behind it. Ask what the program would have to do "
            "if the figure were right. Then look at the program, and count.",
        ),
        "What it means",
    ),
    Notice(
        "04.n3",
        (
            "This time the estimate is right. There is nothing to correct, and the commands show why the model is "
            "slow. The norm has become many small operations, and each has to pass over its data.",
            "In the per-layer table, the two Conv2D rows do nearly all of the MACs, and take little of the time. MACs "
            "count only one kind of work, so they are a poor guide to speed.",
        ),
        "Find out",
    ),
)

LESSON = Lesson(
    "Lesson 4: Where the cycles go",
    "notebooks/04_where_cycles_go.ipynb",
    (SUSPECT, COMMAND, MISCOUNT, ANOTHER_SHAPE),
    CLAIMS,
    NOTICES,
)
