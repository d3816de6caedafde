"""Fit the prices in pte/costs/fitted.json to measurements/, and draw the plot of docs/estimates.md.

It prints how well each call is predicted by a fit that leaves that call out.
"""

from __future__ import annotations

import csv
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import msgspec
import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import nnls

from delegation_lab.pte.costs import pricing
from delegation_lab.pte.costs.formulas import Work
from delegation_lab.pte.costs.kernels import KERNELS
from delegation_lab.pte.costs.pricing import CALL, Fitted, Rates, Span
from delegation_lab.pte.program import Slot

ROOT = Path(__file__).resolve().parent.parent
CLOSE = 0.15
Row = dict[str, str]


class Measured(NamedTuple):
    work: Work
    dtype: str
    instructions: int


def rows(name: str) -> list[Row]:
    with (ROOT / "measurements" / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def tensor(shape: str, dtype: str) -> Slot:
    sizes = () if shape == "scalar" else tuple(map(int, shape.split("x")))
    return Slot(dtype, sizes, tuple(range(len(sizes))))


def arguments_of(row: Row) -> list[Any]:
    """As a program has them, ending with the result. A row lists each of its types once, in order."""
    dtypes = row["dtype"].split()
    inputs = (tensor(shape, dtypes[min(n, len(dtypes) - 1)]) for n, shape in enumerate(row["input_shapes"].split()))

    def filled(given: Any) -> Any:
        if isinstance(given, list):
            return [filled(item) for item in given]
        return next(inputs) if given == "T" else given

    return [*filled(json.loads(row["arguments"])), tensor(row["output_shape"].split()[0], row["output_dtype"])]


def calls_by_path() -> dict[tuple[str, str], list[Measured]]:
    groups = defaultdict(list)
    for row in rows("kernel_counts.csv"):
        if row["op"] in KERNELS:
            arguments = arguments_of(row)
            work = KERNELS[row["op"]].formula(arguments[-1], *arguments)
            groups[row["op"], work.path].append(Measured(work, row["dtype"].split()[0], int(row["instructions"])))
    return groups


def fit(calls: Sequence[Measured]) -> Rates:
    """Least squares on the relative error, with no negative rate. One call cannot show what a call itself costs."""
    things = [*([CALL] if len(calls) > 1 else []), *calls[0].work.counts]
    shares = [[call.work.counts.get(thing, 1) / call.instructions for thing in things] for call in calls]
    rates, _ = nnls(np.array(shares), np.ones(len(calls)))
    rounded = {thing: float(f"{rate:.4g}") for thing, rate in zip(things, rates, strict=True)}
    return Rates(rounded, list(dict.fromkeys(call.dtype for call in calls)))


def errors_when_left_out(calls: Sequence[Measured]) -> Iterator[float]:
    for n, call in enumerate(calls):
        if others := [*calls[:n], *calls[n + 1 :]]:
            yield abs(pricing.instructions(call.work, fit(others)) / call.instructions - 1)


def npu_pairs() -> dict[str, list[tuple[int, int]]]:
    """By family: the measured cycles, and the estimate. Where we could not build the model, that is the source's.

    On a U55 or U65, Vela 5.2.0's figure stands for our correction of 5.1.0's.
    """
    pairs = defaultdict(list)
    for row in rows("npu_cycles.csv"):
        rebuilt = row["rebuilt_vela_5_1" if "u85" in row["npu"] else "rebuilt_vela_5_2"]
        if estimate := rebuilt or row["source_vela_cycles"]:
            pairs[row["npu"].rpartition("-")[0]].append((int(row["measured_cycles"]), int(estimate)))
    return pairs


def span(ratios: Sequence[float]) -> Span:
    return Span(*(float(f"{figure:.2g}") for figure in (min(ratios), median(ratios), max(ratios))))


def everything() -> Fitted:
    kernels: dict[str, dict[str, Rates]] = defaultdict(dict)
    for (op, path), calls in calls_by_path().items():
        kernels[op][path] = fit(calls)
    ratios = defaultdict(list)
    for row in rows("board_cpu.csv"):
        ratios[pricing.kind_of_kernel(row["op"])].append(int(row["measured_cycles"]) / int(row["stock_instructions"]))
    npu = {family: span([cycles / estimate for cycles, estimate in pairs]) for family, pairs in npu_pairs().items()}
    return Fitted(dict(kernels), {kind: span(found) for kind, found in ratios.items()}, npu)


def draw(file: Path) -> None:
    figure = Figure(figsize=(6, 5), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log", xlabel="Measured cycles", ylabel="Vela's estimate")
    ends = np.array([2e4, 5e7])
    axes.fill_between(ends, ends / 2, ends * 2, color="0.92", label="Within a factor of two")
    axes.plot(ends, ends, color="0.4", linewidth=1, label="Equal")
    styles = (("o", "#d55e00"), ("s", "#009e73"), ("^", "#0072b2"))
    for (family, pairs), (marker, colour) in zip(npu_pairs().items(), styles, strict=True):
        measured, estimated = zip(*pairs, strict=True)
        axes.scatter(measured, estimated, s=22, marker=marker, color=colour, label=f"{family} ({len(pairs)})")
    axes.set_title("Vela's estimate is usually within a factor of two")
    axes.legend()
    figure.savefig(file, dpi=110)


def main() -> None:
    pricing.FITTED.write_bytes(msgspec.json.format(msgspec.json.encode(everything()), indent=1) + b"\n")
    draw(ROOT / "docs/estimates.png")
    errors = {name: list(errors_when_left_out(calls)) for name, calls in calls_by_path().items()}
    for (op, path), found in errors.items():
        if missed := sum(error > CLOSE for error in found):
            print(f"{op}, {path}: {missed} of {len(found)} missed, the worst by {max(found):.0%}")
    close = sum(error <= CLOSE for found in errors.values() for error in found)
    print(f"Left out in turn, {close} of {len(rows('kernel_counts.csv'))} calls are within {CLOSE:.0%}.")


if __name__ == "__main__":
    main()
