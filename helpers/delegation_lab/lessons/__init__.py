"""Each lesson's questions, and the claims that keep its text true.

A question with an expected result is a claim under the question's own id.
"""

from __future__ import annotations

from ..errors import ClaimError, LabError, cause, unknown
from . import baseline, cycles, first_delegate, hardware, lrn, running
from .baseline import BASELINE, VELA_REPORT
from .cycles import REWRITE, TRAFFIC
from .first_delegate import FIRST_DELEGATE
from .hardware import FAMILIES, MAC_COUNTS, MEMORY_MODES
from .lrn import LRN
from .own_model import about
from .running import CALIBRATION, SAME_ANSWER

__all__ = [
    "BASELINE",
    "CALIBRATION",
    "FAMILIES",
    "FIRST_DELEGATE",
    "LRN",
    "MAC_COUNTS",
    "MEMORY_MODES",
    "REWRITE",
    "SAME_ANSWER",
    "TRAFFIC",
    "VELA_REPORT",
    "about",
]

QUIZZES = (
    FIRST_DELEGATE,
    BASELINE,
    VELA_REPORT,
    LRN,
    TRAFFIC,
    REWRITE,
    FAMILIES,
    MAC_COUNTS,
    MEMORY_MODES,
    SAME_ANSWER,
    CALIBRATION,
)
QUESTIONS = {question.id: question for quiz in QUIZZES for question in quiz.questions}
CLAIMS = {
    claim.id: claim for lesson in (first_delegate, baseline, lrn, cycles, hardware, running) for claim in lesson.CLAIMS
}


def verify(claims: str, *results: object) -> None:
    """Check the named claims against live results. Predictions play no part in this."""
    ids = claims.split()
    if not ids:
        raise LabError('Name the claims to check, as in "03.q1 03.c1".')
    if false := [f"  {name}: {problem}" for name in ids if (problem := _problem(name, results))]:
        raise ClaimError(
            "These claims of the lesson are not true of this result:\n" + "\n".join(false) + "\n"
            "If you changed the model or the target, that is to be expected: carry on from the next cell. "
            "Otherwise the toolchain has changed, and the teaching guide says what to do."
        )
    print(f"✓ The lesson's text agrees with your results ({', '.join(ids)}).")


def _problem(name: str, results: tuple[object, ...]) -> str | None:
    if name not in CLAIMS and name not in QUESTIONS:
        raise unknown("claim", name, [*QUESTIONS, *CLAIMS])
    try:
        if claim := CLAIMS.get(name):
            return None if claim.holds(*results) else f"the lesson says that {claim.statement}."
        question = QUESTIONS[name]
        if (result := question.result(*results)) == question.expected:
            return None
        expected = question.label(question.expected or 0)
        return f"“{question.prompt}” The lesson says “{expected}”, but the result is “{question.label(result)}”."
    except (AssertionError, AttributeError, LookupError, TypeError, ValueError, ZeroDivisionError) as error:
        return f"the result lacks what this claim is about ({cause(error)})."
