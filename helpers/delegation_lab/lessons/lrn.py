"""Lesson 3's questions, claims and explanations. Spoilers below."""

from __future__ import annotations

from ..core.results.causes import Cause
from ..core.results.report import Report
from .lesson import Claim, Lesson, Notice
from .predictions.questions import Option, Question, Quiz
from .reading import calls, cpu_work, cycles, first_region, missing, nearest, placement, ratio


def _vela_cpu(report: Report) -> int:
    return sum(region.vela_cpu_operators for region in report.regions)


def _converted(report: Report) -> int:
    return sum(crossing.elements_converted for crossing in report.boundaries)


def _telling_sign(baseline: Report, variant: Report) -> str:
    signs = {
        "vela": _vela_cpu(variant) > 0,
        "size": ratio(variant.pte_bytes, baseline.pte_bytes) > 1.1,
        "any-node": variant.fallback_total > 0 and baseline.fallback_total == 0,
        "aten": bool(variant.cpu_ops) and not baseline.cpu_ops,
    }
    return next((sign for sign, seen in signs.items() if seen), "no sign of fallback work")


def _problem(baseline: Report, variant: Report) -> str:
    if variant.sram_needed_kib > 1.5 * baseline.sram_needed_kib:
        return "sram"
    if not variant.cpu_ops:
        return "none"
    return "kernel" if variant.missing_kernels else "slower"


