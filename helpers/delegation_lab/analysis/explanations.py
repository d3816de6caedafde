"""Why an operator stayed on the CPU, in plain words, and what a reader of a report should be told."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..results.causes import Cause
from ..results.evaluation import Evaluation
from ..results.inspection import Inspection
from ..results.program import CpuOp, Work
from ..results.report import Report
from ..results.run import Run
from ..results.study import LayerStudy
from ..support.words import counted, some_of

ESTIMATES = "Cycles and traffic are Vela's compile-time estimates, not measurements, and they leave out all CPU work."
WORK: dict[Work, str] = {"model": "Model work", "boundary": "Boundary q/dq", "bookkeeping": "Bookkeeping"}
NO_CLASS_NAMES = "The weights are untrained, so there are no class names to show."
DECIBELS = (
    "These are ratios of signal to noise: higher is better, and 6 dB is one bit. The first is at the module's output, "
    "with all activations quantized. The second is at the model's output, with only that module's quantized."
)
REASON_COLUMN = "The partitioner's reason"
CAUSES = {
    Cause.NO_LOWERING: ("No NPU lowering", "the Arm backend has no translation of this operator for this NPU."),
    Cause.NOT_ON_THIS_FAMILY: ("Not on this family", "an Ethos-U55 or U65 cannot do it at any size. A U85 may."),
    Cause.NEVER_QUANTIZED: (
        "Never quantized",
        "it was left in floating point, and an Ethos-U computes in integers only.",
    ),
    Cause.OTHER_BACKEND: (
        "Quantized for another backend",
        "the Arm backend takes only what its own quantizer has marked. Give the float model, or quantize it with "
        "EthosUQuantizer.",
    ),
    Cause.OUTSIDE_LIMITS: ("Outside this target's limits", "the NPU cannot do it with these sizes or settings."),
    Cause.DATA_TYPE: (
        "A type that this NPU lacks",
        "it takes or gives tensors, such as indices or booleans, of a type that the NPU cannot use here.",
    ),
    Cause.NOT_WORTH_A_REGION: ("Not worth a region", "it only reshapes or copies, with no NPU work beside it."),
    Cause.CONTROL_FLOW: ("Control flow", "it moves to the NPU only if every branch does."),
    Cause.NEVER_OFFERED: ("Never offered to the NPU", "the compiler added it, or left it beside other CPU work."),
    Cause.UNKNOWN: ("Turned down", "for a reason that this tool does not know. See the partitioner's own words."),
}


def cause_of(op: CpuOp, report: Report) -> Cause:
    # Batch norm, for one, has no lowering only because quantization would have folded it away.
    return Cause.NEVER_QUANTIZED if report.provenance.precision == "fp32" else op.cause


def in_words(cause: Cause) -> str:
    return ": ".join(CAUSES[cause])


def missing_first(report: Report) -> list[CpuOp]:
    return sorted(report.cpu_ops, key=lambda op: op.kernel_available)


def cpu_rows(report: Report) -> list[dict[str, str]]:
    """A row for each CPU operator and reason, with repeats counted and missing kernels first."""
    groups: dict[tuple[str, str], list[CpuOp]] = {}
    for op in missing_first(report):
        groups.setdefault((op.op, op.reason), []).append(op)
    return [
        {
            "Operator": ops[0].op + (f" ×{len(ops)}" if len(ops) > 1 else ""),
            "Source module": some_of([op.module for op in ops]),
            "In plain words": in_words(cause_of(ops[0], report)),
            REASON_COLUMN: ops[0].reason,
            "CPU kernel": "included" if ops[0].kernel_available else "missing",
        }
        for ops in groups.values()
    ]


def boundary_rows(report: Report) -> list[dict[str, object]]:
    return [
        {
            "Boundary": f"{'into' if crossing.direction == 'in' else 'out of'} region {crossing.region}",
            "From or to": crossing.peer,
            "Tensor": str(crossing.tensor),
            "Bytes": crossing.tensor.bytes,
            "Elements converted": crossing.elements_converted,
        }
        for crossing in report.boundaries
    ]


def layer_rows(study: LayerStudy) -> list[dict[str, object]]:
    return [
        {"Module": error.module, "At its output (dB)": error.sqnr_db, "Its own effect (dB)": error.alone_db}
        for error in study.layer_errors
    ]


def output_rows(run: Run) -> list[dict[str, object]]:
    return [
        {"Output": number, "Shape": "×".join(map(str, y.shape)), "Least": y.min().item(), "Greatest": y.max().item()}
        for number, y in enumerate(run.outputs, 1)
        if y.size
    ]


def top_index_rows(run: Run) -> list[dict[str, object]]:
    return [{"Top indices": label.label, "Value": label.value} for label in run.top5]


def buffers(result: Report | Inspection) -> str:
    """What the firmware has to set aside."""
    fast = "an unknown amount" if result.fast_scratch_bytes is None else f"{result.fast_scratch_bytes:,}"
    return (
        f"{result.scratch_bytes:,} bytes of NPU scratch, {fast} of fast scratch, {result.planned_bytes:,} of the "
        "runtime's tensors"
    )


def sram_total(report: Report) -> str:
    parts = ", ".join(f"{size:,.1f} for {part}" for part, size in report.sram_parts_kib.items() if size)
    return f"SRAM in all: {report.sram_total_kib:,.1f} KiB" + (f" ({parts})." if parts else ".")


def kernel_list(report: Report) -> str:
    return ", ".join(f"`{kernel.op}` ({kernel.library or 'missing'})" for kernel in report.kernels) or "none"


def findings_line(result: Report | Run | Evaluation | Inspection) -> str:
    """A heading for a result's findings, which says what an empty list does and does not mean."""
    if (findings := result.findings) is None:
        missing = ", ".join(result.missing_kernels) if isinstance(result, Report) else ""
        known = f" It will not run on a stock runtime, which has no kernel for {missing}." if missing else ""
        return f"Findings: not checked, since an earlier release saved this report. Build again to get them.{known}"
    if not findings:
        return "Findings: none."
    counts = Counter(finding.grade for finding in findings)
    return f"Findings: {', '.join(counted(count, grade) for grade, count in counts.items())}."


