"""Checking a lesson's text against live results.

A question with an expected result is a claim under the question's own id.
"""

from __future__ import annotations

from ..core.errors import ClaimError, LabError, unknown
from .catalogue import CLAIMS, QUESTIONS, QUIZZES
from .lesson import Absent
from .predictions.questions import check_results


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
        return _false_claim(name, results) if name in CLAIMS else _other_answer(name, results)
    except Absent as error:
        return str(error)
    except LabError:
        raise
    except Exception as error:
        error.add_note(f"This is a fault in the code of claim {name}, in lessons/. The claim was not checked.")
        raise


def _false_claim(name: str, results: tuple[object, ...]) -> str | None:
    claim = CLAIMS[name]
    groups = [(result,) for result in results] if claim.of_each and results else [results]
    for group in groups:
        check_results(f"Claim {name} is checked against", claim.needs, group)
    return None if all(claim.holds(*group) for group in groups) else f"the lesson says that {claim.statement}."


def _other_answer(name: str, results: tuple[object, ...]) -> str | None:
    question = QUESTIONS[name]
    next(quiz for quiz in QUIZZES if question in quiz.questions).check(results)
    if (result := question.result(*results)) == question.expected:
        return None
    expected = question.label(question.expected or 0)
    return f"“{question.prompt}” The lesson says “{expected}”, but the result is “{question.label(result)}”."
