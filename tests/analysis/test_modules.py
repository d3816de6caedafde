import dataclasses

import pytest

from delegation_lab import cli, views
from delegation_lab.analysis import modules


def test_modules_add_up_to_the_total_with_both_processors_together(split):
    times = modules.times(split)
    assert sum(time.ms for time in times.values()) == pytest.approx(split.total_ms)
    lrn = times["op (LocalResponseNorm)"]
    assert lrn.cpu_ms == pytest.approx(split.ms_of("model")) and lrn.npu_ms > 0
    assert times[modules.CONVERSIONS].ms == pytest.approx(split.ms_of("boundary"))
    for shown in (cli.text.report(split, brief=False), views.timeline(split).html):
        assert "conv1 (Conv2d)" in shown.split(modules.HEADING)[1]
    assert modules.HEADING not in cli.text.report(split, brief=True)


@pytest.mark.slow
def test_an_unpriced_module_is_never_zero_nor_lost_among_the_rest(split):
    steps = [dataclasses.replace(s, module="odd", ms=None) if s.kind == "model" else s for s in split.timeline]
    rows = {row["Module"]: row for row in modules.rows(dataclasses.replace(split, timeline=tuple(steps)), longest=1)}
    assert len(rows) == 3 and rows["odd"]["ms"] is None and "left out" in rows["odd"]["Remark"]


def test_mobilenets_time_is_put_down_to_its_own_modules(variant):
    times = modules.times(variant)
    assert times.get(modules.UNNAMED, modules.ModuleTime()).ms < 0.02 * variant.total_ms
    assert sum(row["ms"] for row in modules.rows(variant)) == pytest.approx(variant.total_ms)
