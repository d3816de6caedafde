"""Other ways to write a layer: the advice in a report, and what a repair did with it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeVar

import msgspec

from ..core.errors import LabError
from ..core.keywords import for_the_reader
from ..core.results.findings import Advice, Kind, code_listing, errors, ids_of
from ..core.results.repair import Repair, Rewrite
from ..core.results.report import Report
from ..core.words import counted, cpu_ops_by_module, some_of, time_and_range
from ..workflows.comparison import any_corrected
from . import judgements, markup
from .labels import as_reports, small_print
from .markup import Piece, View
from .timelines import timeline

A = TypeVar("A", bound=Advice)
_KINDS: dict[Kind, str] = {
    "exact": "exact in floating point",
    "retrain": "needs retraining",
    "application": "best done by the application",
}
_COSINE = "The cosine is of the quantized model against the original in FP32, on up to 8 calibration samples."


def suggestions(report: Report) -> View:
    """For each layer that stayed on the CPU or broke the program, a module to put in its place."""
    advice = as_reports([report])[0].advice or ()
    body = _advice_cards(advice) or markup.paragraph(_why_there_is_none(report))
    return View(markup.title("Suggested replacements") + body, msgspec.to_builtins(advice))


def rewrites(result: Repair) -> View:
    """Each rewrite that a repair kept or turned down, with the reason and the code."""
    if not isinstance(result, Repair):
        raise LabError("Give the result of lab.repair(model). If that is None, did the cell that makes it fail?")
    cards = markup.join(map(_rewrite_card, _group_by_code(result.rewrites)))
    return View(markup.title(conclusion(result)) + cards, msgspec.to_builtins(result.rewrites))


def repair(result: Repair) -> View:
    """A repair in full: its rewrites, the figures before and after, both timelines, and what is left."""
    body, rows, after = rewrites(result).body, before_and_after(result), result.after
    if result.build_error:
        body += markup.callout(f"**Before the repair, the model did not build.** {result.build_error}")
    body += markup.title("Before and after") + markup.table(rows) + markup.note(_COSINE)
    body += (timeline(result.before, after) if result.before and result.changed else timeline(after)).body
    body += markup.title("After the repair") + judgements.of_reports([after])
    if after.cpu_ops:
        body += markup.paragraph(f"Left on the CPU: {cpu_ops_by_module(after.cpu_ops)}.")
    return View(body + _advice_cards(result.advice) + small_print([after], estimates=False), rows)


def conclusion(result: Repair) -> str:
    counts = {"error": len(errors(result.findings)), "CPU operator": len(result.after.cpu_ops)}
    left = [counted(count, thing) for thing, count in counts.items() if count]
    rest = f"Left: {' and '.join(left)}." if left else "No error and no model work on the CPU is left."
    if result.changed:
        kept = sum(rewrite.applied for rewrite in result.rewrites)
        return f"Kept {kept} of {counted(len(result.rewrites), 'rewrite')}. {rest}"
    if not left:
        return "Nothing to repair: there is no error, and no model work on the CPU. The model is unchanged."
    if result.after.provenance.already_quantized:
        return f"The model is unchanged: it came quantized, and the rules need the float model. {rest}"
    return f"The model is unchanged: {'no rewrite helped' if result.rewrites else 'no exact rewrite is known'}. {rest}"


def before_and_after(result: Repair) -> list[dict[str, str]]:
    is_corrected = any_corrected([report for report in (result.before, result.after) if report])
    before = _figures(result.before, result.cosine_before, is_corrected) if result.before else {}
    after = _figures(result.after, result.cosine_after, is_corrected)
    return [{"": name, "Before": before.get(name, "did not build"), "After": value} for name, value in after.items()]


def _figures(report: Report, cosine: float | None, is_corrected: bool) -> dict[str, str]:
    cycles = {"NPU cycles (estimate)": f"{report.cycles:,}"}
    if is_corrected:
        cycles = {"NPU cycles (Vela's estimate)": f"{report.cycles:,}"}
        cycles["NPU cycles (corrected by us)"] = f"{report.best_cycles:,}"
    return {
        "NPU regions": str(len(report.regions)),
        "CPU operators": str(len(report.cpu_ops)),
        "Errors": ", ".join(ids_of(errors(report.findings))) or "none",
        **cycles,
        "CPU instructions": f"{report.cpu_instructions:,}",
        "Total time (estimate)": time_and_range(report),
        "SRAM (KiB)": f"{report.sram_total_kib:,.1f}",
        "Cosine against FP32": "not measured" if cosine is None else f"{cosine:.5f}",
    }


def _group_by_code(advice: Iterable[A]) -> list[list[A]]:
    """Layers for which the same code serves."""
    groups: dict[object, list[A]] = {}
    for item in advice:
        groups.setdefault((item.rule, item.code, getattr(item, "applied", None)), []).append(item)
    return list(groups.values())


def _format_locations(group: Sequence[Advice]) -> str:
    return some_of([item.where for item in group])


def _advice_cards(advice: Iterable[Advice]) -> Piece:
    cards = markup.EMPTY
    for group in _group_by_code(advice):
        body = markup.title(f"For {_format_locations(group)}: {_KINDS[group[0].kind]}")
        body += markup.paragraph(for_the_reader(group[0].why))
        cards += markup.card(body + markup.code(code_listing(group), "python") if group[0].code else body)
    return cards


def _rewrite_card(group: Sequence[Rewrite]) -> Piece:
    first, code = group[0], markup.code(code_listing(group), "python")
    fate = "kept" if first.applied else "turned down"
    body = markup.judged(first.applied, fate, f"**{fate.capitalize()}:** {first.rule}, for {_format_locations(group)}.")
    body += markup.paragraph(first.why) + markup.paragraph(_describe_result(group))
    body += code if first.applied else markup.folded("The code that was tried", code)
    return markup.card(body + markup.join(markup.note(f"Another form was tried. {note}") for note in first.other_forms))


def _describe_result(group: Sequence[Rewrite]) -> str:
    largest_errors = [rewrite.largest_error for rewrite in group]
    has_one_reason = len({rewrite.reason for rewrite in group}) == 1
    reason = group[0].reason if has_one_reason else " ".join(f"`{one.module}`: {one.reason}" for one in group)
    if None in largest_errors:
        return reason
    if (worst := max(error or 0 for error in largest_errors)) == 0:
        return f"{reason} In floating point it gave exactly the same numbers."
    return f"{reason} In floating point its largest error is {worst:.0e} of the largest value."


def _why_there_is_none(report: Report) -> str:
    if report.provenance.precision == "fp32":
        return "Quantize the model first: an Ethos-U runs no floating-point operator."
    if report.advice is None:
        return "An earlier release saved this report, without its advice. Build again to get that."
    is_in_trouble = report.cpu_ops or errors(report.findings)
    if is_in_trouble and report.provenance.already_quantized:
        return "The rules need the float model, and this one came quantized."
    return "No tested replacement is known for this." if is_in_trouble else "None needed."
