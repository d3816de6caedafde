"""Lesson 1's questions, claims and explanations. Spoilers below."""

from __future__ import annotations

from pathlib import Path

from ..core.results.report import Report
from .lesson import Claim, Lesson, Notice
from .predictions.questions import Option, Question, Quiz
from .reading import calls, first_region, nearest, placement, ratio


def _left_over(_fp32: Report, int8: Report) -> str:
    if int8.cpu_ops:
        return "relu" if any("relu" in op.op for op in int8.cpu_ops) else "linear"
    return "conversions" if int8.fallback_of("boundary") else "nothing"


FIRST_DELEGATE = Quiz(
    "01",
    {"the FP32 build": Report, "the INT8 build": Report},
    (
        Question(
            "01.q1",
            "How many NPU regions will the FP32 build have?",
            result=lambda fp32, _: fp32.delegate_call_sites,
            evidence=lambda fp32, _: f"The FP32 program has {calls(fp32)}, and {len(fp32.cpu_ops)} CPU operators.",
            why="An Ethos-U has no floating-point hardware. The partitioner refuses every FP32 operator, "
            "without an error, and the CPU gets them all.",
            expected=0,
            too_high="These operators are supported, but support also depends on the data type. Nothing "
            "quantizes a model unless you ask.",
        ),
        Question(
            "01.q2",
            "How many NPU regions will the INT8 build have?",
            result=lambda _, int8: int8.delegate_call_sites,
            evidence=lambda _, int8: placement(int8, "The INT8 program"),
            why="Supported neighbours are gathered into one region, so the NPU can run from the first layer "
            "to the last without the CPU.",
            expected=1,
            too_low="Quantized convolutions, ReLUs and linear layers are just what this NPU was built for.",
            too_high="A region is not a layer. It takes in as many supported layers in a row as it can.",
        ),
        Question(
            "01.q3",
            "In the INT8 build, what is left for the CPU to compute?",
            options=(
                Option("nothing", "Nothing", "Almost. But you still pass float32 in, and get float32 back."),
                Option("relu", "The ReLUs", "A ReLU is a clamp, which the NPU applies as it writes a result."),
                Option("conversions", "Format conversions"),
                Option("linear", "The final linear layer", "To the NPU, that is just a 1×1 convolution."),
            ),
            result=_left_over,
            evidence=lambda _, int8: (
                "Beside the delegate: "
                + ", ".join(f"`{op}`" for op in int8.fallback_of("boundary") | int8.fallback_of("model"))
            ),
            why="The program keeps its float32 interface. The CPU quantizes on the way in and dequantizes on "
            "the way out: q/dq, for short.",
            expected="conversions",
        ),
        Question(
            "01.q4",
            "How large will the INT8 .pte be, against the FP32 one?",
            options=(
                Option("quarter", "A quarter to a third"),
                Option("half", "Roughly half", "That would be 16-bit weights. INT8 takes one byte of four."),
                Option("same", "About the same", "The weights are stored quantized, not converted at run time."),
                Option("larger", "Larger", "The NPU's commands do take space, but far less than the weights."),
            ),
            result=lambda fp32, int8: nearest(
                ratio(int8.pte_bytes, fp32.pte_bytes),
                {"quarter": 0.25, "half": 0.5, "same": 1, "larger": 1.5},
            ),
            evidence=lambda fp32, int8: f"{int8.pte_bytes:,} bytes against {fp32.pte_bytes:,}.",
            why="Weights are most of the file, and each shrinks from four bytes to one. The NPU's "
            "commands and scales add a little back.",
            expected="quarter",
        ),
    ),
)

CLAIMS = (
    Claim(
        "01.c1",
        "Vela lists fewer NPU operators than the FP32 program has CPU operators",
        FIRST_DELEGATE.needs,
        lambda fp32, int8: 0 < first_region(int8).npu_operators < len(fp32.cpu_ops),
    ),
    Claim(
        "01.c2",
        "the calls written out by hand give the same .pte as the helper, byte for byte",
        {"the INT8 build": Report, "the program made by hand": bytes},
        lambda int8, by_hand: Path(int8.pte_path).read_bytes() == bytes(by_hand),
    ),
)

NOTICES = (
    Notice(
        "01.n1",
        (
            "The FP32 build succeeded. It wrote a valid `.pte` that never touches the NPU, and nothing warned you. "
            "A build that works tells you nothing about where the model runs. So always read the report.",
            "The partitioner words its reason for `addmm` differently, but the cause is the same: it is not quantized.",
            "The region has fewer operators than the FP32 program. Vela counts what the NPU does, and the NPU "
            "applies a ReLU as part of the layer before it.",
        ),
    ),
    Notice(
        "01.n2",
        (
            "Ask for the number of delegate calls, and for the operators that are left to the CPU. Both of your "
            "programs build without errors. Only this count tells them apart.",
        ),
        "Find out",
    ),
)

LESSON = Lesson(
    "Lesson 1: Your first delegate", "notebooks/01_first_delegate.ipynb", (FIRST_DELEGATE,), CLAIMS, NOTICES
)
