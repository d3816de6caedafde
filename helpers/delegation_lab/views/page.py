"""Self-contained HTML pages: no script, no link to anything, readable offline."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from markupsafe import Markup

from ..handoff.archive import folder_of
from ..results.evaluation import Evaluation
from ..results.inspection import Inspection
from ..results.repair import Repair
from ..results.report import Report
from ..results.run import Run
from ..support import user_files
from ..support.files import StrPath, write_atomically
from . import charts, evaluations, flow, judgements, markup, repairs, runs, tables
from .labels import checked, report_of
from .timeline import timeline


def page(title: str, body: Markup, css: Markup = markup.EMPTY, heading: bool = True) -> str:
    return str(markup.render("page.html", title=title, body=body, css=css, heading=heading))


def save_html(result: Report | Run | Evaluation | Repair, path: StrPath | None = None) -> Path:
    """Write a report, or another result with its report, as one HTML file: by default, beside the .pte."""
    if isinstance(program := report_of(result), Inspection):
        body = _lead(result).html + (runs.numbers(result).html if isinstance(result, Run) else markup.EMPTY)
        return _saved(
            page(program.name, markup.styled(body)), path, lambda: Path(program.pte_path).with_suffix(".html")
        )
    report = checked([report_of(result)])[0]
    parts = [
        _lead(result),
        tables.settings(report),
        tables.node_counts([report]),
        *([] if isinstance(result, Repair) else [timeline(report)]),
        tables.reasons(report),
        repairs.suggestions(report),
        flow.diagram(report),
        tables.boundaries(report),
        tables.regions(report),
        charts.layers(report),
        *([runs.numbers(result)] if isinstance(result, Run) else []),
        *([runs.layer_errors(result)] if isinstance(result, Run) and result.layers else []),
    ]
    title = f"{report.name} on {report.provenance.target}"
    html = page(title, markup.styled(markup.join(part.html for part in parts)))
    return _saved(html, path, lambda: folder_of(report) / "report.html")


def _saved(html: str, named: StrPath | None, usual: Callable[[], Path]) -> Path:
    if named is None:
        return user_files.write_beside(usual(), "save_html", html)
    file = user_files.named_output(named, "save_html", ".html")
    write_atomically(file, html)
    return file


def _lead(result: Report | Run | Evaluation | Repair) -> markup.View:
    if isinstance(result, Repair):
        return repairs.repair(result)
    return evaluations.accuracy(result) if isinstance(result, Evaluation) else judgements.findings(result)
