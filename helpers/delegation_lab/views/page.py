"""A whole result: as text for a terminal, or as an HTML page that has no script and reads offline."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from markupsafe import Markup

from ..core import user_files
from ..core.files import StrPath, write_atomically
from ..core.results.evaluation import Evaluation
from ..core.results.repair import Repair
from ..core.results.report import UNKNOWN, Report
from ..core.results.run import Run
from ..core.results.tuning import Tuning
from ..workflows import comparison
from ..workflows.artifacts import folder_of
from . import comparisons, evaluations, flow, judgements, markup, repairs, runs, tables, timelines, tunings
from .labels import TIME_METHOD, as_reports, distinct_names, report_of
from .markup import Piece

Result = Report | Run | Evaluation | Repair | Tuning


def page(title: str, body: Piece | Markup, css: Markup | None = None, heading: bool = True) -> str:
    return str(markup.render("page.html", title=title, body=body, css=css or "", heading=heading))


def as_text(result: Result | Sequence[Report], brief: bool = False) -> str:
    """`brief` keeps a build's report to Vela's own figures, and leaves out the times and the advice."""
    if isinstance(result, Sequence):
        return _side_by_side(result).text
    if isinstance(result, Report):
        (report,) = as_reports([result], brief)
        return (_lead(report) + _details(report, brief)).text
    return _lead(result).text


def save_html(result: Result, path: StrPath | None = None) -> Path:
    """Write a report, or another result with its report, as one HTML file: by default, beside the .pte."""
    from . import charts  # matplotlib is slow to load

    if isinstance(result, Tuning):
        file = user_files.named_output(path or "", "save_html", ".html")
        write_atomically(file, page(f"Tuning {result.model}", markup.styled(_lead(result))))
        return file
    (report,) = as_reports([report_of(result)])
    body = _lead(result) + _details(report, brief=isinstance(result, Repair))
    if report.source:
        body += flow.diagram(report).body + charts.layers(report).body
    html = page(f"{report.name} on {report.target}" if report.target else report.name, markup.styled(body))
    if path is not None:
        write_atomically(file := user_files.named_output(path, "save_html", ".html"), html)
        return file
    name = "accuracy.html" if isinstance(result, Evaluation) else "report.html"
    usual = folder_of(report) / name if report.source else Path(str(report.pte_path)).with_suffix(".html")
    return user_files.write_beside(usual, "save_html", html)


def _lead(result: Result) -> Piece:
    """What the command was for."""
    if isinstance(result, Tuning):
        return tunings.tuning(result).body
    report = report_of(result)
    paths = {"Program": report.pte_path, "Float model": result.pt2_path if isinstance(result, Repair) else None}
    # A page may be passed on, so only a terminal shows where the files are.
    settings = tables.settings(report).body + Piece(text=markup.facts({n: p for n, p in paths.items() if p}).text)
    if isinstance(result, Repair):
        return repairs.repair(result).body + settings
    body = judgements.findings(result).body + settings
    if isinstance(result, Evaluation):
        return body + evaluations.scores(result)
    if isinstance(result, Run):
        return body + runs.numbers(result) + _layer_errors(result) + runs.how_they_ran([result]) + runs.verdict(result)
    return body


def _layer_errors(run: Run) -> Piece:
    if run.layers is None:
        return markup.EMPTY
    from . import studies  # matplotlib is slow to load

    return studies.layer_errors(run).body


def _details(report: Report, brief: bool) -> Piece:
    size = (
        {}
        if report.pte_bytes is None
        else {".pte size": f"{report.pte_bytes:,} bytes ({report.pte_bytes / 1e6:.2f} MB)"}
    )
    totals = {**size, "Delegate call sites": report.delegate_call_sites}
    if report.source is None:
        body = markup.facts(totals) + tables.compiled_regions(report) + judgements.runtime(report).body
        return body + timelines.steps(report) + markup.note(TIME_METHOD) + markup.note(UNKNOWN)
    body = markup.facts({**totals, "Fallback nodes": report.fallback_total}) + tables.fallback_by_name({"": report})
    body += tables.regions(report).body + tables.memory(report)
    body += tables.boundaries(report).body + tables.reasons(report).body
    if brief:
        return body
    return body + timelines.timeline(report).body + _slowest_layer(report) + _suggestions(report)


def _slowest_layer(report: Report) -> Piece:
    if not report.cycles:
        return markup.EMPTY
    slowest = max(comparison.placed_layers(report), key=lambda placed: placed.layer.best_cycles)
    share = slowest.layer.best_cycles / report.best_cycles
    return markup.paragraph(f"Slowest layer: {slowest}, {share:.0%} of the cycles, bound by {slowest.layer.bound}.")


def _suggestions(report: Report) -> Piece:
    has_exact = any(advice.kind == "exact" for advice in report.advice or ())
    next_step = "`delegation-lab repair` builds the exact ones, and keeps those that help." if has_exact else ""
    return repairs.suggestions(report).body + markup.note(next_step)


def _side_by_side(reports: Sequence[Report]) -> Piece:
    fair, _ = comparison.comparable(reports)
    named = dict(zip(distinct_names(fair), fair, strict=True))
    targets = {name: tables.setting_values(report)["Target"] for name, report in named.items()}
    body = judgements.of_reports(reports) + markup.facts(targets)
    return body + comparisons.compare(*reports).body + timelines.bars(named)
