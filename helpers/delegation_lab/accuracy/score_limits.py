"""The two errors of an evaluation: the model is no better than chance, or its program has lost accuracy."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from ..core.results.evaluation import WAYS, Evaluation, interval
from ..core.results.findings import Finding, ids_of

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
        subject = "FP32 itself" if way == "fp32" else f"The {WAYS[way].lower()}"
        yield Finding(
            "at-chance",
            "error",
            f"{subject} scores {right / samples:.1%}, which is no better than chance ({chance:.1%} here). So the "
            "labels, the preprocessing or the weights are wrong. Check that the classes are in the order that the "
            "model was trained with, that the samples are prepared as in training, and that the trained weights "
            "are loaded.",
        )


def accuracy_lost(result: Evaluation, limit: float) -> Iterator[Finding]:
    """`limit` is in percentage points. A model that came quantized is compared with itself before lowering."""
    right, top1 = result.right, result.top1
    reference = next(iter(right))
    lost = 100 * (right[reference] - right["lowered"]) / result.samples
    if result.partial or lost <= limit:
        return
    lost_in_lowering = right.get("converted", right[reference]) - right["lowered"]
    if 2 * lost_in_lowering > right[reference] - right["lowered"]:
        cause = "Most of it was lost in lowering. To find the module, give a sample that changed to `run`."
    elif "outside-calibration" in ids_of(result.findings):
        cause = "Some samples are clipped, as the warning says. Calibrate on data that is prepared as these are."
    else:
        cause = (
            "It was lost in quantization. To see which module loses most, and whether 16 bits help there, give a "
            "sample that changed to `run --layers`."
        )
    whose = "FP32's" if reference == "fp32" else "the converted model's"
    yield Finding(
        "accuracy-lost",
        "error",
        f"Top-1 fell by {lost:.4g} points, from {whose} {top1[reference]:.2%} to {top1['lowered']:.2%}, and "
        f"--max-accuracy-drop is {limit:g}. {cause}",
    )
