"""The CPU's prices, against the measurements that they come from."""

import fit_costs
import pytest
from fit_costs import tensor

from delegation_lab.exercises import kernel
from delegation_lab.pte.costs import formulas, pricing
from delegation_lab.pte.costs.kernels import KERNELS
from delegation_lab.pte.program import Slot


def real(shape):
    return tensor(shape, "float32")


def test_the_prices_are_the_fit_of_the_measurements():
    kept, fresh = pricing.fitted(), fit_costs.everything()
    assert (kept.npu, kept.cycles_per_instruction) == (fresh.npu, fresh.cycles_per_instruction)
    for (op, path), calls in fit_costs.calls_by_path().items():
        for call in calls:
            ours, theirs = (pricing.instructions(call.work, fit.kernels[op][path]) for fit in (kept, fresh))
            assert ours == pytest.approx(theirs, rel=0.01), "run scripts/fit_costs.py"


def test_nine_calls_in_ten_are_within_15_percent_of_a_fit_that_never_saw_them():
    errors = {name: list(fit_costs.errors_when_left_out(calls)) for name, calls in fit_costs.calls_by_path().items()}
    close = sum(error <= 0.15 for found in errors.values() for error in found)
    assert close >= 0.9 * len(fit_costs.rows("kernel_counts.csv"))
    for (op, path), found in errors.items():
        if op in ("aten.amax.out", "aten.avg_pool2d.out", "aten.max_pool2d_with_indices.out"):
            assert max(found) < 0.06, (op, path)


def test_every_measured_call_is_priced_as_itself():
    for row in fit_costs.rows("kernel_counts.csv"):
        if row["op"] in KERNELS:
            found = pricing.price(row["op"], fit_costs.arguments_of(row))
            assert found.priced_as is None, row
            assert 0.6 < found.instructions / int(row["instructions"]) < 1.4, row


def test_lrns_missing_pool_costs_what_the_2d_pool_was_measured_at():
    arguments = [real("1x1x1284x7x7"), [5, 1, 1], [1, 1, 1], [0, 0, 0], False, True, None, real("1x1x1280x7x7")]
    found = pricing.price("aten.avg_pool3d.out", arguments)
    assert found == (pytest.approx(kernel.STOCK_INSTRUCTIONS, rel=0.02), "avg_pool2d")
    assert str(kernel.STOCK_INSTRUCTIONS) in [row["instructions"] for row in fit_costs.rows("kernel_counts.csv")]


X, ROW, COLUMN, PARTS = real("2x4x6"), real("1x1x6"), real("2x4x1"), [real("2x2x6")] * 2
WHOLE, FLAGS = tensor("2x4x6", "int32"), tensor("2x4x6", "bool")
LAST_FIRST = Slot("float32", (2, 4, 6), (2, 0, 1))
# For each formula, arguments that take each of its paths. The last is the result.
PATHS = {
    formulas.each_value: [[X, X]],
    formulas.broadcasting: [[X, X, X], [X, ROW, X], [X, 2.0, X], [FLAGS, FLAGS, FLAGS]],
    formulas.clamp: [[X, 0, 1, X], [WHOLE, 0, 1, WHOLE]],
    formulas.cast: [[X, WHOLE], [tensor("2x4x6", "int64"), X]],
    formulas.clone: [[X, X], [X, LAST_FIRST], [tensor("2x4x6", "int64"), X]],
    formulas.reduction: [[X, axes, COLUMN] for axes in (-1, [1], [0, 1], None, [])] + [[real("scalar"), [0], ROW]],
    formulas.variance: [[X, axes, COLUMN] for axes in ([2], [1], None)],
    formulas.plain_reduction: [[X, ROW]],
    formulas.index_of_extreme: [[X, 2, True, [COLUMN, COLUMN]]],
    formulas.sort: [[X, -1, False, [X, X]], [X, True, 1, False, [X, X]]],
    formulas.channel_norm: [[X, None, None, [X, ROW, ROW]]],
    formulas.pool: [[X, [2, 2], [], [0], real("2x2x3")], [X, [3, 3], [1], [1, 1], X]],
    formulas.adaptive_pool: [[X, [3, 3], real("2x3x3")]],
    formulas.copy: [[X, X]],
    formulas.split: [[X, 2, 1, PARTS, PARTS], [X, [2, 2], -2, PARTS, None]],
    formulas.scatter: [[X, COLUMN, 2, X]],
    formulas.expansion: [[ROW, [2, 4, 6], X], [COLUMN, [2, 4, 6], X]],
    formulas.permutation: [[X, X]],
}


@pytest.mark.parametrize("op", [op for op, known in KERNELS.items() if known.relatives])
def test_an_operator_that_was_not_measured_names_the_one_that_prices_it(op):
    for arguments in PATHS[KERNELS[op].formula]:
        found = pricing.price(op, arguments)
        assert found.instructions > 0
        assert found.priced_as or op in pricing.fitted().kernels


def test_a_type_that_was_not_measured_is_named():
    assert pricing.price("aten.add.out", [WHOLE, WHOLE, 1, WHOLE]).priced_as == "add on float32"


@pytest.mark.parametrize(
    ("op", "arguments"),
    [
        ("aten.lgamma.out", [X, X]),
        ("aten.exp.out", [Slot("float32", (4,), (0,), fixed=False)] * 2),
        ("aten.exp.out", [Slot(None, (4,), (0,))] * 2),
        ("aten.exp.out", []),
        ("aten._softmax.out", [X, 7, False, X]),
        ("aten.mm.out", [3, X]),
    ],
)
def test_what_no_formula_serves_is_unpriced(op, arguments):
    assert pricing.price(op, arguments) is None


def test_lesson_7_quotes_the_ranges_that_are_used():
    lesson = (fit_costs.ROOT / "notebooks/07_price_of_fallback.ipynb").read_text(encoding="utf-8")
    u85, count = pricing.fitted().npu["ethos-u85"], len(fit_costs.npu_pairs()["ethos-u85"])
    assert f"{count}, from the FVP | {u85.least:g} to {u85.most:g} times" in lesson
    for least, usual, most in pricing.fitted().cycles_per_instruction.values():
        assert f"{least:g} to {most:g} cycles an instruction. We take {usual:g}." in lesson
