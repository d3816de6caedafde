"""Listing the operations that a program's regions hand to the NPU."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..core.errors import LabError, unknown
from ..core.files import StrPath
from ..core.results.regions import Region
from ..core.results.report import Report
from ..ethos_u import counting, listing
from ..ethos_u.decoding import Decoded
from ..ethos_u.listing import Row
from ..ethos_u.operations import Computation, Transfer
from ..pte import files, payload
from .artifacts import program_in


def of_path(path: StrPath) -> list[Row]:
    """A program, or a build's folder. The report beside it, if it is that program's, names the modules."""
    file = Path(path).expanduser()
    file = program_in(file) if file.is_dir() else file
    report = None
    if file == program_in(file.parent):
        with suppress(LabError):
            report = Report.load(file.parent)
    return _rows(file, report)


def of_report(report: Report) -> list[Row]:
    if report.pte_path is None:
        raise LabError("A sweep point has no .pte, and so no commands. Use `lab.build` with the same target.")
    return _rows(Path(report.pte_path), report) if report.source else of_path(report.pte_path)


def of_module(rows: Sequence[Row], module: str) -> list[Row]:
    """The rows of one module, and of the modules inside it."""
    paths = {row: row.module.rpartition(" (")[0] for row in rows if row.module}
    if not paths:
        raise LabError("These commands have no module's name. Build the model again, or leave `module` out.")
    found = [row for row, path in paths.items() if f"{path}.".startswith(f"{module}.") or row.module == module]
    if not found:
        raise unknown("module", module, dict.fromkeys(paths.values()))
    return found


def _rows(file: Path, report: Report | None) -> list[Row]:
    program = files.load(file)
    delegates = [call.delegate for method in program.methods for call in method.calls if call.delegate]
    names = [f"region {number}" for number in range(1, len(delegates) + 1)]
    regions = [
        payload.read(delegate.payload, f"In `{file}`, {name}").decoded(name)
        for delegate, name in zip(delegates, names, strict=True)
    ]
    known = report.regions if report and report.pte_bytes == program.size and _describes(report, regions) else None
    return [
        row
        for index, decoded in enumerate(regions)
        for row in _named(decoded, index + 1, _modules(known[index]) if known else {})
    ]


def _describes(report: Report, regions: Sequence[Decoded]) -> bool:
    """A report that has been left beside another program must not lend it its names."""
    return len(report.regions) == len(regions) and all(
        _modules(region).keys() <= {operation.offset for operation in decoded.operations}
        for region, decoded in zip(report.regions, regions, strict=True)
    )


def _modules(region: Region) -> dict[int, str]:
    return {offset: layer.module for layer in region.layers for offset in layer.commands or ()}


def _named(decoded: Decoded, number: int, modules: dict[int, str]) -> Iterator[Row]:
    for at, operation in enumerate(decoded.operations):
        owner = operation
        if modules and isinstance(operation, Transfer) and operation.offset not in modules:
            later = decoded.operations[at + 1 :]
            following = next((other for other in later if isinstance(other, Computation)), operation)
            owner = counting.fetched_for(operation, later) or following
        yield listing.row(operation, number, modules.get(owner.offset) or None)
