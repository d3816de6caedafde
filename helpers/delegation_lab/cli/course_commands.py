"""The commands that look after the course. Each docstring is that command's help."""

from __future__ import annotations

import sys
from argparse import Namespace

from ..core import places, user_files
from ..core.errors import LabError
from ..core.words import counted
from ..workflows import cache as store
from ..workflows.artifacts import output_root


def _say(line: str) -> None:
    print(line, flush=True)


def init(args: Namespace) -> None:
    """Copy the course into a work folder. Files that are already there are never touched."""
    from ..classroom.course import copy_to

    copied, kept = copy_to(args.folder, args.solutions)
    print(f"Copied {len(copied)} files into {args.folder}.")
    if kept:
        print(f"Kept {len(kept)} that were already there. For a fresh copy of one, rename yours and run this again.")
    # Given a notebook's path, JupyterLab would take its folder for the root, and hide labs/ and artifacts/.
    print("Next, run `jupyter lab` in that folder, and open notebooks/00_start_here.ipynb.")


def doctor(_args: Namespace) -> int:
    """Check the versions, memory and weights, and compile a tiny model."""
    from ..classroom.doctor import checks

    failed = False
    for state, name, detail in checks():
        _say(f"{state:4}  {name}: {detail}")
        failed |= state == "FAIL"
    return int(failed)


def warm(_args: Namespace) -> None:
    """Build every built-in model that the course uses, so that its cells answer at once."""
    from ..classroom import warm as warming

    warming.warm(_say)
    print(f"The cache in {places.cache()} is warm.")


def cache(args: Namespace) -> None:
    """Show the cache's size, or clear it. A shared cache is never changed."""
    if args.action == "clear":
        store.shrink(0)
    entries, limit = store.sizes(), store.limit_bytes()
    print(f"{places.cache()}: {len(entries)} entries, {sum(entries.values()) / 1e6:,.0f} of {limit / 1e6:,.0f} MB")
    if args.action == "clear" and entries:
        print("Those are in use by another process.")


def class_report(args: Namespace) -> None:
    """Summarize a class's first answers as HTML pages and CSV files."""
    from ..classroom import class_pages, class_sheets, hand_ins, roster
    from ..classroom.class_report import tally

    root = args.out or places.artifacts()
    usual = [root / f"class-report{end}" for end in (".html", ".csv", "-anonymous.html", "-answers.csv")]
    earlier = [*root.glob("class-report*.html"), *root.glob("class-report*.csv")]
    found = hand_ins.read(args.folder, ignore={path.resolve() for path in earlier})
    for name, why in found.skipped:
        print(_printable(f"skipped {name}: {why}"), file=sys.stderr)
    if not found.taken:
        raise LabError(f"`{args.folder}` holds no journal. Collect each student's predictions.json into it.")
    students = roster.students(found.taken)
    for doubt in roster.doubts(students):
        print(_printable(f"check: {doubt}"), file=sys.stderr)
    tallies = tally(students)
    contents: list[str | bytes] = [
        class_pages.named(tallies, students, found.skipped),
        class_sheets.spread(tallies),
        class_pages.anonymous(tallies, students),
        class_sheets.answers(tallies, students),
    ]
    paths = [user_files.write_beside(path, "class-report", text) for path, text in zip(usual, contents, strict=True)]
    for kept in set(usual) - set(paths):
        print(f"Kept {kept}, which was edited or is from elsewhere. The new one has a number.", file=sys.stderr)
    print(
        f"{counted(len(found.taken), 'journal')} from {counted(len(students), 'student')}, "
        f"{counted(len(tallies), 'question')}, {counted(len(found.skipped), 'file')} skipped."
    )
    print(*paths, sep="\n")


def grade(args: Namespace) -> None:
    """Mark the hand-ins of lab 5, and write a gradebook, a page for the class, and each student's feedback."""
    from ..classroom import grade_files, grading

    root = output_root(args.out)
    entries = grading.grade(
        args.folder,
        args.seed,
        user_files.written_by("grade", root),
        lambda line: print(_printable(line), file=sys.stderr, flush=True),
    )
    files = grade_files.contents(entries, args.seed)
    home = user_files.free_folder(root, "grade", files)
    user_files.fill(home, "grade", files)
    for entry in entries:
        if reason := grade_files.reason(entry):
            print(_printable(f"check {entry.file}: {reason}"), file=sys.stderr)
    if home != root:
        print(f"Kept the files in {root}, because one was edited or is from elsewhere.", file=sys.stderr)
    print(
        f"{counted(len(entries), 'file')} marked.",
        home / "gradebook.csv",
        home / "class.html",
        home / "feedback",
        sep="\n",
    )


def _printable(line: str) -> str:
    """Students choose their names and file names, and a terminal would obey an escape code in one."""
    return "".join(character if character.isprintable() else " " for character in line)


def export(args: Namespace) -> None:
    """Run every lesson and solution, and save worked copies as HTML that reads offline."""
    from ..classroom import export as worked

    print(f"Open {worked.export(output_root(args.folder), _say)}")


def site(args: Namespace) -> None:
    """Run the lessons, and write the course as a web site that needs no server."""
    from ..classroom.site import building

    print(f"Open {building.build(output_root(args.folder), args.notebooks, _say)}")
