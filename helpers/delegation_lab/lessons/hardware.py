"""Lesson 5's questions, claims and explanations. Spoilers below."""

from __future__ import annotations

from ..core.results.causes import Cause
from ..core.results.report import Report
from .lesson import Absent, Claim, Lesson, Notice
from .predictions.questions import Option, Question, Quiz
from .reading import cycles, first_region, mib, nearest, placement, ratio

BUDGET_KIB = 512
_DRAM_BYTES_PER_CYCLE = 12  # Ethos_U85_SYS_DRAM_Mid: a 16-byte port, at 0.75 of the NPU's clock


def _on(reports: list[Report], npu: str) -> Report:
    return _pick(reports, "target", npu)


def _pick(reports: list[Report], setting: str, value: str) -> Report:
    for report in reports:
        if getattr(report.provenance, setting) == value:
            return report
    raise Absent(f"These questions need `{value}` in the sweep. Put it back, and run the sweep again.")


def _memory_bound(report: Report) -> float:
    waiting = (layer.cycles for region in report.regions for layer in region.layers if layer.bound != "compute")
    return ratio(sum(waiting), report.cycles)


def _total(report: Report, cycles_of: str) -> int:
    return sum(getattr(layer, cycles_of) for region in report.regions for layer in region.layers)


def _fewer_waits(small: Report, large: Report) -> bool:
    at_full_rate = small.dram_traffic_bytes / _DRAM_BYTES_PER_CYCLE
    return abs(ratio(large.dram_traffic_bytes, small.dram_traffic_bytes) - 1) < 0.02 and _total(
        small, "dram_cycles"
    ) > max(2 * _total(large, "dram_cycles"), 5 * at_full_rate)


def _two_sizes(sizes: list[Report]) -> str:
    small, large = _on(sizes, "ethos-u85-256"), _on(sizes, "ethos-u85-2048")
    falls = {
        kind: f"{_total(small, kind) / 1e6:.2f} to {_total(large, kind) / 1e6:.2f} M"
        for kind in ("compute_cycles", "dram_cycles")
    }
    return (
        f"{_speed_up(sizes):.1f}× by estimated cycles. Summed over the layers, computing falls from "
        f"{falls['compute_cycles']}, and DRAM access from {falls['dram_cycles']}, for {mib(small.dram_traffic_bytes)} "
        f"and {mib(large.dram_traffic_bytes)} of traffic."
    )


def _speed_up(sizes: list[Report]) -> float:
    return ratio(_on(sizes, "ethos-u85-256").cycles, _on(sizes, "ethos-u85-2048").cycles)


def _modes(reports: list[Report]) -> tuple[Report, Report, Report]:
    only, shared, dedicated = (
        _pick(reports, "memory_mode", mode) for mode in ("Sram_Only", "Shared_Sram", "Dedicated_Sram_384KB")
    )
    return only, shared, dedicated


def _fitting(reports: list[Report]) -> str:
    fits = (report.sram_needed_kib <= BUDGET_KIB for report in _modes(reports))
    return next((name for name, fit in zip(("all", "shared", "dedicated"), fits, strict=True) if fit), "none")


def _slow_down(reports: list[Report]) -> float:
    _, shared, dedicated = _modes(reports)
    return ratio(dedicated.cycles, shared.cycles)


FAMILIES = Quiz(
    "05a",
    {"the U85 build": Report, "the U55 build": Report},
    (
        Question(
            "05.q1",
            "How many NPU regions will the model with `AvgPool2d(4)` have on an Ethos-U85?",
            result=lambda u85, _: u85.delegate_call_sites,
            evidence=lambda u85, _: placement(u85, "It"),
            why="A U85 can do this pool, so nothing interrupts the region.",
            expected=1,
            too_low="Convolution and 2-D average pooling are both supported.",
            too_high="The U85 supports this pool, so nothing cuts the region.",
        ),
        Question(
            "05.q2",
            "How many NPU regions will the model with `AvgPool2d(4)` have on an Ethos-U55?",
            result=lambda _, u55: u55.delegate_call_sites,
            evidence=lambda _, u55: (
                placement(u55, "It") + "".join(f" The partitioner says: “{op.reason}”." for op in u55.cpu_ops[:1])
            ),
            why="The U55 has average pooling too, but only for short strides. Support depends on the operator, "
            "its settings and the NPU.",
            expected=2,
            too_low="The families differ in more than speed: each has its own limits on each operator.",
            too_high="Both convolutions are fine on a U55. One operator in the middle makes one cut.",
        ),
    ),
)

