"""Whether a program will run: its findings, and what ExecuTorch's runtime made of its CPU steps."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec
import pandas as pd
from markupsafe import Markup

from ..analysis import explanations
from ..results.evaluation import Evaluation
from ..results.findings import Finding
from ..results.inspection import Inspection
from ..results.report import Report
from ..results.run import Run
from . import markup
from .labels import checked
from .markup import View


def listed(found: Sequence[Finding], heading: str) -> Markup:
    return markup.render("findings.html", findings=found, heading=heading)


def findings(result: Report | Run | Evaluation | Inspection) -> View:
    """What is wrong with a build, a run or a checked program, where, and what to do."""
    result = result if isinstance(result, Run | Evaluation | Inspection) else checked([result])[0]
    found = result.findings or ()
    scope = explanations.what_was_checked(result)
    html = listed(found, explanations.findings_line(result)) + (markup.note(scope) if scope else markup.EMPTY)
    return View(html, pd.DataFrame(msgspec.to_builtins(found)))


def runtime(result: Report | Inspection) -> View:
    """Each CPU step, loaded and run in ExecuTorch's own runtime."""
    result = result if isinstance(result, Inspection) else checked([result])[0]
    if not (trials := result.runtime_trials):
        return View(markup.paragraph(explanations.findings_line(result) if trials is None else "It has no CPU step."))
    return View(markup.render("runtime.html", trials=trials), pd.DataFrame(msgspec.to_builtins(trials)))
