"""Lesson 7's questions, claims and explanations. Spoilers below."""

from __future__ import annotations

from ..core.results.report import Report
from ..core.words import milliseconds, total_time
from ..workflows import timing
from ..workflows.timing import at_clock
from .lesson import Claim, Lesson, Notice
from .predictions.questions import Option, Question, Quiz
from .reading import cycles, nearest, ratio

BOTH = {"the baseline": Report, "the variant": Report}
PAIR = {"the build before": Report, "the build after": Report}


def _split(report: Report) -> str:
    corrected = "" if report.best_cycles == report.cycles else f" (we have corrected Vela's {cycles(report)})"
    return (
        f"The CPU takes {(report.cpu_instructions or 0) / 1e6:.2f} M instructions, and the NPU an estimated "
        f"{report.best_cycles / 1e6:.2f} M cycles{corrected}: "
        f"the CPU has {timing.cpu_share(report):.0%} of {total_time(report)}."
    )


def _pays(before: Report, after: Report) -> str:
    change = ratio(after.total_ms, before.total_ms)
    return "quicker" if change < 1 else "little" if change < 2 else "much"


def _flip(before: Report, after: Report) -> str:
    mhz = timing.break_even_mhz(before, after)
    return nearest(mhz, {"100": 100, "400": 400, "1200": 1200, "10000": 10_000}) if mhz else "never"


def _flip_sum(before: Report, after: Report) -> str:
    saved, mhz = (before.cpu_instructions or 0) - (after.cpu_instructions or 0), timing.break_even_mhz(before, after)
    added = milliseconds(abs(after.ms_of("npu") - before.ms_of("npu")))
    balance = (
        f"They balance at {saved:,} ÷ (1,000 × {added}), or about {mhz:,.0f} MHz."
        if mhz
        else "No clock balances those."
    )
    return f"The repair saves {saved:,} instructions, and the NPU's estimated time changes by {added} ms. {balance}"


def _gain(baseline: Report, integers: Report) -> str:
    return nearest(ratio(integers.total_ms, baseline.total_ms), {"nothing": 1, "quarter": 0.75, "quadruple": 0.25})


CPU_SHARES = Quiz(
    "07e",
    BOTH,
    (
        Question(
            "07.q1",
            "MobileNetV2 is fully delegated. What share of one inference's time is the CPU's?",
            options=(
                Option("none", "None: the NPU runs every layer", "The layers, yes. But the program takes floats."),
                Option(
                    "small",
                    "About 2%",
                    "Count the input: 150,528 values, each of which takes the CPU several instructions.",
                ),
                Option("quarter", "About a quarter"),
                Option("most", "Most of it", "The conversion takes about ten instructions a value, not hundreds."),
            ),
            result=lambda baseline, _: nearest(
                timing.cpu_share(baseline), {"none": 0.001, "small": 0.02, "quarter": 0.25, "most": 0.8}
            ),
            evidence=lambda baseline, _: _split(baseline),
            why="Before the NPU can start, the CPU quantizes the image, one value at a time. Every figure so far "
            "left that out.",
            expected="quarter",
        ),
        Question(
            "07.q6",
            "With LRN, the CPU also has a pool to do. What will its share be then?",
            options=(
                Option(
                    "fifth",
                    "Under a fifth: the NPU's time grows still more",
                    "So it would seem, by Vela's uncorrected cycles. Recall what you counted in lesson 4.",
                ),
                Option(
                    "third",
                    "About a third: the pool is little arithmetic",
                    "Five additions for each value, yes. But each value is also fetched, stored and converted twice.",
                ),
                Option("half", "A little over half"),
                Option("nearly-all", "Nearly all of it", "The pool is small: 62,720 values, against 300 million MACs."),
            ),
            result=lambda _, variant: nearest(
                timing.cpu_share(variant), {"fifth": 0.18, "third": 0.33, "half": 0.55, "nearly-all": 0.95}
            ),
            evidence=lambda _, variant: _split(variant),
            why="The NPU's time hardly moves, and the CPU's more than triples. One small operator costs about as much "
            "as all of MobileNetV2 does on the NPU.",
            expected="half",
        ),
    ),
    timed=True,
)