MAC_COUNTS = Quiz(
    "05b",
    {"the sweep": list},
    (
        Question(
            "05.q3",
            "A U85-2048 has eight times the MAC units of a U85-256. How much faster will it run MobileNetV2?",
            options=(
                Option(
                    "eight",
                    "About eight times",
                    "Only if every layer were bound by compute, and kept every unit busy.",
                ),
                Option(
                    "none",
                    "Hardly at all",
                    "That would follow if waiting for memory took a fixed time. It does not: see the evidence.",
                ),
                Option("three", "About three times"),
            ),
            result=lambda sizes: nearest(_speed_up(sizes), {"none": 1, "three": 3, "eight": 8}),
            evidence=_two_sizes,
            why="A layer takes as long as the slower of its arithmetic and its memory access. In Vela's model a larger "
            "NPU shortens both, since it has more reads from DRAM under way at once. But the waiting shrinks less.",
            expected="three",
        ),
    ),
)

MEMORY_MODES = Quiz(
    "05c",
    {"the sweep": list},
    (
        Question(
            "05.q4",
            f"The NPU may use {BUDGET_KIB} KiB of SRAM; the CPU's buffers live elsewhere. In which modes does it fit?",
            options=(
                Option("all", "All three", "Sram_Only has to hold every weight as well as the activations."),
                Option(
                    "shared",
                    "Shared_Sram and Dedicated_Sram_384KB",
                    "The widest layer's tensors alone are larger.",
                ),
                Option("dedicated", "Only Dedicated_Sram_384KB"),
                Option("none", "None of them", "Activations can live in DRAM too, with SRAM as a cache."),
            ),
            result=_fitting,
            evidence=lambda modes: (
                "; ".join(
                    f"`{report.provenance.memory_mode}` needs {report.sram_needed_kib:,.0f} KiB"
                    for report in _modes(modes)
                )
                + "."
            ),
            why="In a dedicated mode, SRAM is a cache of a size that you choose, and Vela plans around it.",
            expected="dedicated",
        ),
        Question(
            "05.q9",
            "How will Dedicated_Sram_384KB compare with Shared_Sram in estimated cycles?",
            options=(
                Option("same", "About the same: within a third"),
                Option(
                    "faster",
                    "Much faster: the SRAM is dedicated",
                    "It is dedicated to caching. More data goes to DRAM.",
                ),
                Option(
                    "much",
                    "Much slower: far more data goes to DRAM",
                    "Traffic does multiply. But it costs time only in the layers that wait for it.",
                ),
            ),
            result=lambda modes: (
                "faster" if _slow_down(modes) < 2 / 3 else "same" if _slow_down(modes) < 4 / 3 else "much"
            ),
            evidence=lambda modes: (
                f"{cycles(_modes(modes)[2])} estimated cycles against {cycles(_modes(modes)[1])}. "
                f"DRAM traffic goes from {mib(_modes(modes)[1].dram_traffic_bytes)} to "
                f"{mib(_modes(modes)[2].dram_traffic_bytes)}."
            ),
            why="Vela passes the largest tensors through several layers a strip at a time, so a small cache is "
            "enough. The extra DRAM traffic still costs energy.",
            expected="same",
        ),
    ),
)


def _aims(reports: list[Report], npu: str = "ethos-u85-256") -> tuple[Report, Report]:
    """The build for speed, and the one for size."""
    on_it = [report for report in reports if report.provenance.target == npu]
    return _pick(on_it, "optimise", "performance"), _pick(on_it, "optimise", "size")


def _size_over_speed(reports: list[Report], figure: str, npu: str = "ethos-u85-256") -> float:
    speed, size = _aims(reports, npu)
    return ratio(getattr(size, figure), getattr(speed, figure))


