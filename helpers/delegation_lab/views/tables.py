"""Tables of what a report says."""

from __future__ import annotations

import pandas as pd
from markupsafe import Markup

from ..analysis import comparison, correction, explanations
from ..analysis.explanations import WORK
from ..handoff.archive import folder_of
from ..results.findings import errors, unchecked
from ..results.report import Report
from . import judgements, markup
from .labels import checked, names, small_print, whose_cycles
from .markup import View

CORRECTED, CONSTANTS_READ = "Corrected cycles", "Constants read (MiB)"
_VELAS = {"Estimated cycles": "Vela's cycles", "DRAM traffic (MiB)": "Vela's DRAM traffic (MiB)"}


def _counted(ops: dict[str, int]) -> str:
    return ", ".join(f"{op} ×{count}" for op, count in ops.items()) or "none"


def summary(*reports: Report, brief: bool = False) -> View:
    """The delegation summary: the delegate calls, and every other node sorted by the kind of work."""
    found = checked(reports, brief)
    counts = node_counts(found)
    return View(_findings(found) + counts.html, counts.frame)


def _findings(reports: list[Report]) -> Markup:
    if len(reports) == 1 or all(report.findings == () for report in reports):
        return judgements.findings(reports[0]).html
    return markup.join(
        judgements.listed(report.findings or (), f"{name}. {explanations.findings_line(report)}")
        for name, report in zip(names(reports), reports, strict=True)
    )


def node_counts(found: list[Report]) -> View:
    columns = {
        name: {
            ".pte size (MB)": None if report.pte_bytes is None else report.pte_bytes / 1e6,
            "Delegate calls (NPU regions)": report.delegate_call_sites,
            "Fallback nodes, in all": report.fallback_total,
            **{f"– {label}": sum(report.fallback_of(work).values()) for work, label in WORK.items()},
        }
        for name, report in zip(names(found), found, strict=True)
    }
    series = {name: pd.Series(column, dtype=object) for name, column in columns.items()}  # counts stay whole
    frame = pd.DataFrame(series).rename_axis("")
    by_name = pd.DataFrame(
        {
            name: {label: _counted(report.fallback_of(work)) for work, label in WORK.items()}
            for name, report in zip(columns, found, strict=True)
        }
    ).rename_axis("Fallback nodes by name")
    small = any(report.pte_bytes and report.pte_bytes < 1e5 for report in found)
    html = markup.title("Delegation summary") + markup.table(frame, 3 if small else 2) + markup.table(by_name)
    key = (
        "Model work is your network's own arithmetic. Boundary q/dq converts between float and INT8. "
        "Bookkeeping picks a result (`getitem`) or reserves memory (`alloc`), and computes nothing."
    )
    return View(html + markup.note(key) + small_print(found, estimates=False), frame)


