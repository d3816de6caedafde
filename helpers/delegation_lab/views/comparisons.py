"""Several reports side by side."""

from __future__ import annotations

from ..core.results.report import Report
from ..core.words import time_and_range
from ..workflows import comparison
from ..workflows.sweep import smallest_that_will_do
from ..workflows.timing import at_clock
from . import markup
from .labels import as_reports, distinct_names, small_print, time_method, whose_cycles
from .markup import View
from .tables import CORRECTED, Row, empty_columns, without

RATIO = "Against the first"
_VELAS = {"Estimated cycles": "Vela's cycles", "DRAM traffic (MiB)": "Vela's DRAM traffic (MiB)"}
_WITH_THE_CPU = ("Total time", "CPU instructions", "SRAM in all (KiB)")


def compare(*reports: Report, npu_only: bool = False) -> View:
    """Any reports by their total time, and what is behind each one's largest change from the first.

    With `npu_only`, they are compared by the NPU's cycles, and the CPU's time is left out.
    """
    found, older = comparison.comparable([at_clock(report, None) for report in as_reports(reports)])
    named = dict(zip(distinct_names(found), found, strict=True))
    rows = [_row(name, report, _ratio(report, found[0], npu_only)) for name, report in named.items()]
    shown = without(
        rows, *empty_columns(rows, "DRAM", "Flash"), *(_WITH_THE_CPU if npu_only else ["SRAM needed (KiB)"])
    )
    if comparison.any_corrected(found):
        shown = [{_VELAS.get(name, name): value for name, value in row.items()} for row in shown]
    else:
        shown = without(shown, CORRECTED)
    first = ("Build", "Estimated cycles", "Vela's cycles", CORRECTED, RATIO) if npu_only else ()
    body = markup.title("The NPU's work, side by side" if npu_only else "Side by side") + markup.table(
        shown, first=first
    )
    largest_change = comparison.largest_change if npu_only else comparison.largest_change_in_time
    for name, report in list(named.items())[1:]:
        changes = f"{largest_change(found[0], report)} {comparison.cpu_changes(found[0], report)}"
        body += markup.paragraph(f"**{name}.** {changes.strip()}")
    if not npu_only:
        body += markup.note(comparison.other_methods(found)) + markup.note(time_method(found))
    body += _which_will_do(named)
    body += markup.note(older) or whose_cycles(found)
    return View(body + small_print(found), without(rows, *_WITH_THE_CPU) if npu_only else rows, index=["Build"])


def _which_will_do(named: dict[str, Report]) -> markup.Piece:
    if any(report.failed_gates is None for report in named.values()):
        return markup.EMPTY
    if (smallest := smallest_that_will_do(named.values())) is None:
        return markup.callout("No point meets the gates.")
    name = next(name for name, report in named.items() if report is smallest)
    which = "" if name == smallest.target else f", as built in “{name}”"
    return markup.callout(f"The smallest NPU that meets the gates is the **{smallest.target}**{which}.")


def _ratio(report: Report, first: Report, npu_only: bool) -> float | None:
    if npu_only:
        return report.best_cycles / first.best_cycles if first.best_cycles else None
    if report.unpriced_ops or first.unpriced_ops or report.total_ms is None or not first.total_ms:
        return None
    return None if comparison.other_methods([first, report]) else report.total_ms / first.total_ms


def _row(name: str, report: Report, ratio: float | None) -> Row:
    return {
        "Build": name,
        "Total time": time_and_range(report),
        **({} if report.failed_gates is None else {"Meets the gates": "no" if report.failed_gates else "yes"}),
        RATIO: ratio,
        "Regions": report.delegate_call_sites,
        "CPU operators": len(report.cpu_ops),
        "SRAM needed (KiB)": round(report.sram_needed_kib),
        "SRAM in all (KiB)": report.sram_total_kib,
        "DRAM traffic (MiB)": report.dram_traffic_bytes / 2**20,
        "Flash traffic (MiB)": sum(region.flash_traffic_bytes for region in report.regions) / 2**20,
        "Estimated cycles": report.cycles,
        CORRECTED: report.best_cycles,
        "CPU instructions": report.cpu_instructions,
    }
