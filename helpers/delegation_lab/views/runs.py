"""A run on this computer: how closely its versions agree, where each part ran, and the verdict."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..core.errors import LabError
from ..core.results.agreement import Agreement
from ..core.results.findings import NOT_CHECKED, blocking, errors, ids_of, ranked
from ..core.results.run import Label, Run
from ..core.words import GAPS, counted, percent
from ..workflows.bundle.board_output import Checked
from . import judgements, markup
from .markup import Piece, View

_WAYS = {"fp32": "FP32", "int8": "Converted INT8", "lowered": "Lowered program"}
_SCOPE = "Nothing here says how long it would take, and this executor has never been compared with a chip."
# The errors that a run's own numbers show. With any other, those may well agree.
_IN_THE_NUMBERS = {"disagrees", "commands-differ", "poor-quantization", "collapsed-output", "model-changed"}


def agreement(*runs: Run) -> View:
    """How closely the three versions agree and, for a trained classifier, what each one saw. Then the verdict."""
    if not all(isinstance(run, Run) for run in runs):
        raise LabError("Give one or more runs, as returned by lab.run.")
    body = markup.join(numbers(run) + verdict(run) for run in runs) + how_they_ran(runs)
    if findings := ranked(finding for run in runs for finding in run.findings):
        body += judgements.listed(findings, "Findings")
    return View(body, [row | {"Input": run.input} for run in runs for row in _agreement_rows(run) or _output_rows(run)])


def numbers(run: Run) -> Piece:
    figures = _agreement_table(_agreement_rows(run)) or markup.table(_output_rows(run), 4)
    if run.top5 and not run.labels:
        figures += markup.table([{"Top indices": label.label, "Value": label.value} for label in run.top5], 4)
    elif run.outcome.top5:
        figures += _top_labels({_WAYS[way]: top for way, top in run.outcome.top5.items()})
    elif run.untrained:
        figures += markup.note("The weights are untrained, so there are no class names to show.")
    if run.picture:
        source, alt = markup.data_uri(run.picture, "image/jpeg"), f"What the model saw: {run.input}"
        figures = markup.side_by_side([markup.render("picture.html", source=source, alt=alt), figures])
    return markup.title(f"{run.report.name} on {run.input}") + figures


def verdict(run: Run) -> Piece:
    words = verdict_in_words(run)
    return markup.judged(run.verdict == "pass", run.verdict, words) if run.verdict else markup.paragraph(words)


def verdict_in_words(run: Run) -> str:
    if run.verdict is None:
        return f"No verdict: {'; and '.join(GAPS[gap] for gap in run.gaps)}."
    if run.verdict == "pass":
        warnings = sum(finding.severity == "warning" for finding in run.findings)
        return f"Verdict: pass, with {counted(warnings, 'warning')} to read." if warnings else "Verdict: pass."
    ids = ids_of(errors(run.findings))
    failed = f"Verdict: fail ({', '.join(ids)})."
    if not blocking(run.findings):
        return f"{failed} You have accepted that with --allow."
    if _IN_THE_NUMBERS.intersection(ids) or not _agreement_rows(run):
        return failed
    if ids == [NOT_CHECKED]:
        return f"{failed} The numbers agree here, but whether a device would get them could not be checked."
    return f"{failed} The numbers agree here, but that does not make the program right on a device."


def how_they_ran(runs: Sequence[Run]) -> Piece:
    lines = [f"Images were {run.preprocessing}." for run in runs if run.preprocessing]
    lines += map(where_it_ran, runs)
    rounded = (run.outcome for run in runs if run.outcome.vs_int8 and (run.outcome.vs_int8.relative_error or 0) > 0.02)
    if nudged := [outcome.nudged_error for outcome in rounded if outcome.nudged_error]:
        lines.append(
            f"Rounding a few values the other way moves the results by up to {percent(max(nudged))}, and the verdict "
            "allows for that."
        )
    return markup.join(map(markup.note, dict.fromkeys(lines)))


def where_it_ran(run: Run) -> str:
    if not run.outputs:
        return "The program did not run, so it has no outputs."
    outcome, sentences = run.outcome, []
    if run.report.runtime_trials:
        ops = ", ".join(f"`{op}`" for op in outcome.stood_in)
        exception = f", except that PyTorch stood in for {ops}" if ops else ""
        sentences.append(f"The CPU's steps ran in ExecuTorch's own runtime{exception}.")
    if run.report.regions:
        sentences.append(_where_the_regions_ran(run))
    return " ".join(sentences)


def _where_the_regions_ran(run: Run) -> str:
    if from_tosa := run.outcome.from_tosa:
        which = f"Region{'s' if len(from_tosa) > 1 else ''} {', '.join(map(str, from_tosa))}"
        stood_in = f"{which} ran in Arm's TOSA reference model, because Vela's commands could not be run as they are."
        if len(from_tosa) == len(run.report.regions):
            return stood_in
        return f"{stood_in} The others ran from Vela's commands, in this tool's executor. {_SCOPE}"
    compared = {
        True: ", and gave exactly the same numbers as Arm's reference software",
        False: ", and not every one gave the same numbers as Arm's reference software",
        None: "",
    }[run.commands_match_tosa]
    return f"Each NPU region ran from Vela's commands, in this tool's executor{compared}. {_SCOPE}"


def board_output(checked: Checked) -> Piece:
    """A board's or the FVP's output, against a bundle's."""
    body = markup.title(f"{'It matches' if checked.agrees else 'It does NOT match'} the host run.")
    body += _agreement_table([_agreement_row("The runner against the host run", checked.agreement)])
    return body + _top_labels({"The runner": checked.top5, "The host run": checked.expected_top5})


def _agreement_rows(run: Run) -> list[dict[str, Any]]:
    outcome = run.outcome
    kind = "16-bit" if run.report.source and run.report.provenance.activations == "int16" else "INT8"
    pairs = {
        f"Lowered program against converted {kind}": outcome.vs_int8,
        "Lowered program against FP32": outcome.vs_fp32,
        f"Converted {kind} against FP32": outcome.int8_vs_fp32,
    }
    return [_agreement_row(name, one) for name, one in pairs.items() if one]


def _agreement_row(name: str, one: Agreement) -> dict[str, Any]:
    figures = {"Relative error": one.relative_error, "Cosine": one.cosine, "Largest error": one.largest_error}
    integers = {"Integers that differ": one.integer_mismatches} if one.integer_mismatches else {}
    return {"Comparison": name, **figures, **integers}


def _agreement_table(rows: list[dict[str, Any]]) -> Piece:
    return markup.table([row | {"Relative error": percent(row["Relative error"])} for row in rows], 5)


def _output_rows(run: Run) -> list[dict[str, Any]]:
    return [
        {"Output": number, "Shape": "×".join(map(str, y.shape)), "Least": y.min().item(), "Greatest": y.max().item()}
        for number, y in enumerate(run.outputs, 1)
        if y.size
    ]


def _top_labels(by_version: dict[str, tuple[Label, ...]]) -> Piece:
    def with_probability(label: Label) -> str:
        return label.label if label.probability is None else f"{label.label} {label.probability:.0%}"

    places = zip(*by_version.values(), strict=True)
    return markup.table([dict(zip(by_version, map(with_probability, labels), strict=True)) for labels in places])
