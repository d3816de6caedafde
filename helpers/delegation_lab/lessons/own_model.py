"""Lab 3: questions that suit any model. They have no expected result, only the live one."""

from __future__ import annotations

import zlib

from ..core.files import slug
from ..core.results.evaluation import Evaluation
from ..core.results.repair import Repair
from ..core.results.report import Report
from ..core.words import cause_in_words, total_time
from ..models.recipe import Model, recipe_of
from .lesson import Lesson
from .predictions.questions import Option, Question, Quiz
from .reading import missing, placement


def explain_cpu_work(report: Report) -> str:
    reasons = dict.fromkeys(cause_in_words(report.cause_of(op)) for op in report.cpu_ops)
    return " ".join([placement(report), *reasons])


def _name_and_id(model: Model | str) -> tuple[str, str]:
    """Another network under the same name gets another id. New weights alone do not."""
    if isinstance(model, str):
        name, network = model, ""
    else:
        recipe = recipe_of(model)
        name, network = recipe.name, f"_{recipe.structure()[:8]}"
    return name, f"own.{slug(name)}{network}-{zlib.crc32(name.encode()):08x}"


def about(name: Model | str) -> Quiz:
    """Predictions for a model of your own. Give the model, so that each network has its own place in the journal."""
    name, quiz = _name_and_id(name)
    return Quiz(
        quiz,
        {"the build": Report},
        (
            Question(
                f"{quiz}.q1",
                f"How many NPU regions will {name} have?",
                result=lambda report: report.delegate_call_sites,
                evidence=explain_cpu_work,
                why="A new region starts wherever supported layers need a result from the CPU.",
                too_low="One layer can hide several operators, and one unsupported operator is enough to cut.",
                too_high="CPU work at either end, or in parallel branches, need not add a region.",
            ),
            Question(
                f"{quiz}.q2",
                "Will ExecuTorch's standard runtime have every CPU kernel that the model needs?",
                options=(
                    Option("yes", "Yes", "Packaging does not check for kernels, so a clean build proves nothing."),
                    Option("no", "No", "Most operators do have a portable kernel, though it may be slow."),
                ),
                result=lambda report: "no" if report.missing_kernels else "yes",
                evidence=lambda report: f"It needs {len(report.kernels)} kernels. Missing: {missing(report)}.",
                why="The .pte names each CPU operator, and the runtime has to find a kernel for it when loading.",
            ),
        ),
    )


def _paid(repair: Repair) -> str:
    if not repair.changed or repair.before is None:
        return "no" if repair.before else "errors"
    before, after = repair.before.total_ms or 0, repair.after.total_ms or 0
    return "much" if 2 * after < before else "little" if after < before else "errors"


def about_repair(name: Model | str) -> Quiz:
    """Whether `lab.repair` will help, for a model of your own."""
    name, quiz = _name_and_id(name)
    question = Question(
        f"{quiz}.q3",
        f"Will exact rewrites make {name} quicker, in total time?",
        options=(
            Option("much", "Yes: it will take under half the time", "The NPU has to do the work that it takes over."),
            Option(
                "little", "Yes, but it will save less than half", "See how much of the first timeline is the CPU's."
            ),
            Option("errors", "No, but they will fix an error", "A repair fixes errors whatever that costs."),
            Option("no", "No: the model will come back unchanged", "Compare total times, not the NPU's cycles."),
        ),
        result=_paid,
        evidence=lambda repair: (
            f"It kept {sum(rewrite.applied for rewrite in repair.rewrites)} of the {len(repair.rewrites)} rewrites "
            f"that it tried. The estimated total is {total_time(repair.after)}"
            + (f", and was {total_time(repair.before)}." if repair.before else ".")
        ),
        why="A rewrite helps if the CPU time that it saves, conversions included, is more than it adds to the NPU's.",
    )
    return Quiz(f"{quiz}.repair", {"the repair": Repair}, (question,), timed=True)


def _costs(original: Evaluation, repaired: Evaluation) -> dict[str, float]:
    """In points of the score."""
    by_hand = original.points_between(original.score["fp32"] or 0, repaired.score["fp32"] or 0)
    return {"repair": by_hand, "lowering": repaired.points_lost or 0}


def _costs_in_words(original: Evaluation, repaired: Evaluation) -> str:
    by_hand, lowering = (
        f"{'gains' if points < 0 else 'costs'} {abs(points):.1f} points"
        for points in _costs(original, repaired).values()
    )
    return f"In FP32, your repair {by_hand}. Making a program of it then {lowering}."


def _dearest(original: Evaluation, repaired: Evaluation) -> str:
    costs = _costs(original, repaired)
    return max(costs, key=costs.__getitem__) if max(costs.values()) >= 1 else "neither"


def about_accuracy(name: Model | str) -> Quiz:
    """What costs a model of your own more accuracy: your repair, or making a program of it."""
    name, quiz = _name_and_id(name)
    question = Question(
        f"{quiz}.q4",
        f"What will cost {name} more of its top-1 accuracy?",
        options=(
            Option("repair", "My repair", "An exact rewrite costs nothing, and a near one may cost little."),
            Option("lowering", "Quantizing and lowering it", "With typical calibration data, that often costs little."),
            Option(
                "neither",
                "Neither will cost a whole point",
                "The checks in steps 4 and 6 show where to look.",
            ),
        ),
        result=_dearest,
        evidence=_costs_in_words,
        why="A relative error says how far the scores moved. Only labelled samples say whether the answers got worse.",
    )
    needs = {"the original's evaluation": Evaluation, "the repaired model's": Evaluation}
    return Quiz(f"{quiz}.accuracy", needs, (question,))


LESSON = Lesson("Lab 3: Your own model", "labs/03_your_own_model.ipynb")
