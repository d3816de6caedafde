"""The findings that follow from a report's figures alone, and so hold for a sweep point too."""

from __future__ import annotations

from collections.abc import Iterator

from ..results.findings import Finding
from ..results.report import Report

# More than nearly every Ethos-U board gives its NPU. Arm's Corstone-320 has 4 MiB.
USUAL_SRAM_KIB = 8 * 1024
TRANSPOSE_SHARE = 0.4
TRANSPOSE_CYCLES = 15_000  # two transposes are much of any tiny model's time, and nothing to mend


def of(report: Report) -> Iterator[Finding]:
    for number, region in enumerate(report.regions, 1):
        if region.vela_cpu_operators:
            yield Finding(
                "incomplete-region",
                "error",
                f"Vela could not place {region.vela_cpu_operators} operators of region {number} on the NPU, so that "
                "region's commands are incomplete. Its vela.log names them: replace those, or try another target.",
            )
    if not report.regions and report.cpu_ops and report.provenance.precision != "fp32":
        yield Finding(
            "no-region",
            "warning",
            "Nothing runs on the NPU: the whole model stays on the CPU. Start from the reasons for its operators.",
            report.cpu_ops[0].module,
        )
    yield from large_memory(report.sram_needed_kib)
    yield from _transposes(report)


def large_memory(kib: float) -> Iterator[Finding]:
    if kib > USUAL_SRAM_KIB:
        yield Finding(
            "large-memory",
            "warning",
            f"The NPU needs {kib / 1024:.1f} MiB of SRAM, and few boards have more than {USUAL_SRAM_KIB // 1024}. "
            "Try --optimise size, a smaller input, or fewer channels at full size; or, on a system "
            "with DRAM, choose a memory mode such as Dedicated_Sram_384KB.",
        )


def _transposes(report: Report) -> Iterator[Finding]:
    spent = sum(layer.cycles for region in report.regions for layer in region.layers if layer.op == "Transpose")
    needless = any(finding.id == "layout-changed" for finding in report.findings or ())
    if spent >= max(1 if needless else TRANSPOSE_CYCLES, TRANSPOSE_SHARE * report.cycles):
        yield Finding(
            "slow-transposes",
            "warning",
            f"Transposes take {spent / report.cycles:.0%} of the NPU's estimated cycles. The NPU keeps each pixel's "
            "channels side by side, so it reorders every NCHW tensor that enters or leaves a region, and around "
            "each `view` or `permute` that needs another order. For an image input, try --channels-last.",
        )
