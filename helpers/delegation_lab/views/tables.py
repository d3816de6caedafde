"""Tables of what a report says."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..core import state
from ..core.results.findings import errors, unchecked
from ..core.results.program import CpuOp, Work
from ..core.results.report import Report
from ..core.words import CAUSES, cause_in_words, firmware_buffers, kernel_list, some_of
from ..workflows.artifacts import folder_of
from ..workflows.comparison import any_corrected
from . import judgements, markup
from .labels import as_reports, distinct_names, small_print, whose_cycles
from .markup import Piece, View

WORK: dict[Work, str] = {"model": "Model work", "boundary": "Boundary q/dq", "bookkeeping": "Bookkeeping"}
CORRECTED, CONSTANTS_READ = "Corrected cycles", "Constants read (MiB)"
_PURPOSES = {
    "model.pte": "The program that the device loads",
    "uncalibrated.pte": "The program. It had no calibration data, so it is for study, and not to ship.",
    "repaired.pt2": "The repaired model, in floating point",
    "explorer.html": "The program's graphs, in Model Explorer",
    "report.json": "This report",
    "region.tosa": "Vela's input: the region as a TOSA graph",
    "summary.csv": "Vela's totals",
    "per-layer.csv": "Vela's figures for each layer",
    "vela.log": "What Vela printed",
}
Row = dict[str, Any]


def without(rows: Sequence[Row], *columns: str) -> list[Row]:
    return [{name: value for name, value in row.items() if name not in columns} for row in rows]


def empty_columns(rows: Sequence[Row], *starts: str) -> list[str]:
    """Those that no row fills, among the columns whose names start so."""
    return [name for name in rows[0] if name.startswith(starts) and not any(row[name] for row in rows)]


def summary(*reports: Report, brief: bool = False) -> View:
    """The delegation summary: the delegate calls, and every other node sorted by the kind of work."""
    found = as_reports(reports, brief)
    named = dict(zip(distinct_names(found), found, strict=True))
    counts = {name: _node_counts(report) for name, report in named.items()}
    labels = next(iter(counts.values()))
    rows = [{"": label, **{name: column[label] for name, column in counts.items()}} for label in labels]
    is_small = any(report.pte_bytes and report.pte_bytes < 1e5 for report in found)
    body = judgements.of_reports(found) + markup.title("Delegation summary") + markup.table(rows, 3 if is_small else 2)
    return View(body + fallback_by_name(named) + small_print(found, estimates=False), rows, index=[""])


def _node_counts(report: Report) -> Row:
    return {
        ".pte size (MB)": None if report.pte_bytes is None else report.pte_bytes / 1e6,
        "Delegate calls (NPU regions)": report.delegate_call_sites,
        "Fallback nodes, in all": report.fallback_total,
        **{f"– {label}": sum(report.fallback_of(work).values()) for work, label in WORK.items()},
    }


def fallback_by_name(named: dict[str, Report]) -> Piece:
    def ops_of(report: Report, work: Work) -> str:
        return ", ".join(f"{op} ×{count}" for op, count in report.fallback_of(work).items()) or "none"

    rows = [
        {"Fallback nodes by name": label, **{name: ops_of(report, work) for name, report in named.items()}}
        for work, label in WORK.items()
    ]
    key = (
        "Model work is your network's own arithmetic. Boundary q/dq converts between float and INT8. "
        "Bookkeeping picks a result (`getitem`) or reserves memory (`alloc`), and computes nothing."
    )
    return markup.table(rows) + markup.note(key)


def regions(*reports: Report, brief: bool = False) -> View:
    """Vela's totals for every region, in execution order. Unless `brief`, ours follow where they differ."""
    found = as_reports(reports, brief)
    if not (rows := _region_rows(found)):
        return View(markup.paragraph("There is no NPU region, so Vela had nothing to compile."), rows)
    first = ("Region", "Estimated cycles", "DRAM traffic (MiB)", "MACs")
    velas = without(rows, CONSTANTS_READ, CORRECTED)
    body = markup.title("Vela's figures for each region") + markup.table(velas, first=first) + small_print(found)
    if any_corrected(found):
        ours = [{name: row[name] for name in ("Region", CONSTANTS_READ, CORRECTED)} for row in rows]
        body += markup.title("Our figures, from the commands") + markup.table(ours) + whose_cycles(found)
    return View(body, rows if any_corrected(found) else velas, index=["Region"])


def _region_rows(reports: Sequence[Report]) -> list[Row]:
    rows = [
        {
            "Region": f"{name}, region {number}" if len(report.regions) > 1 else name,
            "NPU operators": region.npu_operators,
            "MACs": region.macs,
            "SRAM (KiB)": region.sram_kib,
            "DRAM (KiB)": region.dram_kib,
            "DRAM traffic (MiB)": region.dram_traffic_bytes / 2**20,
            "Flash (KiB)": region.flash_kib,
            "Flash traffic (MiB)": region.flash_traffic_bytes / 2**20,
            "Estimated cycles": region.cycles,
            CONSTANTS_READ: None if region.constant_bytes_read is None else region.constant_bytes_read / 2**20,
            CORRECTED: region.best_cycles,
        }
        for name, report in zip(distinct_names(reports), reports, strict=True)
        for number, region in enumerate(report.regions, 1)
    ]
    return rows and without(rows, *empty_columns(rows, "Flash", "DRAM"))


