"""Lesson 7's questions, claims and explanations. Spoilers below."""

from __future__ import annotations

from ..core.results.program import COPIES, TimedStep
from ..core.results.report import Report
from ..core.words import time_and_range, total_time
from ..workflows import timing
from .lesson import Claim, Lesson, Notice
from .predictions.questions import Option, Question, Quiz
from .reading import over_the_whole_range, ratio

BOTH = {"the baseline": Report, "the variant": Report}
PAIR = {"the build before": Report, "the build after": Report}


def _split(report: Report) -> str:
    shares = [timing.cpu_share(end) for end in timing.at_the_ends(report)]
    return (
        f"The CPU takes an estimated {(report.cpu_instructions or 0) / 1e6:.2g} M instructions. That is "
        f"{timing.cpu_share(report):.0%} of {total_time(report)}, or {min(shares):.0%} to {max(shares):.0%} over the "
        "whole range."
    )


def _times(before: Report, after: Report) -> str:
    return f"An estimated {time_and_range(after)}, against {time_and_range(before)}."


def _change(before: Report, after: Report) -> float:
    return ratio(after.total_ms, before.total_ms)


def _share(baseline: Report, _variant: Report) -> str:
    share = timing.cpu_share(baseline)
    return "none" if share == 0 else "tiny" if share < 0.03 else "some" if share < 0.5 else "most"


def _slowdown(baseline: Report, variant: Report) -> str:
    change = _change(baseline, variant)
    return "tenth" if change < 1.15 else "double" if change < 2 else "more"


def _pays(before: Report, after: Report) -> str:
    change = _change(before, after)
    return "quicker" if change < 1 else "little" if change < 2 else "much"


def _speed_up(before: Report, after: Report, faster_by: int) -> float:
    """How many times as quick the repair is, on a CPU whose clock is `faster_by` times as fast."""
    times = [report.ms_of("npu") + report.ms_of("boundary", "model") / faster_by for report in (before, after)]
    return ratio(*times)


def _on_a_faster_cpu(before: Report, after: Report) -> str:
    change = _speed_up(before, after, 10) / _speed_up(before, after, 1)
    return "grows" if change > 1.05 else "shrinks" if change < 0.95 else "same"


def _gain(baseline: Report, integers: Report) -> str:
    change = _change(baseline, integers)
    return "nothing" if change > 0.99 else "some" if change > 0.5 else "most"


CPU_SHARES = Quiz(
    "07f",
    BOTH,
    (
        Question(
            "07.q7",
            "MobileNetV2 is fully delegated. What share of one inference's time is the CPU's?",
            options=(
                Option("none", "None: the NPU runs every layer", "The layers, yes. But the program takes floats."),
                Option("tiny", "Under 3%", "Count the input: 150,528 values, at a few cycles each."),
                Option("some", "More than that, but less than half"),
                Option("most", "Most of it", "The conversion takes about three instructions a value, not hundreds."),
            ),
            result=_share,
            evidence=lambda baseline, _: _split(baseline),
            why="Before the NPU can start, the CPU quantizes the image and copies it into the NPU's memory. Every "
            "figure so far left that out.",
            expected="some",
        ),
        Question(
            "07.q8",
            "With LRN, the CPU also computes a pool. How long will one inference take, compared with the baseline?",
            options=(
                Option(
                    "tenth",
                    "A tenth longer at most: the pool is little arithmetic",
                    "That is true of the NPU's time. On the CPU, finding each value takes far longer than adding it.",
                ),
                Option(
                    "double",
                    "Up to twice as long",
                    "That could be true of a kernel for this one window. ExecuTorch's kernel works for any window.",
                ),
                Option("more", "More than twice as long"),
            ),
            result=_slowdown,
            evidence=lambda baseline, variant: f"{_times(baseline, variant)} {_split(variant)}",
            why="The NPU's time hardly moves. But one small operator on the CPU takes longer than all of MobileNetV2 "
            "does on the NPU.",
            expected="more",
        ),
    ),
    timed=True,
)


