"""Lesson 2's questions, claims and explanations. Spoilers below."""

from __future__ import annotations

from ..core.results.report import Report
from .lesson import Claim, Lesson, Notice
from .predictions.questions import Option, Question, Quiz
from .reading import first_region, mib, nearest, placement, ratio

_WIDEST_LAYER_KIB = 96 * (112 * 112 + 56 * 56) / 1024  # one input and one output, at a byte each

BASELINE = Quiz(
    "02a",
    {"the FP32 build": Report, "the INT8 build": Report},
    (
        Question(
            "02.q1",
            "How many NPU regions will INT8 MobileNetV2 have?",
            result=lambda _, int8: int8.delegate_call_sites,
            evidence=lambda _, int8: placement(int8),
            why="Depthwise convolutions, ReLU6, residual additions and average pooling are all supported, and "
            "a region may branch and rejoin.",
            expected=1,
            too_low="MobileNetV2 was designed for small accelerators, and this one supports it well.",
            too_high="Neither depth nor a skip connection ends a region. Only an unsupported operator does.",
        ),
        Question(
            "02.q2",
            "Every node that is not a delegate call is a fallback node. How many will the INT8 program have?",
            options=(
                Option("none", "None", "That would be true only if the program took and returned INT8 itself."),
                Option("handful", "A handful"),
                Option(
                    "dozens",
                    "Dozens: one for each batch norm",
                    "Quantization folds those into the convolutions.",
                ),
                Option("hundreds", "Hundreds, as in FP32", "A region is one node, however much is inside it."),
            ),
            result=lambda _, int8: nearest(
                int8.fallback_total, {"none": 0.01, "handful": 5, "dozens": 50, "hundreds": 400}
            ),
            evidence=lambda fp32, int8: (
                f"{int8.fallback_total} in INT8, of which {len(int8.cpu_ops)} are model "
                f"work. The FP32 program has {fp32.fallback_total}."
            ),
            why="Even a fully delegated model converts its input and output, and reserves memory for them. "
            "Read what the fallback nodes are, not how many.",
            expected="handful",
        ),
    ),
)

VELA_REPORT = Quiz(
    "02b",
    {"the INT8 build": Report},
    (
        Question(
            "02.q3",
            "How much SRAM will the activations need?",
            options=(
                Option(
                    "input",
                    "Enough for the image alone",
                    "Early layers widen the image a lot.",
                ),
                Option("widest", "Enough for any one layer's input and output"),
                Option(
                    "all",
                    "Enough for the outputs of all the layers together",
                    "Vela reuses a tensor's space once no layer needs it.",
                ),
            ),
            result=lambda int8: nearest(int8.sram_needed_kib, {"input": 147, "widest": _WIDEST_LAYER_KIB, "all": 6800}),
            evidence=lambda int8: f"Vela reserves {int8.sram_needed_kib:,.0f} KiB of SRAM.",
            why="Only the tensors in use at one moment need room. The peak comes early, where a depthwise "
            "convolution reads 96×112×112 values and writes 96×56×56.",
            expected="widest",
        ),
        Question(
            "02.q4",
            "The weights sit in DRAM. How much will one inference read from there?",
            options=(
                Option(
                    "nothing",
                    "Almost nothing: they are loaded at start-up",
                    "The NPU has no room to keep them.",
                ),
                Option(
                    "tenfold",
                    "Ten times their size, or more",
                    "That can happen, but a good schedule reuses a weight while it has it.",
                ),
                Option("once", "About their size: each is read once"),
            ),
            result=lambda int8: nearest(
                ratio(int8.dram_traffic_bytes, 1024 * sum(region.dram_kib for region in int8.regions)),
                {"nothing": 0.1, "once": 1, "tenfold": 10},
            ),
            evidence=lambda int8: (
                f"DRAM holds {mib(1024 * sum(region.dram_kib for region in int8.regions))}, and "
                f"the estimated traffic is {mib(int8.dram_traffic_bytes)}."
            ),
            why="The NPU fetches the weights again for every inference. If a layer needs its weights several times, "
            "Vela usually copies them to SRAM first. So each is read from DRAM only once.",
            expected="once",
        ),
    ),
)

CLAIMS = (
    Claim(
        "02.c1",
        "FP32 has no region, INT8 has no model work on the CPU, and its .pte is about a quarter of the size",
        BASELINE.needs,
        lambda fp32, int8: not fp32.regions and not int8.cpu_ops and 0.2 < ratio(int8.pte_bytes, fp32.pte_bytes) < 0.3,
    ),
    Claim(
        "02.c2",
        "the SRAM is within 2% of a 96×112×112 input plus a 96×56×56 output",
        VELA_REPORT.needs,
        lambda int8: abs(int8.sram_needed_kib / _WIDEST_LAYER_KIB - 1) < 0.02,
    ),
    Claim(
        "02.c3",
        "no layer takes a fifth of the cycles, and both compute and memory bound some layers",
        VELA_REPORT.needs,
        lambda int8: (
            max((layer.cycles for layer in first_region(int8).layers), default=0) < int8.cycles / 5
            and {"compute", "DRAM"} <= {layer.bound for layer in first_region(int8).layers}
        ),
    ),
    Claim(
        "02.c4",
        "at half the width and height, the MACs and SRAM fall to about a quarter, and DRAM moves by under 10%",
        {"the INT8 build": Report, "the half-size build": Report},
        lambda int8, half: (
            all(
                0.2 < ratio(a, b) < 0.33
                for a, b in ((half.macs, int8.macs), (half.sram_needed_kib, int8.sram_needed_kib))
            )
            and abs(ratio(half.dram_traffic_bytes, int8.dram_traffic_bytes) - 1) < 0.1
            and abs(ratio(first_region(half).dram_kib, first_region(int8).dram_kib) - 1) < 0.1
        ),
    ),
)

NOTICES = (
    Notice(
        "02.n1",
        (
            "Read the “Model work” row first. In FP32 it holds the whole network. In INT8 it is empty, and the file "
            "is about a quarter of the size. This is what a healthy build looks like.",
        ),
    ),
    Notice(
        "02.n2",
        (
            "No layer takes even a fifth of the time. Some are bound by compute and others by DRAM, so tuning any one "
            "layer would gain little. A layer with few weights can be bound by DRAM too, because Vela counts waits as "
            "well as bytes.",
            "None of this was measured. Use Vela's estimates to find large differences. Do not trust a small one, "
            "especially between two systems or two settings. For a time that you can promise, you need hardware.",
        ),
    ),
    Notice(
        "02.n3",
        (
            "There are a quarter as many pixels, so the MACs and the SRAM fall to about a quarter. The weights are "
            "the same whatever the image, so the DRAM occupied and its traffic hardly move.",
        ),
        "Find out",
    ),
)

LESSON = Lesson(
    "Lesson 2: The MobileNetV2 baseline",
    "notebooks/02_mobilenet_baseline.ipynb",
    (BASELINE, VELA_REPORT),
    CLAIMS,
    NOTICES,
)
