"""The commands that look after the course. Each docstring is that command's help."""

from __future__ import annotations

import sys
from argparse import Namespace

from ..support import places
from ..support.errors import LabError
from ..support.files import write_atomically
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
    """Summarize a class's first answers as an HTML page and a CSV file."""
    from ..classroom import class_pages
    from ..classroom.class_report import read_journals, tally

    root = args.out or places.artifacts()
    html, csv = root / "class-report.html", root / "class-report.csv"
    journals, skipped = read_journals(args.folder, ignore={html.resolve(), csv.resolve()})
    for name, why in skipped:
        print(f"skipped {name}: {why}", file=sys.stderr)
    if not journals:
        raise LabError(f"`{args.folder}` holds no journal. Collect each student's predictions.json into it.")
    tallies = tally(journals)
    write_atomically(html, class_pages.to_html(tallies, len(journals), skipped))
    write_atomically(csv, class_pages.to_csv(tallies))
    print(f"{len(journals):,} journals, {len(tallies):,} questions, {len(skipped):,} files skipped.\n{html}\n{csv}")


def export(args: Namespace) -> None:
    """Run every lesson and solution, and save worked copies as HTML that reads offline."""
    from ..classroom import export as worked

    print(f"Open {worked.export(output_root(args.folder), _say)}")