PAYS = Quiz(
    "07b",
    PAIR,
    (
        Question(
            "07.q11",
            "With GroupNorm in place of InstanceNorm, and the CPU at 100 MHz, one inference will be…",
            options=(
                Option("quicker", "Quicker than before"),
                Option("little", "A little slower", "The two conversions around the norm disappear too."),
                Option(
                    "much",
                    "Over twice as slow, as the cycles say",
                    "Those cycles are the NPU's alone. The first build's count leaves out the norm altogether.",
                ),
            ),
            result=_pays,
            evidence=_times,
            why="The work moved to the NPU, so Vela now counts it. The CPU saves more time than the NPU adds.",
            expected="quicker",
        ),
    ),
    timed=True,
)

FASTER_CPU = Quiz(
    "07g",
    PAIR,
    (
        Question(
            "07.q9",
            "The CPU's clock rises from 100 MHz to 1,000. What happens to the speed-up from the repair?",
            options=(
                Option("shrinks", "It shrinks: the repair matters less"),
                Option("same", "It stays the same: both builds get faster", "Both do, but only in their CPU steps."),
                Option("grows", "It grows: the repair matters more", "Which build does a faster CPU help more?"),
            ),
            result=_on_a_faster_cpu,
            evidence=lambda before, after: (
                f"The repair is an estimated {_speed_up(before, after, 1):.1f} times as quick at 100 MHz, and "
                f"{_speed_up(before, after, 10):.1f} times at 1,000."
            ),
            why="Only the CPU's steps get faster, and the first build has more of them.",
            expected="shrinks",
        ),
    ),
    timed=True,
)

INTEGER_IO = Quiz(
    "07h",
    {"the baseline": Report, "the build with INT8 inputs and outputs": Report},
    (
        Question(
            "07.q10",
            "With INT8 inputs and outputs, how much of MobileNetV2's time is saved?",
            options=(
                Option("nothing", "None: the NPU does the same work", "It does. But the CPU no longer converts."),
                Option("some", "Some, but less than half"),
                Option(
                    "most",
                    "Three quarters: a value is one byte, not four",
                    "The NPU was given one byte for each value all along. Only the conversions go.",
                ),
            ),
            result=_gain,
            evidence=_times,
            why="The conversions were most of the CPU's work in this program. It still copies the input to the NPU, "
            "and the output back.",
            expected="some",
        ),
    ),
    timed=True,
)


def _step(report: Report, name: str) -> TimedStep:
    """The first step whose operator has this in its name."""
    return next((step for step in report.timeline or () if name in step.op), TimedStep("model", name))


