"""Reports as text for a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from tabulate import tabulate

from ..analysis import commands as command_words
from ..analysis import correction, explanations, modules, repairs, timing
from ..analysis.comparison import placed_layers
from ..ethos_u.listing import Row
from ..handoff.fvp_output import Checked
from ..results.advice import Advice, listing
from ..results.agreement import Agreement, percent
from ..results.evaluation import Evaluation
from ..results.inspection import Inspection
from ..results.program import kind_of_work
from ..results.provenance import ImageSteps
from ..results.report import Report
from ..results.run import Label, Run


def _table(rows: Sequence[Sequence[object]], headers: Sequence[str]) -> str:
    return tabulate(rows, headers, intfmt=",", floatfmt=",.2f")


def rows_as_table(rows: Sequence[dict[str, Any]], decimals: int = 2) -> str:
    return tabulate(rows, "keys", intfmt=",", floatfmt=f",.{decimals}f", missingval="–")


def _timeline(found: Report | Inspection) -> str:
    return rows_as_table([*timing.rows(found.timeline or (), longest=24), timing.total_row(found)], 4)


def header(found: Report) -> str:
    lines = [f"{name + ':':13}{value}" for name, value in explanations.settings(found).items()]
    lines += [f"{'Note:':13}{note}" for note in found.provenance.notes]
    return "\n".join([*lines, f"{'Program:':13}{found.pte_path}"] if found.pte_path else lines)


def findings(result: Report | Run | Evaluation | Inspection) -> str:
    lines = [explanations.findings_line(result), *(f"  {finding}" for finding in result.findings or ())]
    return "\n".join(filter(None, [*lines, explanations.what_was_checked(result)]))


def report(found: Report, brief: bool) -> str:
    found = correction.velas_alone(found) if brief else found
    size = found.pte_bytes or 0
    parts = [
        findings(found),
        header(found),
        f".pte size: {size:,} bytes ({size / 1e6:.2f} MB)\n"
        f"Delegate call sites: {found.delegate_call_sites}\n"
        f"Fallback nodes: {found.fallback_total}",
        _table(
            [(op, n, explanations.WORK[kind_of_work(op)].lower()) for op, n in found.fallback_ops.items()],
            ["Node", "Count", "Kind"],
        ),
        _regions(found) if found.regions else "There is no NPU region.",
    ]
    parts.append(f"{explanations.sram_total(found)}\nFor the firmware: {explanations.buffers(found)}.")
    if crossings := explanations.boundary_rows(found):
        parts.append(rows_as_table(crossings))
    for row in explanations.cpu_rows(found):
        parts.append(
            f"On the CPU: {row['Operator']}, from {row['Source module']}\n  {row['In plain words']}\n"
            f"  Partitioner: {row[explanations.REASON_COLUMN]}\n  CPU kernel: {row['CPU kernel']}"
        )
    if not brief:
        parts += [
            "\n".join([_timeline(found), timing.key(found), timing.summary(found), timing.METHOD]),
            f"{modules.HEADING}\n{rows_as_table(modules.rows(found), 4)}\n{modules.KEY}",
            *_leads(found),
        ]
    parts.append(f"Kernels to link: {', '.join(kernel.op for kernel in found.kernels) or 'none'}")
    return "\n\n".join(parts)


def _regions(found: Report) -> str:
    memory = []
    if any(region.dram_kib for region in found.regions):
        memory.append("DRAM")
    if any(region.flash_kib for region in found.regions):
        memory.append("flash")
    headers = ["Region", "NPU ops", "MACs", "SRAM KiB"]
    headers += [heading for name in memory for heading in (f"{name} KiB", f"{name} traffic MiB")]
    rows = []
    for number, region in enumerate(found.regions, 1):
        external = {
            "DRAM": (region.dram_kib, region.dram_traffic_bytes / 2**20),
            "flash": (region.flash_kib, region.flash_traffic_bytes / 2**20),
        }
        figures = [figure for name in memory for figure in external[name]]
        rows.append([number, region.npu_operators, region.macs, region.sram_kib, *figures, region.cycles])
    if not correction.differs([found]):
        return "\n".join([_table(rows, [*headers, "Est. cycles"]), explanations.ESTIMATES])
    ours = [(n, region.constant_bytes_read, region.best_cycles) for n, region in enumerate(found.regions, 1)]
    return "\n".join(
        [
            _table(rows, [*headers, "Est. cycles"]),
            f"{explanations.ESTIMATES}\n",
            _table(ours, ["Region", "Constant bytes that the commands read", "Corrected cycles"]),
            correction.WHOSE,
        ]
    )


def _leads(found: Report) -> list[str]:
    """Where to start improving the model: its slowest layer, and replacements for its CPU work."""
    parts = []
    if found.cycles:
        slowest = max(placed_layers(found), key=lambda placed: placed.layer.best_cycles)
        share = slowest.layer.best_cycles / found.best_cycles
        parts.append(f"Slowest layer: {slowest}, {share:.0%} of the cycles, bound by {slowest.layer.bound}.")
    parts += filter(None, [timing.conversions_advice(found)])
    parts += advice(found.advice or ())
    if any(item.kind == "exact" for item in found.advice or ()):
        parts.append(repairs.NEXT)
    return parts


def advice(items: Iterable[Advice]) -> list[str]:
    return [f"{repairs.heading(group)}.\n{group[0].why}{fenced(group)}" for group in repairs.alike(items)]


def fenced(group: Sequence[Advice]) -> str:
    """Not indented, so that it can be pasted."""
    return group[0].code and f"\n\n```python\n{listing(group)}\n```"


def agreement(found: Agreement) -> str:
    parts = [f"relative error {percent(found.relative_error)}"]
    if found.cosine is not None:
        parts.append(f"cosine {found.cosine:.5f}")
    parts.append(f"largest error {'not finite' if found.largest_error is None else f'{found.largest_error:.4g}'}")
    if found.integer_mismatches:
        parts.append(f"{found.integer_mismatches:,} integers differ")
    return ", ".join(parts)


def commands(rows: Sequence[Row]) -> str:
    if not rows:
        return command_words.NO_COMMANDS
    parts = [tabulate(command_words.rows(rows), "keys", disable_numparse=True), command_words.KEY]
    return "\n\n".join(parts if any(row.module for row in rows) else [*parts, command_words.NO_NAMES])


def run(result: Run) -> str:
    lines = [f"{name}: {agreement(found)}" for name, found in result.agreements().items()]
    about = f"{'Input:':13}{result.input}{' (run from the cache)' if result.cached else ''}"
    if isinstance(result.report, Report):
        parts = [findings(result), f"{header(result.report)}\n{about}", "\n".join(lines)]
    else:
        outputs = rows_as_table(explanations.output_rows(result), 4)
        parts = [findings(result), f"{program_header(result.report, result.preprocessing)}\n{about}", outputs]
    if result.top5 and not result.labels:
        parts.append(rows_as_table(explanations.top_index_rows(result), 4))
    elif result.top5:
        parts.append(_labels(result.top5, "the lowered program"))
    elif result.untrained:
        parts.append(explanations.NO_CLASS_NAMES)
    if result.layers:
        parts += [
            f"{rows_as_table(explanations.layer_rows(result.layers), 1)}\n{explanations.DECIBELS}",
            result.layers.advice(),
        ]
    return "\n\n".join(filter(None, [*parts, result.where_it_ran(), result.conclusion()]))


def _labels(top: Sequence[Label], whose: str) -> str:
    return _table([(label.label, label.chance(1)) for label in top], [f"Top labels of {whose}", "Probability"])


def checked_output(found: Checked) -> str:
    parts = [f"{'It matches' if found.agrees else 'It does NOT match'} the host run: {agreement(found.agreement)}."]
    if found.top5:
        parts += [_labels(found.top5, "the runner"), _labels(found.expected_top5, "the host run")]
    return "\n\n".join(parts)


def program_header(found: Inspection, images: ImageSteps | None = None) -> str:
    facts = {
        "Program": f"{found.pte_path}, {found.pte_bytes:,} bytes",
        "Target": ", ".join(filter(None, (found.target, found.system_config, found.memory_mode))) or "not recorded",
        **explanations.interface(found),
        "Memory": explanations.buffers(found),
    }
    if images:
        facts["Images"] = str(images)
    if len(found.methods) > 1:
        facts["Methods"] = f"{', '.join(found.methods)}. All were checked; the tensors and the steps are the first's."
    return "\n".join(f"{name + ':':13}{value}" for name, value in facts.items())


def inspection(found: Inspection) -> str:
    rows = [
        (
            n if len(found.methods) == 1 else f"{n}, in {r.method}",
            r.scratch_bytes,
            r.weight_bytes,
            r.command_bytes,
            r.constant_bytes_read,
        )
        for n, r in enumerate(found.regions, 1)
    ]
    steps = Counter((trial.op, trial.state.replace("-", " ")) for trial in found.runtime_trials)
    count = f"{'at least ' if found.unpriced_ops else ''}{found.cpu_instructions:,}"
    clock = (
        f": {timing.milliseconds(found.ms_of('boundary', 'model'))} ms at {found.cpu_mhz:,g} MHz"
        if found.cpu_mhz
        else " (--cpu-mhz gives the time)"
    )
    parts = [
        findings(found),
        program_header(found),
        f"Delegate call sites: {found.delegate_call_sites}",
        rows and _table(rows, ["Region", "Scratch bytes", "Weight bytes", "Command bytes", "Constant bytes read"]),
        steps and _table([(*step, n) for step, n in steps.items()], ["CPU step", "In ExecuTorch's runtime", "Count"]),
        _timeline(found),
        f"The CPU takes {count} instructions{clock}. {timing.METHOD}",
        found.unknown,
    ]
    return "\n\n".join(str(part) for part in parts if part)
