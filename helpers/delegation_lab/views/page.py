"""Self-contained HTML pages: no script, no link to anything, readable offline."""

from __future__ import annotations

from pathlib import Path

from markupsafe import Markup

from ..handoff.archive import folder_of
from ..results.inspection import Inspection
from ..results.repair import Repair
from ..results.report import Report
from ..results.run import Run
from ..support.files import StrPath, write_atomically
from . import charts, flow, judgements, markup, repairs, runs, tables
from .labels import checked, report_of
from .timeline import timeline


def page(title: str, body: Markup, css: Markup = markup.EMPTY, heading: bool = True) -> str:
    return str(markup.render("page.html", title=title, body=body, css=css, heading=heading))


def save_html(result: Report | Run | Repair, path: StrPath | None = None) -> Path:
    """Write a report, or a run or a repair with its report, as one HTML file: by default, beside the .pte."""
    if isinstance(result, Run) and isinstance(result.report, Inspection):
        file = Path(result.report.pte_path).with_suffix(".html") if path is None else Path(path).expanduser()
        body = judgements.findings(result).html + runs.numbers(result).html
        write_atomically(file, page(result.report.name, markup.styled(body)))
        return file
    report = checked([report_of(result)])[0]
    parts = [
        repairs.repair(result) if isinstance(result, Repair) else judgements.findings(result),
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
    file = folder_of(report) / "report.html" if path is None else Path(path).expanduser()
    write_atomically(file, page(title, markup.styled(markup.join(part.html for part in parts))))
    return file
