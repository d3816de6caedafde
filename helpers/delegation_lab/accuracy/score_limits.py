"""The errors of an evaluation: the model is no better than chance, or its program has lost accuracy."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ..core.results.evaluation import WAYS, Evaluation, interval
from ..core.results.findings import Finding, ids_of
from ..core.words import percent
from . import losses
from .metrics import error_of_a_constant

# Of the way from chance to a perfect score. A small set has a wide interval, so that alone would fail good models.
CLEARLY_BETTER = 0.25


def at_chance(way: str, labels: Sequence[int], answers: Sequence[int], classes: int | None) -> Iterator[Finding]:
    """Chance is what the same answers would score in a random order. So always saying the commonest class is chance."""
    samples, right = len(labels), sum(label == answer for label, answer in zip(labels, answers, strict=True))
    label_counts, answer_counts = Counter(labels), Counter(answers)
    if len(label_counts) > 1:
        chance = sum(count * answer_counts[label] for label, count in label_counts.items()) / samples**2
    else:
        chance = 1 / (classes or 2)
    may_be_luck = interval(right, samples)[0] <= chance + 1e-9
    if may_be_luck and right / samples < chance + CLEARLY_BETTER * (1 - chance):
        yield _no_better(way, f"scores {right / samples:.1%}", f"{chance:.1%} here")


def of_the_model(
    way: str, metric: str, labels: np.ndarray, answers: np.ndarray, score: float, classes: int | None
) -> Iterator[Finding]:
    """Whether the first version is better than chance. What chance is for the user's own function is not known."""
    if metric == "top1":
        yield from at_chance(way, labels.tolist(), answers.tolist(), classes)
    elif metric == "auc" and score < 0.5 + CLEARLY_BETTER / 2:
        from scipy.stats import mannwhitneyu

        if mannwhitneyu(answers[labels], answers[~labels], alternative="greater").pvalue > 0.025:
            yield _no_better(way, f"has an AUC of {score:.3f}", "0.5")
    elif metric == "mae" and 0 < (constant := error_of_a_constant(labels)) <= score:
        yield _no_better(way, f"has a mean absolute error of {score:.4g}", f"a constant has {constant:.4g}")


def _no_better(way: str, has: str, chance: str) -> Finding:
    subject = "FP32 itself" if way == "fp32" else f"The {WAYS[way].lower()}"
    return Finding(
        "at-chance",
        "error",
        f"{subject} {has}, which is no better than chance ({chance}). So the labels, the preprocessing or the weights "
        "are wrong. Check that the labels mean what they meant in training, that the samples are prepared in the same "
        "way, and that the trained weights are loaded.",
    )


def accuracy_lost(result: Evaluation, limit: float | None) -> Iterator[Finding]:
    """`limit` is in points. A model that came quantized is compared with itself before lowering."""
    score, measure = result.scores.score, result.measure
    reference, limit = next(iter(score)), measure.usual_drop if limit is None else limit
    lost = result.points_between(score[reference], score["lowered"])
    if result.partial or lost <= limit:
        return
    if 2 * result.points_between(score.get("converted", score[reference]), score["lowered"]) > lost:
        cause = "Most of it was lost in lowering. To find the module, give a sample that changed to `run`."
    elif "outside-calibration" in ids_of(result.findings):
        cause = "Some samples are clipped, as the warning says. Calibrate on data that is prepared as these are."
    else:
        cause = "It was lost in quantization. `tune` looks for the quickest build that keeps the score."
    whose = "FP32's" if reference == "fp32" else "the converted model's"
    yield Finding(
        "accuracy-lost",
        "error",
        f"{measure.name[0].upper()}{measure.name[1:]} {measure.worsened} by {lost:.4g} points, from {whose} "
        f"{measure.exactly(score[reference])} to {measure.exactly(score['lowered'])}, and --max-accuracy-drop is "
        f"{limit:g}. {cause}",
    )


def far_from_fp32(error: float | None) -> Iterator[Finding]:
    """For a set with no labels. Top-1 and AUC go by order alone, and nothing says that order is all that matters."""
    if error is None or error > losses.LIMIT:
        yield Finding(
            losses.POOR,
            "error",
            f"Over this set, an output is far from FP32's: the relative error is {percent(error)}, and the limit is a "
            "third. `run` names the cause where it can, and `tune` looks for a cure.",
        )
