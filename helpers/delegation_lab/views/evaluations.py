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


_MEANINGS = {
    "top1": _INTERVAL,
    "auc": "The AUC is the chance that a positive sample scores above a negative one. Guessing gives 0.5.",
    "mae": "The mean absolute error is in the labels' own unit. Lower is better.",
}


def accuracy(result: Evaluation) -> View:
    """Each version's score, and the metric's picture. For top-1, the worst changes and each class's accuracy."""
    findings = judgements.findings(result).body if _checked(result).findings else markup.EMPTY
    return View(scores(result) + findings + small_print([result.report], estimates=False), _score_rows(result))


def compare_scores(*results: Evaluation) -> View:
    """A row for each evaluation."""
    rows = [
        {"Build": result.report.name}
        | {WAYS[way]: result.measure.roughly(score) for way, score in result.scores.score.items() if way != "converted"}
        | {"Findings": ", ".join(ids_of(result.findings)) or "none"}
        for result in map(_checked, results)
    ]
    return View(
        markup.title(" and ".join(dict.fromkeys(f"By {r.measure.name}" for r in results))) + markup.table(rows), rows
    )


def drift(result: Evaluation) -> View:
    """For a model with state: the relative error at each frame."""
    from . import score_charts  # matplotlib is slow to load

    if not _checked(result).scores.drift.get("lowered"):
        raise LabError("Drift needs a model with state, and its FP32 version. Give `state=` to lab.evaluate.")
    return View(score_charts.drift(result))


def _checked(result: Evaluation) -> Evaluation:
    if not isinstance(result, Evaluation):
        raise LabError("Give the result of lab.evaluate. If that is None, did the cell that makes it fail?")
    return result


def scores(result: Evaluation) -> Piece:
    body = markup.title(f"{result.report.name} on {result.scores.data}") + markup.paragraph(conclusion(result))
    body += markup.table(_score_rows(result)) + markup.note(_MEANINGS.get(result.metric, ""))
    if result.metric in ("auc", "mae") or result.scores.drift.get("lowered"):
        from . import score_charts  # matplotlib is slow to load

        body += score_charts.of_metric(result) if result.metric in ("auc", "mae") else markup.EMPTY
        body += score_charts.drift(result) if result.scores.drift.get("lowered") else markup.EMPTY
    if result.metric == "top1":
        body += markup.paragraph(_changes_in_words(result)) + _changes(result) + _classes(result)
    if result.scores.preprocessing:
        body += markup.note(f"Images were {result.scores.preprocessing}.")
    return body + markup.note(_where_it_ran(result))


def conclusion(result: Evaluation) -> str:
    measure, score = result.measure, result.scores.score
    lead = f"On {counted(result.samples, 'sample')}"
    if result.partial:
        lead = f"Partial: on the first {result.samples:,} of {result.scores.planned:,} samples"
    if result.scores.rows != result.samples:
        lead += f" with {result.scores.rows:,} frames"
    sentence = f"{lead}, the lowered program's {measure.name} is {measure.roughly(score['lowered'])}"
    if not result.scores.has_labels:
        sentence += f". The set has no labels, so the results of “{WAYS[next(iter(score))]}” stand for them."
    else:
        sentence += f", and FP32's is {measure.roughly(score['fp32'])}." if "fp32" in score else "."
    ids = ids_of(errors(result.findings))
    return f"{sentence} It has {counted(len(ids), 'error')}: {', '.join(ids)}." if ids else sentence


def _classes(result: Evaluation) -> Piece:
    classes = _class_rows(result)
    body = markup.folded("Each class, the weakest first", markup.table(classes[:MAX_CLASSES]), in_a_terminal=True)
    if rest := classes[MAX_CLASSES:]:
        body += markup.folded(f"The other {len(rest):,} classes", markup.table(rest))
        body += Piece(text=f"These are the weakest of {len(classes):,} classes. --json and --html have them all.")
    return body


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


def _score_rows(result: Evaluation) -> list[dict[str, str]]:
    name, count, rows = result.measure.name, result.scores.rows, []
    for way, score in result.scores.score.items():
        rows.append({"Version": WAYS[way], name[0].upper() + name[1:]: result.measure.roughly(score)})
        if (right := result.right.get(way)) is not None:
            rows[-1] |= {
                "95% interval": "{:.1%} to {:.1%}".format(*interval(right, count)),
                "Right": f"{right:,} of {count:,}",
            }
    return rows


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
