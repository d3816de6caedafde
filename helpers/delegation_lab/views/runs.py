"""Views of a run on the host, and of a calibration study."""

from __future__ import annotations

import pandas as pd

from ..analysis import explanations
from ..analysis.explanations import NO_CLASS_NAMES
from ..results.agreement import percent
from ..results.findings import ranked
from ..results.run import Run
from ..results.study import LayerStudy, Study
from ..support.errors import LabError
from . import judgements, markup
from .bar_chart import bars
from .markup import View

_WAYS = {"fp32": "FP32", "int8": "Converted INT8", "lowered": "Lowered program"}


def agreement(*runs: Run) -> View:
    """How closely the three versions agree and, for a trained classifier, what each one saw. Then the verdict."""
    if not all(isinstance(run, Run) for run in runs):
        raise LabError("Give one or more runs, as returned by lab.run.")
    views, found = [numbers(run, alone=False) for run in runs], ranked(f for run in runs for f in run.findings)
    html = markup.join(view.html for view in views)
    html += markup.join(map(markup.note, dict.fromkeys(line for run in runs for line in _small_print(run))))
    html += judgements.listed(found, "Findings") if found else ""
    frames = [
        view.frame.assign(Input=run.input) for view, run in zip(views, runs, strict=True) if view.frame is not None
    ]
    return View(html, pd.concat(frames, ignore_index=True) if frames else None)


def numbers(run: Run, alone: bool = True) -> View:
    frame = pd.DataFrame(
        {"Comparison": name, "Relative error": found.relative_error}
        | {"Cosine": found.cosine, "Largest error": found.largest_error}
        | ({"Integers that differ": found.integer_mismatches} if found.integer_mismatches else {})
        for name, found in run.agreements().items()
    )
    if frame.empty:  # a program without its source, or one that did not run
        frame = pd.DataFrame(explanations.output_rows(run))
        figures = markup.table(frame, 5) if run.outputs else markup.EMPTY
    else:
        figures = markup.table(frame.assign(**{"Relative error": frame["Relative error"].map(percent)}), 5)
    if run.top5 and not run.labels:
        figures += markup.table(pd.DataFrame(explanations.top_index_rows(run)))
    elif run.outcome.top5:
        labels = {
            _WAYS[way]: [f"{label.label} {label.chance()}" for label in top] for way, top in run.outcome.top5.items()
        }
        figures += markup.table(pd.DataFrame(labels))
    elif run.untrained:
        figures += markup.note(NO_CLASS_NAMES)
    picture = run.picture and markup.data_uri(run.picture, "image/jpeg")
    html = markup.render("run.html", run=run, picture=picture, figures=figures)
    return View(html + markup.join(map(markup.note, _small_print(run))) if alone else html, frame)


def _small_print(run: Run) -> list[str]:
    return [f"Images were {run.preprocessing}.", run.where_it_ran()] if run.preprocessing else [run.where_it_ran()]


def calibration(study: Study) -> View:
    """What each kind of calibration data cost, against the FP32 model."""
    errors = {"FP32, not quantized": 1 - study.fp32_score}
    errors |= {f"INT8 from {trial.calibration}": 1 - trial.score for trial in study.trials.values()}
    worst = min(study.trials.values(), key=lambda trial: trial.score)
    title = f"For {study.subject}, calibrating on {worst.calibration} does worst"
    view = bars(title, {name: 100 * error for name, error in errors.items()}, f"100% minus the {study.measure} (%)")
    caveat = "Shorter is better. Measured on the converted INT8 model, in PyTorch."
    if study.untrained:
        caveat += " Weights: untrained."
    return View(view.html + markup.note(caveat), view.frame)


def layer_errors(result: Run | LayerStudy, top: int = 8) -> View:
    """The modules whose quantization costs the model's output most."""
    study = result.layers if isinstance(result, Run) else result
    if not isinstance(study, LayerStudy):
        raise LabError("Give the result of lab.study_layers(model), or of lab.run(model, layers=True).")
    frame = pd.DataFrame(explanations.layer_rows(study))
    worst = sorted(study.layer_errors, key=lambda error: error.alone_db)[: max(top, 1)]
    if not worst:
        return View(markup.paragraph(study.advice()), frame)
    noise = {error.module: 100 * 10 ** (-error.alone_db / 20) for error in worst}
    chart = bars(
        f"{study.subject} loses most in `{study.worst_module}`",
        noise,
        "error in the output, from that module alone (%)",
    )
    table = markup.folded("Every module, in order", markup.table(frame, 1) + markup.note(explanations.DECIBELS))
    return View(chart.html + table + markup.callout(study.advice()), frame)
