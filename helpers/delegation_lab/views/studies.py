"""What quantization costs: by the kind of calibration data, and by module."""

from __future__ import annotations

from ..core.errors import LabError
from ..core.results.run import Run
from ..core.results.study import LayerStudy, Study
from . import markup
from .bar_chart import bars
from .markup import View

_DECIBELS = (
    "These are ratios of signal to noise: higher is better, and 6 dB is one bit. The first is at the module's output, "
    "with all activations quantized. The second is at the model's output, with only that module's quantized."
)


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
    return View(view.body + markup.note(caveat), view.frame)


def layer_errors(result: Run | LayerStudy, top: int = 8) -> View:
    """The modules whose quantization costs the model's output most."""
    study = result.layers if isinstance(result, Run) else result
    if not isinstance(study, LayerStudy):
        raise LabError("Give the result of lab.study_layers(model), or of lab.run(model, layers=True).")
    rows = [
        {"Module": error.place, "At its output (dB)": error.sqnr_db, "Its own effect (dB)": error.alone_db}
        for error in study.layer_errors
    ]
    if not rows:
        return View(markup.paragraph(advice(study)), rows)
    worst = sorted(study.layer_errors, key=lambda error: error.alone_db)[: max(top, 1)]
    noise = {error.where.replace("`", ""): 100 * 10 ** (-error.alone_db / 20) for error in worst}
    title = f"{study.subject} loses most in {worst[0].where}"
    chart = bars(title, noise, "error in the output, from that module alone (%)")
    table = markup.folded("Every module, in order", markup.table(rows, 1) + markup.note(_DECIBELS), in_a_terminal=True)
    return View(chart.body + table + markup.callout(advice(study)), rows)


def advice(study: LayerStudy) -> str:
    if (worst := study.worst) is None:
        return "No activation of this model is quantized."
    where = f"Most is lost in {worst.where}: quantizing its results alone leaves {worst.alone_db:.1f} dB."
    if study.weights_db is not None and study.weights_db < worst.alone_db:
        where += f" The weights cost more, at {study.weights_db:.1f} dB, and 16-bit activations do not change that."
    return f"{where} To find the quickest cure that works, use `tune`."
