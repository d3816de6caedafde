"""Made-up journals, and a class of them as a learning platform hands it over."""

import io
import random
import zipfile
from datetime import UTC, datetime, timedelta

from delegation_lab import lessons
from delegation_lab.lessons import catalogue, playground
from delegation_lab.lessons.predictions.records import Attempt, Contents, Entry

NAMES = [
    "Ada Lovelace",
    "Zoë Ng",
    "Wolfeschlegelsteinhausenbergerdorff-Featherstonehaugh",
    "李雷",
    None,
    "ada lovelace",
]
REASONS = ["", "", "It has no weights, so it should be cheap.", "Vela said 100%.\nSo all of it.", "no" * 60]


def entry(answer, result=None, minute=0, seen=False, reason="", **fields):
    opened = {"result_opened": fields.pop("opened")} if "opened" in fields else {}
    attempt = Attempt(answer, datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=minute), seen, reason, **opened)
    return Entry(attempt, attempt, result, **fields)


def zipped(files, compression=zipfile.ZIP_DEFLATED):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def write_class(path):
    rng, files = random.Random(1), {"index.html": "<p>Submissions</p>"}
    for number, name in enumerate(NAMES):
        answers = {}
        quizzes = [lessons.FIRST_DELEGATE, lessons.LRN, lessons.about(f"{name}'s net")]
        quizzes += [playground.round_quiz(op, "middle", "ethos-u85-256") for op in ("mish", "upsample_bicubic")]
        for question in (question for quiz in quizzes for question in quiz.questions):
            choices = [option.id for option in question.options] or [1, 2, 3]
            result = question.expected if question.id in catalogue.QUESTIONS else rng.choice(choices[:2])
            result = "split" if question.id.startswith("play.") else result
            answer, reason = rng.choice([result, *choices]), rng.choice(REASONS)
            answers[question.id] = entry(
                answer, result, seen=True, opened=number == 1, reason=reason, question=question.prompt
            )
        journal = Contents(student_id=f"{number}c1cb08d-4798", name=name, answers=answers).to_json()
        files[f"{name}_1234_assignsubmission_file/work.zip"] = zipped({"predictions.json (1)": journal})
    path.write_bytes(zipped(files))