def _in_strips(report: Report) -> list[int]:
    """The rows of the layers that take dozens of commands."""
    return [row for row, layer in enumerate(first_region(report).layers, 1) if len(layer.commands or ()) > 24]


SIZE_OR_SPEED = Quiz(
    "05d",
    {"the sweep": list},
    (
        Question(
            "05.q6",
            "Optimised for size, how much SRAM will MobileNetV2 take in Shared_Sram?",
            options=(
                Option(
                    "same",
                    "The same: the largest activation has to fit",
                    "Only if it exists all at once. The next layer can use each strip as it is made.",
                ),
                Option("two-thirds", "About two thirds as much"),
                Option("tenth", "About a tenth", "Strips help only along a chain of layers that can take them."),
            ),
            result=lambda aims: nearest(
                _size_over_speed(aims, "sram_needed_kib"), {"same": 1, "two-thirds": 2 / 3, "tenth": 0.1}
            ),
            evidence=lambda aims: "{1:,.1f} KiB, against {0:,.1f}.".format(*(r.sram_needed_kib for r in _aims(aims))),
            why="Vela passes large tensors through several layers a strip at a time, so they never exist whole. "
            "So the SRAM that a model needs depends on Vela's plan.",
            expected="two-thirds",
        ),
    ),
)

CHANNELS = Quiz(
    "05e",
    {"the build with 16 channels": Report, "the build with 17": Report},
    (
        Question(
            "05.q8",
            "How much more SRAM will a width of 17 take than a width of 16?",
            options=(
                Option("sixteenth", "About 6% more", "That counts the values. The NPU does not store them one by one."),
                Option("eighth", "About 13% more", "The weights do grow by that much. But they are in DRAM."),
                Option("double", "Nearly twice as much"),
            ),
            result=lambda narrow, wide: nearest(
                ratio(wide.sram_needed_kib, narrow.sram_needed_kib), {"sixteenth": 1.06, "eighth": 1.13, "double": 2}
            ),
            evidence=lambda narrow, wide: f"{wide.sram_needed_kib:,.1f} KiB, against {narrow.sram_needed_kib:,.1f}.",
            why="The NPU stores channels in bricks of 16, so the seventeenth starts a second brick for every pixel. "
            "Choose widths that are multiples of 16.",
            expected="double",
        ),
    ),
)

CLAIMS = (
    Claim(
        "05.c1",
        "on the U55 the pool is outside the target's limits, and has a CPU kernel",
        FAMILIES.needs,
        lambda _, u55: (
            [(op.op, op.cause, op.kernel_available) for op in u55.cpu_ops]
            == [("aten.avg_pool2d.out", Cause.OUTSIDE_LIMITS, True)]
        ),
    ),
    Claim(
        "05.c2",
        "more of the cycles are bound by memory on the 2048 than on the 256",
        MAC_COUNTS.needs,
        lambda sizes: _memory_bound(_on(sizes, "ethos-u85-2048")) > _memory_bound(_on(sizes, "ethos-u85-256")),
    ),
    Claim(
        "05.c3",
        "MobileNetV2 is one region on every target, and slower on the U55-256 than on the U85-256",
        MAC_COUNTS.needs,
        lambda sizes: (
            all(report.delegate_call_sites == 1 for report in sizes)
            and _on(sizes, "ethos-u55-256").cycles > _on(sizes, "ethos-u85-256").cycles
        ),
    ),
    Claim(
        "05.c4",
        "Sram_Only has no DRAM traffic, and the dedicated one has over twice Shared_Sram's DRAM traffic",
        MEMORY_MODES.needs,
        lambda modes: (
            not _modes(modes)[0].dram_traffic_bytes
            and _modes(modes)[2].dram_traffic_bytes > 2 * _modes(modes)[1].dram_traffic_bytes
        ),
    ),
    Claim(
        "05.c5",
        "the 2048 reads as many bytes from DRAM as the 256 in under half the cycles, most of which were latency",
        MAC_COUNTS.needs,
        lambda sizes: _fewer_waits(_on(sizes, "ethos-u85-256"), _on(sizes, "ethos-u85-2048")),
    ),
    Claim(
        "05.c6",
        "optimising for size moves the U85-256's cycles by under a tenth, and adds about a third to the U85-2048's",
        SIZE_OR_SPEED.needs,
        lambda aims: (
            abs(_size_over_speed(aims, "cycles") - 1) < 0.1
            and _size_over_speed(aims, "sram_needed_kib", "ethos-u85-2048") < 0.8
            and 1.25 < _size_over_speed(aims, "cycles", "ethos-u85-2048") < 1.42
        ),
    ),
    Claim(
        "05.c8",
        "optimised for size, only the first few layers are cut into strips, with a command for each",
        SIZE_OR_SPEED.needs,
        lambda aims: not _in_strips(_aims(aims)[0]) and 0 < max(_in_strips(_aims(aims)[1]), default=0) < 10,
    ),
    Claim(
        "05.c7",
        "in 1 MiB, Shared_Sram fits only when optimised for size, and then has less traffic than the dedicated mode",
        {"the sweep of modes": list, "the sweep of aims": list},
        lambda modes, aims: (
            _aims(aims)[1].sram_total_kib <= 1024 < _modes(modes)[1].sram_total_kib
            and _aims(aims)[1].dram_traffic_bytes < _modes(modes)[2].dram_traffic_bytes
        ),
    ),
)