CLAIMS = (
    Claim(
        "07.c1",
        "quantizing the image is most of the baseline's CPU work, at about three instructions a value",
        BOTH,
        lambda baseline, _: (
            (first := _step(baseline, ".quantize_").instructions or 0) > 0.75 * (baseline.cpu_instructions or 0)
            and round(first / 150_528) == 3
        ),
    ),
    Claim(
        "07.c2",
        "LRN's pool is priced as avg_pool2d, at over 700 instructions an output; and both answers hold over the range",
        BOTH,
        lambda baseline, variant: (
            (pool := _step(variant, "avg_pool3d")).hypothetical
            and pool.priced_as == "avg_pool2d"
            and 700 < (pool.instructions or 0) / 62_720 < 800
            and over_the_whole_range(_share, baseline, variant) == {"some"}
            and over_the_whole_range(_slowdown, baseline, variant) == {"more"}
        ),
    ),
    Claim(
        "07.c3",
        "the repair makes one region of two, and more than doubles the NPU's cycles",
        PAIR,
        lambda before, after: (len(before.regions), len(after.regions)) == (2, 1) and after.cycles > 2 * before.cycles,
    ),
    Claim(
        "07.c4",
        "over the whole range the repair is quicker at 100 MHz; at 1,000 MHz the range leaves it open",
        PAIR,
        lambda before, after: (
            over_the_whole_range(_pays, before, after) == {"quicker"}
            and over_the_whole_range(_on_a_faster_cpu, before, after) == {"shrinks"}
            and over_the_whole_range(lambda one, other: _speed_up(one, other, 10) > 1, before, after) == {True, False}
        ),
    ),
    Claim(
        "07.c5",
        "with INT8 inputs and outputs the CPU only copies, the NPU's cycles are the same, and the scales are reported",
        INTEGER_IO.needs,
        lambda baseline, integers: (
            [step.op for step in integers.timeline or () if step.kind != "npu"] == [COPIES]
            and integers.cycles == baseline.cycles
            and over_the_whole_range(_gain, baseline, integers) == {"some"}
            and all(
                port.dtype == "int8" and port.scale for port in (*(integers.inputs or ()), *(integers.outputs or ()))
            )
        ),
    ),
    Claim(
        "07.c7",
        "Vela estimates 4.78 M cycles for the baseline",
        {"the baseline": Report},
        lambda baseline: round(baseline.cycles / 1e6, 2) == 4.78,
    ),
    Claim(
        "07.c6",
        "on a U85-2048 the region is about three times as quick, and the CPU's share of the time about doubles",
        {"the sweep": list},
        lambda sizes: (
            2.5 <= ratio(sizes[0].cycles, sizes[-1].cycles) < 3.5
            and round(timing.cpu_share(sizes[-1]) / timing.cpu_share(sizes[0])) == 2
        ),
    ),
)

NOTICES = (
    Notice(
        "07.n1",
        (
            "Both bars start with the same short step: the CPU quantizes the image, at about three instructions for "
            "each value, and copies it to the NPU. A model with no fallback at all still has that cost.",
            "Now look at the pool. It averages five values for each output, and takes over 700 instructions to do so. "
            "ExecuTorch's kernels are written to work for any shape on any CPU, and not to be quick. **One fallback "
            "can cost more than the whole network does on the NPU.**",
            "The pool's row says “what a kernel would cost”. ExecuTorch has no kernel for a 3-D pool, so this program "
            "still cannot load. We use the 2-D pool's count of instructions for the same tensor. In lab 4 you "
            "write a far quicker one.",
        ),
    ),
    Notice(
        "07.n2",
        (
            "At 1,000 MHz the two builds are so close that our estimates cannot say which is quicker.",
            "So whether a repair is worth it depends on your CPU. Our default gives the CPU the NPU's own clock, which "
            "is generous: most Cortex-M parts run at a few hundred megahertz. Set `cpu_mhz` before you decide.",
        ),
    ),
    Notice(
        "07.n3",
        (
            "The program no longer converts anything, so the application must supply integers: "
            "`clamp(round(value / scale) + zero point, -128, 127)`, with the figures above. Do not leave out the "
            "clamp: a pixel brighter than any in the calibration data would overflow, and turn dark.",
            "If it does that in floating point, the cost has only moved. The gain is real when the data starts as "
            "integers, as a camera's does: a table of 256 entries for each channel then takes a pixel straight to "
            "INT8. And the largest integer of the output is the top class, with no conversion at all.",
        ),
    ),
    Notice(
        "07.n4",
        (
            "The larger NPU shortens its own region, and nothing else. So one inference is not three times as fast, "
            "and the CPU's share of it about doubles. The quicker the NPU, the more each CPU step matters.",
        ),
        "Find out",
    ),
)

LESSON = Lesson(
    "Lesson 7: The price of fallback",
    "notebooks/07_price_of_fallback.ipynb",
    (CPU_SHARES, PAYS, FASTER_CPU, INTEGER_IO),
    CLAIMS,
    NOTICES,
)