PAYS = Quiz(
    "07b",
    PAIR,
    (
        Question(
            "07.q3",
            "With both processors at 1,000 MHz, one inference of the repaired network will be…",
            options=(
                Option("quicker", "Quicker than before"),
                Option("little", "A little slower", "Close. Remember that the cut's own two conversions go as well."),
                Option(
                    "much",
                    "Several times slower, as the cycles say",
                    "Those cycles are the NPU's alone. The first build's count leaves out the norm altogether.",
                ),
            ),
            result=_pays,
            evidence=lambda before, after: f"An estimated {total_time(after)}, against {total_time(before)}.",
            why="The work did not appear from nowhere. It moved from where nobody counted it to where Vela does.",
            expected="quicker",
        ),
    ),
    timed=True,
)

FLIP = Quiz(
    "07c",
    PAIR,
    (
        Question(
            "07.q4",
            "The NPU stays at 1,000 MHz. At which CPU clock does the answer flip?",
            options=(
                Option("100", "Near 100 MHz", "Which of the two builds does a slower CPU hurt more?"),
                Option("400", "Near 400 MHz", "Which of the two builds does a slower CPU hurt more?"),
                Option("1200", "Near 1,200 MHz"),
                Option("10000", "Near 10,000 MHz", "The two bars are close already, so the clock need not move far."),
                Option("never", "At none", "With a CPU that took no time, only the NPU's cycles would count."),
            ),
            result=_flip,
            evidence=_flip_sum,
            why="Only the CPU's steps stretch with its clock. The answer flips at the clock that gets through the "
            "saved instructions in just the time that was added to the NPU.",
            expected="1200",
        ),
    ),
    timed=True,
)

INTEGER_IO = Quiz(
    "07d",
    {"the baseline": Report, "the build with INT8 inputs and outputs": Report},
    (
        Question(
            "07.q5",
            "With INT8 inputs and outputs, how much quicker is MobileNetV2's program?",
            options=(
                Option("nothing", "No quicker: the NPU does the same work", "It does. But the CPU no longer does."),
                Option("quarter", "It saves about a quarter of the time"),
                Option(
                    "quadruple",
                    "Four times: a value is one byte, not four",
                    "The NPU was given one byte for each value all along. Only the conversions go.",
                ),
            ),
            result=_gain,
            evidence=lambda baseline, integers: (
                f"An estimated {total_time(integers)} against {total_time(baseline)}, with "
                f"{integers.cpu_instructions:,} CPU instructions in the program."
            ),
            why="The conversions were all of the CPU's work in this program. What is left is one delegate call.",
            expected="quarter",
        ),
    ),
    timed=True,
)


def _instructions(report: Report, kind: str) -> list[int]:
    return [step.instructions or 0 for step in report.timeline or () if step.kind == kind]


