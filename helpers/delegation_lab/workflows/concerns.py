"""The findings that follow from a build's figures alone, and so hold for a sweep point too."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ..core.results.findings import Finding
from ..core.results.program import CpuOp, Port
from ..core.results.provenance import Provenance
from ..core.results.regions import Region, Sram
from ..core.state import Links

HOW_TO_CALIBRATE = (
    "Give about 100 real inputs, prepared as in training, with --calibration-tensors: a .npy file with the samples "
    "along its first axis. For a folder of images, use --calibration-images."
)
# More than nearly every Ethos-U board gives its NPU. Arm's Corstone-320 has 4 MiB.
USUAL_SRAM_KIB = 8 * 1024
OVERSTATED, WORTH_A_NOTE = "estimate-overstated", 0.05  # of the NPU's time
TRANSPOSE_SHARE = 0.4
TRANSPOSE_CYCLES = 15_000  # two transposes are much of any tiny model's time, and nothing to fix


def uncalibrated(about: Provenance) -> Iterator[Finding]:
    if about.uncalibrated:
        yield Finding(
            "uncalibrated",
            "warning",
            "There was no calibration data, so every range comes from the example inputs. This build tells where the "
            f"model runs and how fast, but do not ship it. {HOW_TO_CALIBRATE}",
        )


def incomplete_regions(regions: Sequence[Region]) -> Iterator[Finding]:
    for number, region in enumerate(regions, 1):
        if region.vela_cpu_operators:
            yield Finding(
                "incomplete-region",
                "error",
                f"Vela could not place {region.vela_cpu_operators} operators of region {number} on the NPU, so that "
                "region's commands are incomplete. Its vela.log names them: replace those, or try another target.",
            )


def no_region(regions: Sequence[Region], cpu_ops: Sequence[CpuOp], about: Provenance) -> Iterator[Finding]:
    if not regions and cpu_ops and about.precision != "fp32":
        yield Finding(
            "no-region",
            "warning",
            "Nothing runs on the NPU: the whole model stays on the CPU. Start from the reasons for its operators.",
            cpu_ops[0].module,
        )


def wrong_system(npu: str, system: str) -> Iterator[Finding]:
    """For anybody's program. Vela takes the width of the NPU's bus from the system's name, and from nothing else."""
    family = npu.split("-")[1].upper()
    named_for = re.match(r"Ethos_(U\d5)", system)
    if named_for and named_for[1] != family:
        problem = f"It was built for an {npu} with `{system}`, which is an Ethos-{named_for[1]}'s system."
        remedy = f"Build it with a system of its own family, whose name starts with `Ethos_{family}`."
        if "U55" in (family, named_for[1]):
            yield Finding("bus-width", "warning", f"{problem} So Vela planned for a bus of the wrong width. {remedy}")
        else:
            yield Finding("other-system", "warning", f"{problem} So Vela planned for other memories. {remedy}")
    elif family == "U55" and not named_for:
        yield Finding(
            "bus-width",
            "warning",
            f"Vela gives `{system}` a bus of 16 bytes, because the name does not start with `Ethos_U55`. A U55's has "
            f"8, so Vela plans for twice the real bandwidth, and its cycles can be half the real ones. Build it "
            f"with this tool, or rename the system to `Ethos_U55_{system}`.",
        )


def unlike_scales(inputs: Sequence[Port], outputs: Sequence[Port], links: Links = ()) -> Iterator[Finding]:
    """An output of an input's shape may be a state, which the application hands back on the next call."""
    for number, given in enumerate(inputs, 1):
        alike = {n: port for n, port in enumerate(outputs, 1) if port.shape == given.shape and port.scale}
        for other, taken in alike.items() if given.scale else ():
            may_be_a_state = not links or (number - 1, other - 1) in links
            if may_be_a_state and (taken.scale, taken.zero_point) != (given.scale, given.zero_point):
                yield Finding(
                    "unlike-scales",
                    "note",
                    f"Output {other} has the shape of input {number}, but a scale of {taken.scale:.6g} and a zero "
                    f"point of {taken.zero_point}, against {given.scale:.6g} and {given.zero_point}. If it is a state, "
                    "its integers cannot be fed back as they are. Build the float model with "
                    f"--state {number - 1}={other - 1}, and the same bits at both ends, to give the two one scale.",
                )


def over_budget(sram: Sram, budget_kib: float | None) -> Iterator[Finding]:
    if budget_kib is not None and sram.total > budget_kib:
        parts = ", ".join(f"{size:,.1f} for {part}" for part, size in sram.parts.items() if size)
        yield Finding(
            "over-budget",
            "error",
            f"This needs {sram.total:,.1f} KiB of SRAM, and the budget is {budget_kib:,g}: {parts}. --optimise size "
            "shrinks the NPU's working memory, --int8-io the runtime's tensors, and a smaller input both.",
        )


def large_memory(kib: float) -> Iterator[Finding]:
    if kib > USUAL_SRAM_KIB:
        yield Finding(
            "large-memory",
            "warning",
            f"The NPU needs {kib / 1024:.1f} MiB of SRAM, and few boards have more than {USUAL_SRAM_KIB // 1024}. "
            "Try --optimise size, a smaller input, or fewer channels at full size; or, on a system "
            "with DRAM, choose a memory mode such as Dedicated_Sram_384KB.",
        )


def slow_transposes(regions: Sequence[Region], layout_changed: bool) -> Iterator[Finding]:
    """With `layout_changed` they are needless, so even a few cycles are worth a word."""
    spent = sum(layer.best_cycles for region in regions for layer in region.layers if layer.op == "Transpose")
    total = sum(region.best_cycles for region in regions)
    if spent >= max(1 if layout_changed else TRANSPOSE_CYCLES, TRANSPOSE_SHARE * total):
        yield Finding(
            "slow-transposes",
            "warning",
            f"Transposes take {spent / total:.0%} of the NPU's estimated cycles. The NPU keeps each pixel's "
            "channels side by side, so it reorders every NCHW tensor that enters or leaves a region, and around "
            "each `view` or `permute` that needs another order. For an image input, try --channels-last.",
        )


def overstated(regions: Sequence[Region], npu: str) -> Iterator[Finding]:
    """For a U85. On a large U55 or a U65 nearly every layer is corrected, so there is no place to point to."""
    velas, ours = sum(region.cycles for region in regions), sum(region.best_cycles for region in regions)
    if npu.startswith("ethos-u85") and velas - ours > WORTH_A_NOTE * velas:
        worst = max((layer for region in regions for layer in region.layers), key=lambda x: x.cycles - x.best_cycles)
        yield Finding(
            OVERSTATED,
            "note",
            f"Vela estimates {velas:,} NPU cycles, and our corrected estimate is {ours:,}. Most of the gap is in "
            f"`{worst.module or worst.name}`, which writes its output transposed. For such a layer Vela counts reads "
            "of the weights that the commands do not make, so its traffic is too high as well. Only the estimate is "
            "wrong, not the program. The times here use the corrected figure.",
            worst.module or None,
        )
