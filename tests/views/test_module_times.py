import dataclasses

import pytest

from delegation_lab import views
from delegation_lab.views import module_times, page


def test_modules_add_up_to_the_total_with_both_processors_together(split):
    times = module_times.times(split)
    assert sum(time.ms for time in times.values()) == pytest.approx(split.total_ms)
    lrn = times["op (LocalResponseNorm)"]
    assert lrn.cpu_ms == pytest.approx(split.ms_of("model"))
    assert lrn.npu_ms > 0
    assert times[module_times.CONVERSIONS].ms == pytest.approx(split.ms_of("boundary"))
    for shown in (page.as_text(split, brief=False), views.timeline(split).html):
        assert "conv1 (Conv2d)" in shown.split(module_times.HEADING)[1]
    assert module_times.HEADING not in page.as_text(split, brief=True)


@pytest.mark.slow
def test_an_unpriced_module_is_never_zero_nor_lost_among_the_rest(split):
    steps = [dataclasses.replace(s, module="odd", ms=None) if s.kind == "model" else s for s in split.timeline]
    rows = {
        row["Module"]: row for row in module_times.rows(dataclasses.replace(split, timeline=tuple(steps)), longest=1)
    }
    assert len(rows) == 3
    assert rows["odd"]["ms"] is None
    assert "left out" in rows["odd"]["Remark"]


def test_mobilenets_time_is_put_down_to_its_own_modules(variant):
    times = module_times.times(variant)
    assert times.get(module_times.UNNAMED, module_times.ModuleTime()).ms < 0.02 * variant.total_ms
    assert sum(row["ms"] for row in module_times.rows(variant)) == pytest.approx(variant.total_ms)