def what_was_checked(result: Report | Run | Evaluation | Inspection) -> str:
    """So that a result which never ran the program does not read as a verdict on its numbers."""
    if isinstance(result, Run | Evaluation) or result.findings is None:
        return ""
    if isinstance(result, Inspection):
        return "Checked: the NPU's commands and the CPU's steps. Not checked: the numbers that the program gives."
    about = result.provenance
    if about.uncalibrated is None:  # saved before 2.0
        checked = "the CPU's steps and each region's interface"
    elif about.precision == "fp32" or about.already_quantized:
        checked = "the NPU's commands and the CPU's steps"
    else:
        checked = "the model as prepared for quantization, the NPU's commands and the CPU's steps"
    return f"Checked: {checked}. Not checked: the numbers that the program gives. `run` checks those."


def across_systems(reports: Sequence[Report]) -> str:
    if len({report.provenance.system_config for report in reports}) < 2:
        return ""
    return "These builds are for different systems, and Vela's documentation warns against comparing their estimates."


def interface(result: Report | Inspection) -> dict[str, str]:
    """What the application has to supply, and what it gets back."""
    sides = {"Input": result.inputs or (), "Output": result.outputs or ()}
    return {f"{side} {n}": str(port) for side, ports in sides.items() for n, port in enumerate(ports, 1)}


def settings(report: Report) -> dict[str, str]:
    about = report.provenance
    return {
        "Model": report.name,
        "Weights": about.weights,
        "Calibration": about.calibration,
        **({"Images": str(about.preprocessing)} if about.preprocessing else {}),
        "Target": ", ".join(
            filter(None, (about.target, about.vela_ini, about.system_config, about.memory_mode, about.vela_options))
        ),
        **(interface(report) if about.int8_io or about.channels_last else {}),
        "Toolchain": ", ".join(f"{name} {version}" for name, version in about.versions.items()),
        "Source": "the cache" if report.cached else "built just now",
    }