NOTICES = (
    Notice(
        "05.n1",
        (
            "**Why did the layers that wait for memory speed up too?** Both NPUs read the same bytes from the same "
            "DRAM, and at that DRAM's full rate those bytes would take a small part of the time. The rest is "
            "**latency**: a wait between asking DRAM for something and getting it. In Vela's model, an NPU can "
            "request only a limited number of bytes at a time, and must wait for each request. A larger NPU has "
            "larger buffers, so more bytes arrive in each wait. That is Vela's model. We have not seen a chip do it.",
            "So a layer that is bound by memory can still get faster. But the gain is limited: the arithmetic shrinks "
            "faster than the waiting, so the hatched share of the bars grows.",
            "The U55-256 needs more cycles than the U85-256, with the same number of MAC units. But be careful what "
            "you conclude. Each NPU is modelled inside a typical system: the U55 reads its weights from flash at a "
            "500 MHz clock, and the U85 from DRAM at 1 GHz. You are comparing two systems, and their cycles are not "
            "even the same length. Vela's documentation warns against such comparisons, so take even the steps "
            "between U85 sizes as a guide, not a measurement.",
        ),
    ),
    Notice(
        "05.n2",
        (
            "`Sram_Only` has no DRAM traffic, but needs the most SRAM. The dedicated mode fits almost anywhere, and "
            "has several times the DRAM traffic of `Shared_Sram`.",
            "In `Sram_Only`, Vela's own report lists the weights as “on-chip flash”. They occupy SRAM, so the chart "
            "adds them in.",
        ),
    ),
    Notice(
        "05.n4",
        (
            "Left is smaller, and down is quicker. On the U85-256, the two times are too close for an estimate to tell "
            "apart. On the U85-2048, the same saving takes about a third more time. No rule tells you which case you "
            "are in, but a sweep takes seconds.",
            "For a point between the two, give `arena_cache_size=` in bytes. Vela then aims for speed within that.",
        ),
    ),
    Notice(
        "05.n3",
        (
            "By default, `Shared_Sram` is too big for 1 MiB, which seems to leave only the dedicated mode. But "
            "optimised for size it fits, with less DRAM traffic. It only just fits, so count what else "
            "your SRAM must hold.",
            "On a system with no DRAM, such as a U55's, the CPU's inputs, outputs and other tensors also use SRAM. "
            "The chart then includes them.",
        ),
        "Find out",
    ),
)

LESSON = Lesson(
    "Lesson 5: Targets and memory",
    "notebooks/05_targets_and_memory.ipynb",
    (FAMILIES, MAC_COUNTS, MEMORY_MODES, SIZE_OR_SPEED, CHANNELS),
    CLAIMS,
    NOTICES,
)
