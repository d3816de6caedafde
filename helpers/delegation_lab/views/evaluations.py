"""A program's accuracy on a labelled set."""

from __future__ import annotations

from collections.abc import Iterable

from ..core.errors import LabError
from ..core.results.evaluation import WAYS, ChangedSample, Evaluation, interval
from ..core.results.findings import errors, ids_of
from ..core.words import counted
from . import judgements, markup
from .labels import small_print
from .markup import Piece, View

MAX_CHANGES, MAX_CLASSES = 500, 40
_INTERVAL = (
    "Top-1 is the share of samples whose highest score is their label's. The interval is where the accuracy on all "
    "such data probably lies, given a set of this size. To compare the versions, go by the samples that changed."
)


def accuracy(result: Evaluation) -> View:
    """Top-1 for each version, the worst changes, and each class's accuracy."""
    if not isinstance(result, Evaluation):
        raise LabError("Give the result of lab.evaluate. If that is None, did the cell that makes it fail?")
    findings = judgements.findings(result).body if result.findings else markup.EMPTY
    return View(scores(result) + findings + small_print([result.report], estimates=False), _top1_rows(result))


def scores(result: Evaluation) -> Piece:
    body = markup.title(f"{result.report.name} on {result.scores.data}") + markup.paragraph(conclusion(result))
    body += markup.table(_top1_rows(result)) + markup.note(_INTERVAL)
    body += markup.paragraph(_changes_in_words(result)) + _changes(result)
    classes = _class_rows(result)
    body += markup.folded("Each class, the weakest first", markup.table(classes[:MAX_CLASSES]), in_a_terminal=True)
    if rest := classes[MAX_CLASSES:]:
        body += markup.folded(f"The other {len(rest):,} classes", markup.table(rest))
        body += Piece(text=f"These are the weakest of {len(classes):,} classes. --json and --html have them all.")
    if result.scores.preprocessing:
        body += markup.note(f"Images were {result.scores.preprocessing}.")
    return body + markup.note(_where_it_ran(result))


def conclusion(result: Evaluation) -> str:
    lead = f"On {counted(result.samples, 'sample')}"
    if result.partial:
        lead = f"Partial: on the first {result.samples:,} of {result.scores.planned:,} samples"
    sentence = f"{lead}, the lowered program's top-1 is {result.top1['lowered']:.1%}"
    sentence += "." if result.points_lost is None else f", and FP32's is {result.top1['fp32']:.1%}."
    ids = ids_of(errors(result.findings))
    return f"{sentence} It has {counted(len(ids), 'error')}: {', '.join(ids)}." if ids else sentence


def _changes(result: Evaluation) -> Piece:
    if not result.changed:
        return markup.EMPTY
    changes, pictures = zip(*result.scores.worst, strict=True)
    rows = _change_rows(result, changes)
    worst = markup.table(rows)
    if all(pictures):
        sources = [markup.data_uri(picture, "image/jpeg") for picture in pictures]
        worst = Piece(markup.render("changes.html", cards=zip(rows, sources, strict=True)), worst.text)
    body = markup.title("The worst changes, starting with right answers of which FP32 was surest") + worst
    if len(result.changed) > len(rows):
        summary = "Every change" if len(result.changed) <= MAX_CHANGES else f"The first {MAX_CHANGES} changes"
        body += markup.folded(summary, markup.table(_change_rows(result, result.changed[:MAX_CHANGES])))
    return body


def _top1_rows(result: Evaluation) -> list[dict[str, str]]:
    return [
        {
            "Version": WAYS[way],
            "Top-1": f"{right / result.samples:.1%}",
            "95% interval": "{:.1%} to {:.1%}".format(*interval(right, result.samples)),
            "Right": f"{right:,} of {result.samples:,}",
        }
        for way, right in result.right.items()
    ]


def _class_rows(result: Evaluation) -> list[dict[str, str]]:
    """The lowered program's weakest class first."""
    return [
        {
            "Class": result.class_name(score.index),
            "Samples": f"{score.samples:,}",
            **{WAYS[way]: f"{right / score.samples:.1%}" for way, right in score.right.items()},
        }
        for score in sorted(result.scores.classes, key=lambda score: score.right["lowered"] / score.samples)
    ]


def _change_rows(result: Evaluation, changes: Iterable[ChangedSample]) -> list[dict[str, str]]:
    rows = []
    for change in changes:
        classes = {"Label": change.label, **{name: getattr(change, way) for way, name in WAYS.items()}}
        named = {column: result.class_name(index) for column, index in classes.items() if index is not None}
        rows.append({"Sample": change.sample, **named})
    return rows


def _changes_in_words(result: Evaluation) -> str:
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


def _where_it_ran(result: Evaluation) -> str:
    sentences = (
        "The lowered program ran on this computer: its regions from Vela's commands, and its CPU steps in ExecuTorch."
    )
    if result.scores.stood_in:
        sentences += f" PyTorch stood in for {', '.join(f'`{op}`' for op in result.scores.stood_in)}."
    for number in result.scores.from_tosa:
        sentences += f" Region {number} ran from its TOSA instead."
    if errors(result.report.findings):
        sentences += " The program has an error, so do not expect this accuracy of a device."
    return sentences
