"""From the labels and the answers to a score, a scale for its losses, and the points of a picture."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.errors import LabError, unknown
from ..core.process import stage
from ..core.results.evaluation import MEASURES
from ..core.words import as_spelt
from ..models.own import model_files
from .tasks import Metric

MAX_POINTS = 300


def named(given: Any) -> Metric | None:
    """`given` is one of MEASURES, FILE.py:NAME, or a function."""
    if given is None:
        return None
    if callable(given):
        return Metric(f"{getattr(given, '__name__', 'your function')}()", given)
    if (name := as_spelt(str(given), MEASURES)) in MEASURES:
        return Metric(name)
    if ".py:" not in name.lower():
        raise unknown("metric", given, [*MEASURES, "FILE.py:NAME"])
    return Metric(*model_files.function_in(name))


def as_array(answers: Sequence[Any], metric: Metric) -> Any:
    """The user's function gets one array for a model with one result, and otherwise a tuple of them."""
    if metric.own is None:
        return np.array(answers)
    outputs = tuple(map(np.stack, zip(*answers, strict=True)))
    return outputs[0] if len(outputs) == 1 else outputs


def as_labels(answers: Any, metric: Metric) -> Any:
    """For a set with none of its own."""
    if metric.name != "auc":
        return answers
    middle = np.median(answers)
    return answers > middle if (answers > middle).any() else answers >= middle


def score(metric: Metric, labels: Any, answers: Any) -> float:
    from sklearn import metrics  # slow to load

    functions = {"top1": metrics.accuracy_score, "auc": metrics.roc_auc_score, "mae": metrics.mean_absolute_error}
    if metric.name == "auc" and len(np.unique(labels)) < 2:
        raise LabError("An AUC needs samples of both kinds, and those that were scored are all of one. Give more.")
    with stage(f"Scoring by {metric.name}", "It has to take (labels, outputs), and return one number."):
        found = float((metric.own or functions[metric.name])(labels, answers))
    if not math.isfinite(found):
        raise LabError(f"The score by {metric.name} is {found}. Have it return a finite number.")
    return found


def error_of_a_constant(labels: np.ndarray) -> float:
    """The mean absolute error of a model that always gives the labels' median."""
    return float(np.abs(labels - np.median(labels, axis=0)).mean())


def points_per_unit(metric: Metric, labels: Any, first_score: float) -> float:
    """A point is a hundredth: of a perfect score, of a constant's error, or of FP32's score by the user's function."""
    if metric.name == "mae":
        return -100 / (error_of_a_constant(labels) or float(np.abs(labels).mean()) or 1)
    return 100 / (abs(first_score) or 1) if metric.own else 100


def curve(metric: Metric, labels: Any, answers: Any) -> tuple[tuple[float, float], ...]:
    """A ROC curve, or predicted against true. The other metrics have none."""
    from sklearn.metrics import roc_curve

    if metric.name == "auc":
        across, up, _ = roc_curve(labels, answers)
    elif metric.name == "mae":
        across, up = labels.ravel(), answers.ravel()
    else:
        return ()
    chosen = np.unique(np.linspace(0, len(across) - 1, MAX_POINTS).astype(int))
    return tuple(zip(across[chosen].tolist(), up[chosen].tolist(), strict=True))
