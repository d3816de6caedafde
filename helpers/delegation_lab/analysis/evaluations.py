"""An evaluation as rows and sentences, for the terminal and the notebook alike."""

from __future__ import annotations

from collections.abc import Iterable

from ..results.evaluation import WAYS, ChangedSample, Evaluation, interval
from ..results.findings import errors
from ..support.words import counted

INTERVAL = (
    "Top-1 is the share of samples whose highest score is their label's. The interval is where the accuracy on all "
    "such data probably lies, given a set of this size. To compare the versions, go by the samples that changed."
)


def top1_rows(result: Evaluation) -> list[dict[str, str]]:
    return [
        {
            "Version": WAYS[way],
            "Top-1": f"{right / result.samples:.1%}",
            "95% interval": "{:.1%} to {:.1%}".format(*interval(right, result.samples)),
            "Right": f"{right:,} of {result.samples:,}",
        }
        for way, right in result.right.items()
    ]


def class_rows(result: Evaluation) -> list[dict[str, str]]:
    """The lowered program's weakest class first."""
    return [
        {
            "Class": result.class_name(score.index),
            "Samples": f"{score.samples:,}",
            **{WAYS[way]: f"{right / score.samples:.1%}" for way, right in score.right.items()},
        }
        for score in sorted(result.scores.classes, key=lambda score: score.right["lowered"] / score.samples)
    ]


def change_rows(result: Evaluation, changes: Iterable[ChangedSample]) -> list[dict[str, str]]:
    rows = []
    for change in changes:
        classes = {"Label": change.label, **{name: getattr(change, way) for way, name in WAYS.items()}}
        named = {column: result.class_name(index) for column, index in classes.items() if index is not None}
        rows.append({"Sample": change.sample, **named})
    return rows


def changes_in_words(result: Evaluation) -> str:
    if result.changed is None:
        return "There is no FP32 model here, so it is not known which samples changed."
    if not result.changed:
        return "No sample changed its class from FP32 to the lowered program."
    lost = sum(change.fp32 == change.label for change in result.changed)
    gained = sum(change.lowered == change.label for change in result.changed)
    return (
        f"From FP32 to the lowered program, {counted(len(result.changed), 'sample')} changed class: {lost:,} became "
        f"wrong, {gained:,} became right, and {len(result.changed) - lost - gained:,} stayed wrong."
    )


def where_it_ran(result: Evaluation) -> str:
    said = (
        "The lowered program ran on this computer: its regions from Vela's commands, and its CPU steps in ExecuTorch."
    )
    if result.scores.stood_in:
        said += f" PyTorch stood in for {', '.join(f'`{op}`' for op in result.scores.stood_in)}."
    for number in result.scores.from_tosa:
        said += f" Region {number} ran from its TOSA instead."
    if errors(result.report.findings):
        said += " The program has an error, so do not expect this accuracy of a device."
    return said