CLAIMS = (
    Claim(
        "07.c1",
        "quantizing the image is over 95% of the baseline's CPU work, at 8 to 14 instructions a value",
        BOTH,
        lambda baseline, _: (
            0.95 * (baseline.cpu_instructions or 0) < (first := max(_instructions(baseline, "boundary"), default=0))
            and 8 < first / 150_528 < 14
        ),
    ),
    Claim(
        "07.c2",
        "LRN more than triples the CPU's time; it adds about as much as the baseline's whole NPU time, and over a "
        "fifth of that is conversions; and its pool is priced as what a kernel would cost",
        BOTH,
        lambda baseline, variant: (
            (added := (variant.cpu_instructions or 0) - (baseline.cpu_instructions or 0))
            > 2 * (baseline.cpu_instructions or 0)
            and 0.7 < ratio(added, baseline.cycles) < 1.3
            and sum(_instructions(variant, "model")) < 0.8 * added
            and [s.hypothetical for s in variant.timeline or () if s.kind == "model"] == [True]
        ),
    ),
    Claim(
        "07.c3",
        "the repair makes one region of two, and raises the NPU's cycles more than fivefold",
        PAIR,
        lambda before, after: (len(before.regions), len(after.regions)) == (2, 1) and after.cycles > 5 * before.cycles,
    ),
    Claim(
        "07.c4",
        "with the CPU at 200 MHz the repair is over twice as quick, and at 2,000 MHz it is slower",
        PAIR,
        lambda *pair: (
            ratio(*(at_clock(report, 200).total_ms for report in pair)) > 2
            and ratio(*(at_clock(report, 2000).total_ms for report in pair)) < 1
        ),
    ),
    Claim(
        "07.c5",
        "with INT8 inputs and outputs the CPU has no step, the NPU's cycles are the same, and the scales are reported",
        INTEGER_IO.needs,
        lambda baseline, integers: (
            integers.cpu_instructions == 0
            and integers.cycles == baseline.cycles
            and all(
                port.dtype == "int8" and port.scale for port in (*(integers.inputs or ()), *(integers.outputs or ()))
            )
        ),
    ),
    Claim(
        "07.c7",
        "Vela estimates 4.78 M cycles for the baseline, and we count 10.9 instructions to quantize a value",
        {"the baseline": Report},
        lambda baseline: (
            round(baseline.cycles / 1e6, 2) == 4.78
            and round(max(_instructions(baseline, "boundary"), default=0) / 150_528, 1) == 10.9
        ),
    ),
    Claim(
        "07.c6",
        "on a U85-2048 the CPU has about half of the baseline's time",
        {"the sweep": list},
        lambda sizes: 0.4 < timing.cpu_share(sizes[-1]) < 0.6,
    ),
)

NOTICES = (
    Notice(
        "07.n1",
        (
            "Both bars start with the same block: the CPU quantizing the image, at about ten instructions for each "
            "value. A model with no fallback at all still pays that.",
            "Now find the cut in the second bar. It adds about as much CPU time as the baseline's whole NPU time, "
            "for a layer with almost no arithmetic. Over a fifth of that is not even the pool, but converting its "
            "tensor to floats and back. Every cut costs those two conversions, whatever lies between them.",
            "The pool's row says “what a kernel would cost”. ExecuTorch has no kernel for it, so this program still "
            "cannot load. In lab 4 you write one.",
        ),
    ),
    Notice(
        "07.n2",
        (
            "The slower the CPU, the more a repair is worth. Our default gives the CPU the NPU's own clock, which "
            "flatters it: most Cortex-M parts run at a few hundred megahertz.",
            "The flip is itself an estimate, so do not ship on a margin as thin as the one at 1,000 MHz. Other "
            "kernels than ours could move it either way. When the "
            "bars are close, measure on the board.",
        ),
    ),
    Notice(
        "07.n3",
        (
            "The program no longer converts anything, so the application must supply integers: "
            "`clamp(round(value / scale) + zero point, -128, 127)`, with the figures above. Do not leave out the "
            "clamp: a pixel brighter than any in the calibration data would wrap round, and turn dark.",
            "If it does that in floating point, the cost has only moved. The gain is real when the data starts as "
            "integers, as a camera's does: a table of 256 entries for each channel then takes a pixel straight to "
            "INT8. And the largest integer of the output is the top class, with no conversion at all.",
        ),
    ),
    Notice(
        "07.n4",
        (
            "The larger NPU shortens its own region, and nothing else. The CPU's share grows from a quarter to about "
            "half, so from here on, taking out the conversions gains more than any NPU could.",
        ),
        "Find out",
    ),
)

LESSON = Lesson(
    "Lesson 7: The price of fallback",
    "notebooks/07_price_of_fallback.ipynb",
    (CPU_SHARES, PAYS, FLIP, INTEGER_IO),
    CLAIMS,
    NOTICES,
)
