"""Lab 3: questions that suit any model. They have no expected result, only the live one."""

from __future__ import annotations

import zlib

from ..analysis.explanations import cpu_rows
from ..predictions.questions import Option, Question, Quiz
from ..results.report import Report
from ..support.files import slug
from .common import missing, placement
from .lesson import Lesson


def explain_cpu_work(report: Report) -> str:
    reasons = dict.fromkeys(row["In plain words"] for row in cpu_rows(report))
    return " ".join([placement(report), *reasons])


def about(name: str) -> Quiz:
    """Predictions for a model of your own. Each `name` has its own place in the journal."""
    quiz = f"own.{slug(name)}-{zlib.crc32(name.encode()):08x}"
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
                "Will a stock ExecuTorch runtime have every CPU kernel that it needs?",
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


LESSON = Lesson("Lab 3: Your own model", "labs/03_your_own_model.ipynb")