def compiled_regions(report: Report) -> Piece:
    """Of a program that came without its source."""
    rows = [
        {
            "Region": number if len(report.methods) == 1 else f"{number}, in {region.method}",
            "Scratch bytes": region.scratch_bytes,
            "Weight bytes": region.weight_bytes,
            "Command bytes": region.command_bytes,
            "Constant bytes read": region.constant_bytes_read,
        }
        for number, region in enumerate(report.compiled_regions, 1)
    ]
    return markup.table(rows)


def memory(report: Report) -> Piece:
    parts = ", ".join(f"{size:,.1f} for {part}" for part, size in report.sram_parts_kib.items() if size)
    in_all = f"{report.sram_total_kib:,.1f} KiB" + (f" ({parts})" if parts else "")
    return markup.facts({"SRAM in all": in_all, "For the firmware": firmware_buffers(report)})


def reasons(report: Report) -> View:
    """Each operator left on the CPU: where it comes from, why, and whether a runtime can run it."""
    as_reports([report])
    groups: dict[tuple[str, str], list[CpuOp]] = {}
    for op in sorted(report.cpu_ops, key=lambda op: op.kernel_available):  # missing kernels first
        groups.setdefault((op.op, op.reason), []).append(op)
    rows = [
        {
            "Operator": ops[0].op + (f" ×{len(ops)}" if len(ops) > 1 else ""),
            "Source module": some_of([op.module for op in ops]),
            "In plain words": cause_in_words(report.cause_of(ops[0])),
            "The partitioner's reason": ops[0].reason,
            "CPU kernel": "included" if ops[0].kernel_available else "missing",
        }
        for ops in groups.values()
    ]
    body = markup.title("Model work left on the CPU") + (markup.EMPTY if rows else markup.paragraph("None."))
    for cause in dict.fromkeys(report.cause_of(ops[0]) for ops in groups.values()):
        with_this_cause = [row for row in rows if row["In plain words"] == cause_in_words(cause)]
        body += markup.paragraph("**{}:** {}".format(*CAUSES[cause]))
        body += markup.table(without(with_this_cause, "In plain words"))
    if fatal := errors(report.findings):
        warning = "could not be checked" if fatal == unchecked(fatal) else "will not run as it is"
        body += markup.folded(f"**Warning: this program {warning}.**", judgements.listed(fatal, "Its errors"))
    return View(
        body
        + markup.paragraph(
            f"CPU functions (kernels) that the device needs, each with its library: {kernel_list(report)}."
        ),
        rows,
    )


def boundaries(report: Report) -> View:
    """Every tensor that enters or leaves an NPU region."""
    rows = [
        {
            "Boundary": f"{'into' if crossing.direction == 'in' else 'out of'} region {crossing.region}",
            "From or to": crossing.peer,
            "Tensor": str(crossing.tensor),
            "Bytes": crossing.tensor.bytes,
            "Elements converted": crossing.elements_converted,
        }
        for crossing in as_reports([report])[0].boundaries
    ]
    if not rows:
        return View(markup.paragraph("There is no NPU region, so nothing crosses a boundary."), rows)
    caveat = (
        "The CPU converts each of those elements to or from float32, which takes 4 bytes. Vela's total leaves "
        "that time out; lesson 7 puts a price on it."
    )
    return View(markup.title("What crosses each boundary") + markup.table(rows) + markup.note(caveat), rows)


def settings(report: Report) -> View:
    """The versions and settings behind a report."""
    values = setting_values(as_reports([report])[0])
    notes = markup.join(map(markup.callout, report.provenance.notes if report.source else ()))
    rows = [{"Setting": name, "": value} for name, value in values.items()]
    return View(markup.facts(values) + notes, rows, index=["Setting"])


def setting_values(report: Report) -> dict[str, str]:
    sides = {"Input": report.inputs or (), "Output": report.outputs or ()}
    interface = {f"{side} {n}": str(port) for side, ports in sides.items() for n, port in enumerate(ports, 1)}
    if report.source is None:
        target = ", ".join(filter(None, (report.target, report.system_config, report.memory_mode)))
        methods = f"{', '.join(report.methods)}. All were checked; the tensors and the steps are the first's."
        return {
            "Target": target or "not recorded",
            **interface,
            "Memory": firmware_buffers(report),
            **({"Methods": methods} if len(report.methods) > 1 else {}),
        }
    about = report.provenance
    target_parts = (about.target, about.vela_ini, about.system_config, about.memory_mode, about.vela_options)
    return {
        "Model": report.name,
        "Weights": about.weights,
        "Calibration": about.calibration,
        **({"Images": str(about.preprocessing)} if about.preprocessing else {}),
        **({"State": f"{state.as_flags(about.state)} (counted from 0)"} if about.state else {}),
        "Target": ", ".join(filter(None, target_parts)),
        **(interface if about.int8_io or about.channels_last else {}),
        "Toolchain": ", ".join(f"{name} {version}" for name, version in about.versions.items()),
        "Source": "the cache" if report.cached else "built just now",
    }


def files(report: Report) -> View:
    """The files that a build wrote, and what each is for."""
    if as_reports([report])[0].pte_path is None:
        return View(markup.paragraph("A sweep point has no .pte. Use `lab.build` with the same target."))
    folder = folder_of(report)
    rows = [
        {"File": path.relative_to(folder).as_posix(), "Bytes": path.stat().st_size, "What": _PURPOSES[path.name]}
        for path in sorted(folder.rglob("*"))
        if path.name in _PURPOSES
    ]
    return View(markup.title(f"In `{folder.parent.name}/{folder.name}/`") + markup.table(rows), rows)
