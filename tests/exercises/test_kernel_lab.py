"""Lab 4's checker: every way of getting C wrong ends in a short message, and this process lives."""

import pytest
import unicorn
from support import ROOT

import delegation_lab as lab
from delegation_lab import LabError
from delegation_lab.core.children import Child
from delegation_lab.exercises.compiler import compile_c
from delegation_lab.exercises.machine import Machine

NAIVE, GOOD = ((ROOT / f"helpers/delegation_lab/exercises/answers/{name}.c").read_text() for name in ("naive", "good"))


def with_body(body):
    return f"void lrn_pool(const float *x, float *y, int channels, int pixels) {{\n{body}\n}}"


def states(verdict):
    return verdict.runs.passed, verdict.numbers.passed, verdict.speed.passed


@pytest.mark.slow
def test_the_good_answer_passes_as_saved_on_windows_and_the_naive_one_is_only_slow():
    good, naive = lab.check_kernel("\ufeff" + GOOD.replace("\n", "\r\n")), lab.check_kernel(NAIVE)
    assert good.passed
    assert states(naive) == (True, True, False)
    assert naive.instructions > 1.8 * good.instructions
    assert list(good.scores.values()) == [naive.instructions, good.instructions, good.instructions]


def test_an_empty_body_is_not_an_error():
    assert states(lab.check_kernel(with_body(""))) == (True, None, None)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (with_body("y[0] = 1 <b>"), "kernel.c:2"),
        ("#include <stdio.h>\n" + NAIVE, "stdio.h"),
        (NAIVE.replace("int pixels", "float pixels"), "conflicting types"),
        (NAIVE.replace("lrn_pool", "pool"), "no function `lrn_pool`"),
        (with_body("for (;;) y[0] += 1;"), "had not finished"),
        (with_body("*(float *)0 = 1;"), "writes address 0x0"),
        (with_body("((void (*)(void))0x4001)();"), "stopped with a fault"),
        (with_body("lrn_pool(x, y, channels, pixels); y[0] += 1;"), "ran out of stack"),
        (NAIVE.replace("if (k >= 0 && k < channels)", ""), "reads `x[-"),
        (NAIVE.replace("c < channels; c++", "c <= channels; c++"), "writes `y[33]`"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_code_that_does_not_compile_or_run(source, said):
    verdict = lab.check_kernel(source)
    assert states(verdict) == (False, None, None)
    assert said in verdict.runs.finding + verdict.runs.listing
    assert len(verdict.runs.listing) < 1000
    assert "1 <b>" not in verdict._repr_html_()


@pytest.mark.parametrize(
    ("edit", "hint"),
    [
        (("k <= c + 2", "k < c + 2"), "window is wrong"),
        (
            ("if (k >= 0 && k < channels) sum += x[k *", "sum += x[(k < 0 ? 0 : k < channels ? k : channels - 1) *"),
            "padding",
        ),
        (("k >= 0", "k > 0"), "padding"),
        (("sum / 5", "sum"), "scaled wrongly"),
        (("c = 0", "c = 1"), "never written"),
        (("sum / 5", "sum * (1/5)"), "divides two integers"),
        (("float sum", "int sum"), "Make the sum a `float`"),
        (("float sum", "static float sum"), "back to 0"),
    ],
)
@pytest.mark.slow
def test_wrong_numbers_get_the_hint_for_their_mistake(edit, hint):
    verdict = lab.check_kernel(NAIVE.replace(*edit))
    assert states(verdict) == (True, False, None)
    assert hint in verdict.numbers.hint
    assert verdict.instructions is None


HINT_3 = with_body("""
for (int c = 0; c < channels; c++) for (int p = 0; p < pixels; p++) {
    if (c < 2 || c >= channels - 2) {
        float sum = 0;
        for (int k = c - 2; k <= c + 2; k++) if (k >= 0 && k < channels) sum += x[k * pixels + p];
        y[c * pixels + p] = sum / 5;
    } else y[c * pixels + p] = (x[(c - 2) * pixels + p] + x[(c - 1) * pixels + p] + x[c * pixels + p]
                                + x[(c + 1) * pixels + p] + x[(c + 2) * pixels + p]) / 5;
}""")


@pytest.mark.slow
def test_hint_3_passes_and_double_is_blamed_only_where_it_is_used():
    assert lab.check_kernel(HINT_3).passed
    assert "`double`" in lab.check_kernel(NAIVE.replace("sum / 5", "sum * 0.2")).speed.hint
    wasteful = lab.check_kernel(NAIVE.replace("float sum", "volatile float sum").replace("int k", "volatile int k"))
    assert wasteful.instructions > 1.5 * wasteful.scores["A naive answer"]
    assert "double" not in wasteful.speed.hint


def test_the_timeline_shows_the_students_own_count(variant, split):
    verdict = lab.check_kernel(GOOD)
    (row,) = verdict.timeline(variant).frame.query("Step == 'aten.avg_pool3d.out'").to_dict("records")
    assert (row["CPU instructions"], row["Remark"]) == (verdict.instructions, "")
    assert "your kernel</b>" in verdict.timeline(variant).html
    assert row["ms"] == pytest.approx(1.2 * verdict.instructions / 1e6)
    with pytest.raises(LabError, match="MobileNetV2"):
        verdict.timeline(split)


def test_the_count_is_unicorns_own(tmp_path):
    (source := tmp_path / "sum.c").write_text("int sum(int n) { volatile int s = 0; while (n--) s += n; return s; }")
    compile_c(source, tmp_path / "sum.elf", child=Child("The compiler", 600))
    machine, steps = Machine((tmp_path / "sum.elf").read_bytes()), []
    machine.core.hook_add(unicorn.UC_HOOK_CODE, lambda *_: steps.append(1))
    assert machine.call("sum", 1000, limit=100_000) == pytest.approx(len(steps), rel=0.03)
    assert len(steps) > 3000