def region_frame(reports: list[Report]) -> pd.DataFrame:
    rows = {
        f"{name}, region {number}" if len(report.regions) > 1 else name: {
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
        for name, report in zip(names(reports), reports, strict=True)
        for number, region in enumerate(report.regions, 1)
    }
    frame = pd.DataFrame.from_dict(rows, orient="index").rename_axis("Region")
    if not correction.differs(reports):
        frame = frame.drop(columns=[CONSTANTS_READ, CORRECTED], errors="ignore")
    return frame.loc[:, frame.any() | ~frame.columns.astype(str).str.startswith(("Flash", "DRAM"))]


def regions(*reports: Report, brief: bool = False) -> View:
    """Vela's totals for every region, in execution order. Unless `brief`, ours follow where they differ."""
    found = checked(reports, brief)
    frame = region_frame(found)
    if frame.empty:
        return View(markup.paragraph("There is no NPU region, so Vela had nothing to compile."), frame)
    ours = frame.filter([CONSTANTS_READ, CORRECTED])
    html = markup.title("Vela's figures for each region") + markup.table(
        frame.drop(columns=ours.columns), first=("Estimated cycles", "DRAM traffic (MiB)", "MACs")
    )
    html += small_print(found)
    if not ours.empty:
        html += markup.title("Our figures, from the commands") + markup.table(ours) + whose_cycles(found)
    return View(html, frame)


def compare(*reports: Report) -> View:
    """Totals for any reports, and the layer behind each one's largest change from the first."""
    found, older = correction.comparable(checked(reports))
    labels, base = names(found), found[0]
    frame = pd.DataFrame(
        {
            "Regions": [report.delegate_call_sites for report in found],
            "CPU operators": [len(report.cpu_ops) for report in found],
            "SRAM needed (KiB)": [round(report.sram_needed_kib) for report in found],
            "DRAM traffic (MiB)": [report.dram_traffic_bytes / 2**20 for report in found],
            "Flash traffic (MiB)": [sum(r.flash_traffic_bytes for r in report.regions) / 2**20 for report in found],
            "Estimated cycles": [report.cycles for report in found],
            CORRECTED: [report.best_cycles for report in found],
            "Against the first": [r.best_cycles / base.best_cycles if base.best_cycles else None for r in found],
        },
        labels,
    ).rename_axis("Build")
    unused = [name for name in frame if name.endswith("traffic (MiB)") and not frame[name].any()]
    if correction.differs(found):
        shown = frame.drop(columns=unused).rename(columns=_VELAS)
    else:
        shown = frame.drop(columns=[*unused, CORRECTED])
    html = markup.title("Side by side") + markup.table(
        shown, first=("Estimated cycles", "Vela's cycles", CORRECTED, "Against the first")
    )
    for label, report in list(zip(labels, found, strict=True))[1:]:
        html += markup.paragraph(
            f"**{label}.** {comparison.largest_change(base, report)} {comparison.cpu_changes(base, report)}"
        )
    html += markup.note(older) if older else whose_cycles(found)
    return View(html + small_print(found), frame)


def reasons(report: Report) -> View:
    """Each operator left on the CPU: where it comes from, why, and whether a runtime can run it."""
    checked([report])
    rows = explanations.cpu_rows(report)
    frame = pd.DataFrame(rows)
    html = markup.title("Model work left on the CPU")
    for cause in dict.fromkeys(explanations.cause_of(op, report) for op in explanations.missing_first(report)):
        group = frame[frame["In plain words"] == explanations.in_words(cause)].drop(columns="In plain words")
        html += markup.paragraph("**{}:** {}".format(*explanations.CAUSES[cause])) + markup.table(group)
    html += markup.EMPTY if rows else markup.paragraph("None.")
    if fatal := errors(report.findings):
        warning = "could not be checked" if fatal == unchecked(fatal) else "will not run as it is"
        html += markup.folded(f"**Warning: this program {warning}.**", judgements.listed(fatal, "Its errors"))
    needed = explanations.kernel_list(report)
    return View(html + markup.paragraph(f"Kernels that a runner must link: {needed}."), frame)


def boundaries(report: Report) -> View:
    """Every tensor that enters or leaves an NPU region."""
    checked([report])
    frame = pd.DataFrame(explanations.boundary_rows(report))
    if frame.empty:
        return View(markup.paragraph("There is no NPU region, so nothing crosses a boundary."), frame)
    caveat = (
        "The CPU converts each of those elements to or from float32, which takes 4 bytes. Vela's total leaves "
        "that time out; lesson 7 puts a price on it."
    )
    return View(markup.title("What crosses each boundary") + markup.table(frame) + markup.note(caveat), frame)


def settings(report: Report) -> View:
    """The versions and settings behind a report."""
    checked([report])
    frame = pd.DataFrame({"": explanations.settings(report)}).rename_axis("Setting")
    notes = markup.join(map(markup.callout, report.provenance.notes))
    return View(markup.table(frame) + notes, frame)


def files(report: Report) -> View:
    """The files that a build wrote, and what each is for."""
    purposes = {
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
    if checked([report])[0].pte_path is None:
        return View(markup.paragraph("A sweep point has no .pte. Use `lab.build` with the same target."))
    folder = folder_of(report)
    frame = pd.DataFrame(
        {
            "File": path.relative_to(folder).as_posix(),
            "Bytes": path.stat().st_size,
            "What": purposes[path.name],
        }
        for path in sorted(folder.rglob("*"))
        if path.name in purposes
    )
    return View(markup.title(f"In `{folder.parent.name}/{folder.name}/`") + markup.table(frame), frame)
