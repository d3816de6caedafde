"""Views of a run on the host, and of a calibration study."""

from __future__ import annotations

from html import escape

import pandas as pd

from ..agreement import SCOPE, Run, Study
from ..explanations import NO_CLASS_NAMES
from . import markup
from .bar_chart import bars
from .markup import View

_WAYS = {"fp32": "FP32", "int8": "Converted INT8", "lowered": "Lowered program"}


def agreement(*runs: Run) -> View:
    """How closely the three versions agree and, for a trained classifier, what each one saw."""
    html, rows = "", []
    for run in runs:
        frame = pd.DataFrame(
            {"Comparison": name, "Cosine": found.cosine, "Largest error": found.largest_error}
            | ({"Integers that differ": found.integer_mismatches} if found.integer_mismatches else {})
            for name, found in run.agreements().items()
        )
        parts = [markup.table(frame, 5)]
        if run.outcome.top5:
            labels = {
                _WAYS[way]: [f"{label.label} {label.probability:.0%}" for label in top]
                for way, top in run.outcome.top5.items()
            }
            parts.append(markup.table(pd.DataFrame(labels)))
        elif run.report.provenance.untrained:
            parts.append(markup.note(NO_CLASS_NAMES))
        picture = ""
        if run.picture:
            source = markup.data_uri(run.picture, "image/jpeg")
            picture = f'<img src="{source}" width="200" alt="What the model saw: {escape(run.input)}">'
        html += f'<div class="dl-title">{escape(run.report.name)} on {escape(run.input)}</div>'
        html += markup.side_by_side([picture, "".join(parts)]) if picture else "".join(parts)
        rows.append(frame.assign(Input=run.input))
    return View(html + markup.note(SCOPE), pd.concat(rows, ignore_index=True) if rows else None)


def calibration(study: Study) -> View:
    """What each kind of calibration data cost, against the FP32 model."""
    errors = {"FP32, not quantized": 1 - study.fp32_score}
    errors |= {f"INT8 from {trial.calibration}": 1 - trial.score for trial in study.trials.values()}
    worst = min(study.trials.values(), key=lambda trial: trial.score)
    title = f"For {study.subject}, calibrating on {worst.calibration} does worst"
    view = bars(title, {name: 100 * error for name, error in errors.items()}, f"100% minus the {study.measure} (%)")
    caveat = "Shorter is better. Measured on the converted INT8 model, in PyTorch."
    return View(view.html + markup.note(caveat + " Weights: untrained." * study.untrained), view.frame)