LRN = Quiz(
    "03",
    {"the baseline": Report, "the variant": Report},
    (
        Question(
            "03.q1",
            "With LRN added, will any NPU region remain?",
            options=(
                Option(
                    "all-cpu",
                    "No: the whole model will go to the CPU",
                    "Delegation is not all or nothing. The partitioner decides operator by operator.",
                ),
                Option("yes", "Yes: some or all of the model will stay on the NPU"),
                Option(
                    "error",
                    "No: the build will stop with an error",
                    "An operator that the NPU cannot run is no error. It goes to the CPU with no warning, "
                    "so you have to look.",
                ),
            ),
            result=lambda _, variant: "yes" if variant.regions else "all-cpu",
            evidence=lambda baseline, variant: (
                f"The NPU still does {variant.macs / 1e6:.0f} M multiply-accumulates "
                f"(MACs). In the baseline it did {baseline.macs / 1e6:.0f} M."
            ),
            why="Every layer that was supported before still is. Even most of LRN is: squaring, padding and dividing.",
            expected="yes",
        ),
        Question(
            "03.q2",
            "How many delegate calls will MobileNetV2 have with LRN?",
            result=lambda _, variant: variant.delegate_call_sites,
            evidence=lambda baseline, variant: (
                placement(variant, "The variant") + f" The baseline has {calls(baseline)}."
            ),
            why="PyTorch averages LRN's neighbours with a 3-D pool, which ExecuTorch cannot translate for the NPU. The "
            "layers after it need its result, so they cannot share a region with the layers before.",
            expected=2,
            too_low="A region runs from start to finish without the CPU. It cannot pause for one operator in "
            "its middle, so it has to be cut there.",
            too_high="LRN does break into several operators, but only one of them is unsupported. One cut "
            "makes two pieces.",
        ),
        Question(
            "03.q3",
            "Which evidence would appear only if some of a model's own work fell back to the CPU?",
            options=(
                Option(
                    "vela",
                    "Vela reports less than “NPU operators: 100%”",
                    "Vela sees one region at a time, after the CPU's share has been taken out. It reports 100% "
                    "for every region of a split model.",
                ),
                Option(
                    "size",
                    "The .pte file grows noticeably",
                    "The file is nearly all weights, and LRN has none.",
                ),
                Option(
                    "any-node",
                    "The program has fallback nodes, of any kind at all",
                    "The baseline has such nodes too, to convert its input and output. Look at their names.",
                ),
                Option("aten", "One of the fallback nodes is named aten.*"),
            ),
            result=_telling_sign,
            evidence=lambda baseline, variant: (
                f"Vela counts {_vela_cpu(variant)} CPU operators. The .pte is {variant.pte_bytes / 1e6:.2f} MB with "
                f"LRN, and {baseline.pte_bytes / 1e6:.2f} MB without. Fallback nodes go from "
                f"{baseline.fallback_total} to {variant.fallback_total}, and among them is {cpu_work(variant)}."
            ),
            why="Only the packaged program shows the whole model. Its `aten.*` nodes are model work; the other "
            "fallback nodes only convert tensors or reserve memory.",
            expected="aten",
        ),
        Question(
            "03.q4",
            "What problems could follow, on a device with ExecuTorch's standard runtime?",
            options=(
                Option(
                    "none",
                    "None: it runs as before",
                    "Packaging only writes down each CPU operator's name. Nothing checks that a runtime has it.",
                ),
                Option(
                    "slower",
                    "It runs, but with extra work for the CPU",
                    "Right about the extra work. But the CPU can only run an operator whose kernel is in the "
                    "runtime, and this one's is not.",
                ),
                Option("kernel", "It fails to load"),
                Option(
                    "sram",
                    "It runs, but needs twice the memory",
                    "Regions take turns, so they share one working buffer.",
                ),
            ),
            result=_problem,
            evidence=lambda baseline, variant: (
                f"Kernels missing from ExecuTorch: {missing(variant)}. With LRN, the elements that "
                f"the CPU converts go from {_converted(baseline):,} to {_converted(variant):,}. The NPU's working "
                f"memory is {variant.sram_needed_kib:,.0f} KiB with LRN, and {baseline.sram_needed_kib:,.0f} without."
            ),
            why="A kernel is the C++ function that runs an operator on the CPU. ExecuTorch ships none for this "
            "one, so its standard runtime cannot load the program.",
            expected="kernel",
        ),
        Question(
            "03.q5",
            "With LRN, how will Vela's estimate of the NPU's cycles compare with the baseline's?",
            options=(
                Option("lower", "Lower", "The NPU still does all of the baseline's work."),
                Option(
                    "same",
                    "About the same: LRN adds little arithmetic",
                    "Your reasoning is good, but Vela's estimate does not agree with it. Lesson 4 finds out which of "
                    "you is right.",
                ),
                Option("double", "About double", "Each region does its own part of the model, not all of it."),
                Option("fivefold", "Five times as many, or more"),
            ),
            result=lambda baseline, variant: nearest(
                ratio(variant.cycles, baseline.cycles), {"lower": 0.8, "same": 1, "double": 2, "fivefold": 8}
            ),
            evidence=lambda baseline, variant: (
                f"{cycles(variant)} estimated cycles against {cycles(baseline)}: "
                f"{ratio(variant.cycles, baseline.cycles):.1f}×, before any CPU time."
            ),
            why="This is what Vela reports. Nothing in the graph explains it, so do not believe it yet.",
            expected="fivefold",
        ),
    ),
)

BRANCHES = Quiz(
    "03b",
    {"the build in a row": Report, "the build side by side": Report},
    (
        Question(
            "03.q6",
            "How many delegate calls will the network with `InARow` have?",
            result=lambda in_a_row, _: in_a_row.delegate_call_sites,
            evidence=lambda in_a_row, _: placement(in_a_row, "It"),
            why="The order is NPU, pool, NPU, pool, NPU. So the NPU stops twice.",
            expected=3,
            too_low="The second LRN needs the first one's result, and there is NPU work between their pools.",
            too_high="Each LRN has just one operator that leaves the NPU. Two cuts make three pieces.",
        ),
        Question(
            "03.q7",
            "How many delegate calls will the network with `SideBySide` have?",
            result=lambda _, side_by_side: side_by_side.delegate_call_sites,
            evidence=lambda _, side_by_side: placement(side_by_side, "It"),
            why="Neither pool needs the other's result, so the CPU does both in one turn. They share a cut.",
            expected=2,
            too_low="Each pool still has NPU work before it and after it, so there has to be a cut.",
            too_high="A region may have several inputs and outputs, so one can serve both branches.",
        ),
    ),
)

