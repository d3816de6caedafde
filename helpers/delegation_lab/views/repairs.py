"""Other ways to write a layer: the advice in a report, and what a repair did with it."""

from __future__ import annotations

from collections.abc import Iterable

import msgspec
import pandas as pd
from markupsafe import Markup

from ..analysis import comparison, explanations, repairs
from ..results.advice import Advice, listing
from ..results.repair import Repair
from ..results.report import Report
from ..support.errors import LabError
from . import judgements, markup
from .labels import checked, small_print
from .markup import View
from .timeline import timeline


def suggestions(report: Report) -> View:
    """For each layer that stayed on the CPU or broke the program, a module to put in its place."""
    advice = checked([report])[0].advice or ()
    body = _advice(advice) or markup.paragraph(repairs.nothing_to_suggest(report))
    return View(markup.title("Suggested replacements") + body, pd.DataFrame(msgspec.to_builtins(advice)))


def rewrites(result: Repair) -> View:
    """Each rewrite that a repair kept or turned down, with the reason and the code."""
    groups = repairs.alike(_checked(result).rewrites)
    cards = [(group[0], repairs.places(group), repairs.outcome(group), listing(group)) for group in groups]
    html = markup.title(result.conclusion()) + markup.render("rewrites.html", cards=cards)
    return View(html, pd.DataFrame(msgspec.to_builtins(result.rewrites)))


def repair(result: Repair) -> View:
    """A repair in full: its rewrites, the figures before and after, both timelines, and what is left."""
    html, frame, after = rewrites(result).html, pd.DataFrame(repairs.rows(result)), result.after
    if result.build_error:
        html += markup.callout(f"**Before the repair, the model did not build.** {result.build_error}")
    html += markup.title("Before and after") + markup.table(frame) + markup.note(repairs.COSINE)
    html += (timeline(result.before, after) if result.before and result.changed else timeline(after)).html
    if after.findings:
        html += judgements.listed(after.findings, f"After the repair. {explanations.findings_line(after)}")
    if after.cpu_ops:
        html += markup.title("Left on the CPU") + markup.paragraph(f"{comparison.listed(after.cpu_ops)}.")
    return View(html + _advice(result.advice) + small_print([after], estimates=False), frame)


def _checked(result: Repair) -> Repair:
    if not isinstance(result, Repair):
        raise LabError("Give the result of lab.repair(model). If that is None, did the cell that makes it fail?")
    return result


def _advice(advice: Iterable[Advice]) -> Markup:
    return markup.render(
        "advice.html", cards=[(g[0], repairs.heading(g), listing(g)) for g in repairs.alike(advice)]
    ).strip()