CLAIMS = (
    Claim(
        "03.c1",
        "the only model work on the CPU is LRN's avg_pool3d, which has no NPU lowering and no kernel",
        LRN.needs,
        lambda _, variant: (
            [(op.op, op.module, op.cause, op.kernel_available) for op in variant.cpu_ops]
            == [("aten.avg_pool3d.out", "lrn (LocalResponseNorm)", Cause.NO_LOWERING, False)]
        ),
    ),
    Claim(
        "03.c2",
        "one tensor goes straight from the first region to the second, unconverted",
        LRN.needs,
        lambda _, variant: (
            [c.elements_converted for c in variant.boundaries if (c.direction, c.peer_kind) == ("out", "npu")] == [0]
        ),
    ),
    Claim(
        "03.c3",
        "the baseline is one region, and the split adds one quantize and one dequantize",
        LRN.needs,
        lambda baseline, variant: (
            baseline.delegate_call_sites == 1
            and {op: n + 1 for op, n in baseline.fallback_of("boundary").items()} == variant.fallback_of("boundary")
        ),
    ),
    Claim(
        "03.c4",
        "the MACs stay within 1%, while Vela's DRAM traffic for the first region grows more than tenfold",
        LRN.needs,
        lambda baseline, variant: (
            abs(ratio(variant.macs, baseline.macs) - 1) < 0.01
            and first_region(variant).dram_traffic_bytes > 10 * baseline.dram_traffic_bytes
        ),
    ),
    Claim(
        "03.c5",
        "ExecuTorch's runtime refuses the pool as a missing operator, and runs every other CPU step",
        LRN.needs,
        lambda _, variant: (
            [
                (trial.op, "Missing operator" in trial.words)
                for trial in variant.runtime_trials or ()
                if trial.state != "ran"
            ]
            == [("aten.avg_pool3d.out", True)]
        ),
    ),
    Claim(
        "03.c6",
        "both programs leave the same two pools to the CPU",
        BRANCHES.needs,
        lambda *both: all([op.op for op in report.cpu_ops] == ["aten.avg_pool3d.out"] * 2 for report in both),
    ),
)

NOTICES = (
    Notice(
        "03.n1",
        (
            "LRN did not go to the CPU whole. The squaring stayed at the end of the first region, and the division "
            "at the start of the second. Only the average over neighbouring channels left the NPU.",
            "That is why one tensor bypasses the CPU. The division needs the original `x` as well as the average, so "
            "`x` goes straight from one region to the next, still in INT8, and has to stay in memory meanwhile.",
        ),
    ),
    Notice(
        "03.n2",
        (
            "1. **One unsupported operator cuts a region in two.** The rest of the model stays on the NPU. To find "
            "such an operator, look for fallback nodes that are named `aten.*`.",
            "2. **A cut costs time.** The NPU stops. The CPU dequantizes the tensor, works on it and quantizes it "
            "again. Vela's estimates leave all of that out, and lesson 7 adds it.",
            "3. **The CPU can run an operator only if the runtime has its kernel.** This pool has none. So the "
            "program builds, and then cannot load.",
            "4. **One thing is not explained yet.** The MACs hardly changed, but Vela estimates over ten times the "
            "DRAM traffic for the first region. Lesson 4 asks whether that is true.",
        ),
        "Four things to remember",
    ),
    Notice(
        "03.n3",
        (
            "Both programs leave the same two pools to the CPU. In a row, there is NPU work between the pools, so the "
            "NPU stops twice. Side by side, neither pool needs the other. The CPU does both while the NPU stops once.",
            "So do not count the CPU's operators. Follow each path from the input to the output, and count the times "
            "that it leaves the NPU and comes back. The model needs at least as many cuts as the path with the "
            "highest count. The partitioner may make more, so for a complex graph, build it and look.",
        ),
    ),
)

LESSON = Lesson("Lesson 3: Adding LRN", "notebooks/03_adding_lrn.ipynb", (LRN, BRANCHES), CLAIMS, NOTICES)
